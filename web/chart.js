// A view's charts, which share one time range and one cursor, and how the reader moves those.
import {html, morph, svg} from './dom.js';
import {address, adjust} from './address.js';
import {drawing, legend} from './plot.js';
import {MINUTE, clock, day, moment} from './units.js';

const NARROWEST_MS = 1000;

/** @type {Cursor} */
const cursor = {};

/**
 * The whole time that the charts cover, and the part to show first. That leaves out what lies before a long
 * silence, such as last night's attempt, which would squeeze tonight's into a sliver.
 * @type {(charts: Chart[]) => {whole: Times, usual: Times} | undefined}
 */
function extents(charts) {
  const spans = charts
    .flatMap(chart => chart.lines)
    .flatMap(line => line.stretches)
    .filter(points => points.length > 0)
    .map(points => ({from: points[0][0], to: points[points.length - 1][0]}))
    .sort((a, b) => b.to - a.to);
  if (spans.length === 0) return undefined;
  const {to} = spans[0];
  let first = to - NARROWEST_MS;
  let recent = first;
  for (const each of spans) {
    first = Math.min(first, each.from);
    if (recent - each.to <= Math.max(2 * (to - recent), MINUTE)) recent = Math.min(recent, each.from);
  }
  const whole = {from: first, to};
  return {whole, usual: recent === first ? whole : {from: recent, to}};
}

/** @type {(whole: Times, from: number, width: number) => Times} Keeps a range inside the whole. */
function confine(whole, from, width) {
  width = Math.min(Math.max(width, NARROWEST_MS), whole.to - whole.from);
  from = Math.round(Math.max(Math.min(from, whole.to - width), whole.from));
  return {from, to: Math.round(from + width)};
}

/** @type {(charts: Chart[], note: string | undefined) => Child} */
export function chartGrid(charts, note) {
  const covered = extents(charts);
  if (!covered) return false;
  const {whole, usual} = covered;
  const from = Number(address().get('from')),
    to = Number(address().get('to'));
  const times = from < to ? confine(whole, from, to - from) : usual,
    width = times.to - times.from;

  const point = (/** @type {number | undefined} */ time) => {
    cursor.time = time === undefined ? time : Math.max(Math.min(time, times.to), times.from);
    if (time === undefined) cursor.dragFrom = undefined;
    const shown = document.getElementById('charts'),
      wanted = chartGrid(charts, note);
    if (shown && wanted instanceof Element) morph(shown, wanted);
  };
  /** @type {(start: number, size: number) => void} */
  const show = (start, size) => {
    cursor.time = cursor.dragFrom = undefined;
    const all = usual === whole ? {from: undefined, to: undefined} : {from: 0, to: Infinity};
    adjust(size < whole.to - whole.from ? confine(whole, start, size) : all);
  };
  /** @type {(factor: number) => void} */
  const zoom = factor => show((cursor.time || times.from + width / 2) - (width * factor) / 2, width * factor);
  /** @type {(sign: number) => void} Moves the cursor, and past an edge the range. */
  const nudge = sign => {
    const time = (cursor.time || times.from + width / 2) + (sign * width) / 40;
    if (time < times.from || time > times.to) show(times.from + (sign * width) / 2, width);
    else point(time);
  };
  /** @type {(event: PointerEvent) => number} */
  const timeOf = event => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    return times.from + (width * (event.clientX - box.left)) / box.width;
  };
  /** @type {Record<string, () => void>} */
  const keys = {
    '+': () => zoom(0.5),
    '=': () => zoom(0.5),
    '-': () => zoom(2),
    0: () => zoom(Infinity),
    ArrowLeft: () => nudge(-1),
    ArrowRight: () => nudge(1),
  };
  /** @type {Record<string, (event: PointerEvent & KeyboardEvent) => void>} */
  const handlers = {
    onpointermove: event => point(timeOf(event)),
    onpointerdown: event => {
      /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      if (event.button === 0) cursor.dragFrom = timeOf(event);
      point(timeOf(event));
    },
    onpointerup: () => {
      const {time = 0, dragFrom = time} = cursor;
      cursor.dragFrom = undefined;
      if (Math.abs(time - dragFrom) > width / 50) show(Math.min(time, dragFrom), Math.abs(time - dragFrom));
    },
    onpointerleave: event => event.pointerType === 'touch' || point(undefined),
    onpointercancel: () => point(undefined),
    ondblclick: keys[0],
    onkeydown: event => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    },
  };

  if (cursor.time !== undefined && !(cursor.time >= times.from && cursor.time <= times.to))
    cursor.time = undefined;
  const end = day(times.from) === day(times.to) ? clock(times.to) : moment(times.to);
  return html(
    'section',
    {id: 'charts'},
    html(
      'header',
      {},
      html('h2', {}, 'Over time'),
      html('p', {class: 'range'}, cursor.time ? moment(cursor.time) : `${moment(times.from)} to ${end}`),
      html(
        'div',
        {class: 'buttons'},
        html('button', {onclick: keys['+'], title: 'Or drag across a chart'}, 'Zoom in'),
        html(
          'button',
          {onclick: keys['-'], 'aria-disabled': String(width >= whole.to - whole.from)},
          'Zoom out',
        ),
        html('button', {onclick: keys[0], 'aria-disabled': String(width >= whole.to - whole.from)}, 'All'),
      ),
    ),
    note && html('p', {class: 'aside'}, note),
    times === usual &&
      usual !== whole &&
      html('p', {class: 'aside'}, `There is more, from ${moment(whole.from)} on.`),
    html(
      'div',
      {class: 'grid'},
      charts.map(chart =>
        html(
          'figure',
          {class: 'card'},
          html(
            'figcaption',
            {},
            chart.title,
            chart.unit === 'cores' && html('span', {}, ' cores'),
            chart.unit === 'share' && html('span', {}, ' share of time'),
          ),
          html(
            'div',
            {
              class: 'plot',
              tabindex: 0,
              role: 'application',
              ...handlers,
              'aria-label': `${chart.title} chart. Arrow keys read values; plus, minus and 0 zoom.`,
            },
            svg('svg', {'aria-hidden': 'true'}, drawing(chart, times, cursor)),
          ),
          legend(chart, cursor.time),
        ),
      ),
    ),
  );
}
