// Line charts in SVG. A view's charts share one time range and one cursor.
import {html, morph, svg} from './dom.js';
import {adjust, place} from './place.js';
import {UNITS, clock, day, moment} from './units.js';

const MINUTE = 60e3,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR;
const TIME_STEPS = [
  1e3,
  2e3,
  5e3,
  10e3,
  15e3,
  30e3,
  MINUTE,
  2 * MINUTE,
  5 * MINUTE,
  10 * MINUTE,
  15 * MINUTE,
  30 * MINUTE,
  HOUR,
  2 * HOUR,
  3 * HOUR,
  6 * HOUR,
  12 * HOUR,
  DAY,
  2 * DAY,
  7 * DAY,
];
const NARROWEST_MS = 1000;
const PLOT = 1000; // the side of the square that lines are drawn in, before it is stretched to fit

/** Points have six digits, so one that is at a round value can seem this much past it. */
const ROUNDING = 1e-4;

/** A limit this many times the data is named, but not drawn: it would flatten the lines. */
const LIMIT_REACH = 10;

/** @typedef {{from: number, to: number}} Times */

/** @type {{time?: number, dragFrom?: number}} */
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

/** @type {(stretch: Point[], times: Times) => Point[]} With the point on either side. */
const visible = (stretch, {from, to}) =>
  stretch.filter((point, i) => (stretch[i + 1] || point)[0] >= from && (stretch[i - 1] || point)[0] <= to);

/** @type {(chart: Chart, line: Line, time: number) => number | undefined} */
function valueAt(chart, line, time) {
  for (const stretch of line.stretches) {
    const i = stretch.findIndex(point => point[0] >= time);
    if (i < 0 || stretch[0][0] > time) continue;
    const earlier = !chart.rate && i > 0 && time - stretch[i - 1][0] < stretch[i][0] - time;
    return stretch[earlier ? i - 1 : i][1];
  }
  return undefined;
}

/** @type {(chart: Chart, values: number[]) => number[]} Round values that cover the data and 0. */
function valueTicks(chart, values) {
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  let high = values.reduce((a, b) => Math.max(a, b), 0);
  if (chart.limit && chart.limit <= high * LIMIT_REACH) high = Math.max(high, chart.limit);
  const binary = chart.unit.startsWith('bytes');
  const finest = binary ? 1 : {cores: 0.01, share: 0.001}[chart.unit] || 1e-9;
  const rough = Math.max((high - low || (binary ? 1024 : 1)) / 4, finest);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = binary
    ? 2 ** Math.ceil(Math.log2(rough))
    : decade * ([1, 2, 5].find(factor => factor * decade >= rough) || 10);
  const first = Math.floor(low / step),
    last = Math.max(Math.ceil(high / step - ROUNDING), first + 1);
  return Array.from({length: last - first + 1}, (_, i) => (first + i) * step);
}

/** @type {(times: Times) => [number, string][]} */
function timeTicks({from, to}) {
  const step = TIME_STEPS.find(size => (to - from) / size <= 4.5) || Math.ceil((to - from) / 4 / DAY) * DAY;
  const zone = new Date(from).getTimezoneOffset() * MINUTE;
  const first = Math.ceil((from - zone) / step) * step + zone;
  return Array.from({length: Math.floor((to - first) / step) + 1}, (_, i) => {
    const time = first + i * step,
      text = clock(time);
    return [
      time,
      text === '00:00:00' || step >= DAY ? day(time).slice(5) : text.slice(0, step < MINUTE ? 8 : 5),
    ];
  });
}

/** @type {(chart: Chart, times: Times) => Child} */
function drawing(chart, times) {
  const lines = chart.lines.map(line => line.stretches.map(stretch => visible(stretch, times)));
  const ticks = valueTicks(
    chart,
    lines.flat(2).map(point => point[1]),
  );
  const low = ticks[0],
    high = ticks[ticks.length - 1];
  const x = (/** @type {number} */ time) => (time - times.from) / (times.to - times.from);
  const y = (/** @type {number} */ value) => (high - value) / (high - low);
  const percent = (/** @type {number} */ fraction) => `${(fraction * 100).toFixed(2)}%`;
  /** @type {(value: number, kind: string) => Element} */
  const level = (value, kind) =>
    svg('line', {class: kind, x2: '100%', y1: percent(y(value)), y2: percent(y(value))});

  /** @type {(points: Point[], index: number) => Child} */
  const trace = (points, index) => {
    const at = points.map(([time, value]) => [x(time), y(value)].map(part => (part * PLOT).toFixed(1)));
    const steps = at.map(([across, down]) => (chart.rate ? `V${down}H${across}` : `L${across},${down}`));
    const d = `M${at[0]}${steps.join('')}`;
    return svg(
      'g',
      {class: `colour-${index}`},
      index === 0 && lines.length <= 2 && svg('path', {class: 'area', d: `${d}V${y(0) * PLOT}H${at[0][0]}Z`}),
      svg('path', {
        class: x(points[points.length - 1][0]) - x(points[0][0]) > 0.005 ? 'line' : 'line dot',
        d,
      }),
    );
  };
  const traces = lines.map((stretches, index) =>
    stretches.map(points => points.length > 0 && trace(points, index)),
  );
  const {time, dragFrom = time} = cursor;
  return [
    ticks.map(value => [
      level(value, 'grid'),
      svg(
        'text',
        {class: 'value', x: -8, y: percent(y(value))},
        value === 0 ? '0' : UNITS[chart.unit](value).replace(/\.0+(?=\D|$)/, ''),
      ),
    ]),
    timeTicks(times).map(
      ([tick, label]) =>
        x(tick) < 0.96 && svg('text', {class: 'time', x: percent(x(tick)), y: '100%', dy: 17}, label),
    ),
    svg(
      'svg',
      {viewBox: `0 0 ${PLOT} ${PLOT}`, preserveAspectRatio: 'none', class: 'lines'},
      traces.reverse(),
    ),
    chart.limit !== undefined && y(chart.limit) >= -ROUNDING && level(chart.limit, 'limit'),
    time !== undefined &&
      dragFrom !== undefined &&
      svg('rect', {
        class: 'cursor',
        height: '100%',
        x: percent(x(Math.min(time, dragFrom))),
        width: percent(Math.abs(x(time) - x(dragFrom)) + 0.001),
      }),
  ];
}

/** @type {(chart: Chart) => Element} With the values under the cursor, or else the last ones. */
function legend(chart) {
  /** @type {(kind: string, label: string | undefined, value: number | undefined) => Element} */
  const entry = (kind, label, value) =>
    html(
      'li',
      {class: kind},
      html('bdi', {}, label),
      html('b', {}, value === undefined ? '–' : UNITS[chart.unit](value)),
    );
  const last = (/** @type {Line} */ line) =>
    line.stretches.flat().reduce((a, b) => (b[0] >= a[0] ? b : a), [-Infinity, NaN])[0];
  return html(
    'ul',
    {class: 'legend'},
    chart.lines.map((line, index) =>
      entry(
        `colour-${index}`,
        line.label,
        valueAt(chart, line, cursor.time === undefined ? last(line) : cursor.time),
      ),
    ),
    chart.limit !== undefined && entry('limit', chart.limit_label, chart.limit),
    Boolean(chart.left_out) && html('li', {class: 'rest'}, `and ${chart.left_out} more`),
  );
}

/** @type {(charts: Chart[], note: string | undefined) => Child} */
export function chartGrid(charts, note) {
  const covered = extents(charts);
  if (!covered) return false;
  const {whole, usual} = covered;
  const from = Number(place().get('from')),
    to = Number(place().get('to'));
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
            svg('svg', {'aria-hidden': 'true'}, drawing(chart, times)),
          ),
          legend(chart),
        ),
      ),
    ),
  );
}
