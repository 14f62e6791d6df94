// The time range and the cursor that all the charts of a view share, and how the reader moves them.
import {address, adjust} from './address.js';
import {MINUTE} from './units.js';

const NARROWEST_MS = 1000;
const CURSOR_STEPS = 40;

/** The latest time that an address may hold. A range that ends here grows with its run. */
const END_OF_TIME_MS = 1e15 - 1;

/** @type {Cursor} */
export const chartCursor = {};

/** @type {(points: Point[]) => number} */
const highestOf = points => points.reduce((high, point) => Math.max(high, point[1]), -Infinity);

/**
 * The whole time that the charts cover, and the part to show first. That leaves out what lies before a long
 * silence, such as last night's attempt, which would squeeze tonight's into a sliver. It keeps the peak.
 * @type {(charts: Chart[], attempts: TimedAttempt[]) => {whole: Times, usual: Times}}
 */
function extents(charts, attempts) {
  const stretchesOf = (/** @type {Chart} */ chart) => chart.lines.flatMap(line => line.stretches);
  const spans = [
    ...charts.flatMap(stretchesOf).map(points => ({from: points[0][0], to: points[points.length - 1][0]})),
    ...attempts.map(each => ({from: each.from_ms, to: each.from_ms + each.elapsed_ms})),
  ].sort((a, b) => b.to - a.to);
  const {to} = spans[0];
  const [peak] = charts
    .filter(chart => chart.title === 'Memory' && chart.place === 'top')
    .flatMap(stretchesOf)
    .sort((a, b) => highestOf(b) - highestOf(a) || b[0][0] - a[0][0]);
  let first = to - NARROWEST_MS;
  let recent = peak ? Math.min(peak[0][0], first) : first;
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

/**
 * @param {Chart[]} charts Each has a point.
 * @param {TimedAttempt[]} attempts
 * @param {Pin} pin It goes into the address with a zoom, whose times mean nothing in the job's next run.
 * @param {() => void} onCursor
 * @returns {TimeRange}
 */
export function timeRange(charts, attempts, pin, onCursor) {
  const {whole, usual} = extents(charts, attempts),
    cursor = chartCursor;
  const from = Number(address().get('from')),
    to = Number(address().get('to'));
  const times = from < to ? confine(whole, from, to - from) : usual,
    width = times.to - times.from;
  if (cursor.time !== undefined && !(cursor.time >= times.from && cursor.time <= times.to))
    cursor.time = undefined;

  /** @param {number | undefined} time */
  const point = time => {
    cursor.time = time === undefined ? time : Math.max(Math.min(time, times.to), times.from);
    if (time === undefined) cursor.dragFrom = undefined;
    onCursor();
  };
  /** @type {(start: number, size: number) => void} */
  const show = (start, size) => {
    cursor.dragFrom = undefined;
    const all = usual === whole ? {from: undefined, to: undefined} : {...pin, from: 0, to: END_OF_TIME_MS};
    adjust(size < whole.to - whole.from ? {...pin, ...confine(whole, start, size)} : all);
  };
  const centre = () => (cursor.time === undefined ? times.from + width / 2 : cursor.time);
  /** @param {number} factor */
  const zoom = factor => show(centre() - (width * factor) / 2, width * factor);
  /** @param {number} sign Past an edge the range moves along, as far as there is more. */
  const nudge = sign => {
    const time = Math.max(Math.min(centre() + (sign * width) / CURSOR_STEPS, whole.to), whole.from);
    cursor.time = time;
    if (time < times.from || time > times.to) show(times.from + (sign * width) / 2, width);
    else point(time);
  };
  /** @param {PointerEvent} event */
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
    Home: () => point(times.from),
    End: () => point(times.to),
    Escape: () => point(undefined),
  };
  /** @type {TimeRange['handlers']} */
  const handlers = {
    onpointermove: event => {
      // A browser also sends this when the page moves under a mouse that is at rest.
      if (cursor.byKeys && !event.movementX && !event.movementY) return;
      cursor.byKeys = false;
      point(timeOf(event));
    },
    onpointerdown: event => {
      /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      cursor.byKeys = false;
      if (event.button === 0) cursor.dragFrom = timeOf(event);
      point(timeOf(event));
    },
    onpointerup: () => {
      const {time = 0, dragFrom = time} = cursor;
      cursor.dragFrom = undefined;
      if (Math.abs(time - dragFrom) <= width / 50) return;
      cursor.time = undefined;
      show(Math.min(time, dragFrom), Math.abs(time - dragFrom));
    },
    onpointerleave: event => event.pointerType === 'touch' || cursor.byKeys || point(undefined),
    onpointercancel: () => point(undefined),
    ondblclick: keys[0],
    // The cursor stays while Tab goes from chart to chart. A chart that is being removed loses the focus too.
    onblur: ({relatedTarget}) => {
      if (relatedTarget instanceof Element && relatedTarget.matches('.plot')) return;
      if (cursor.byKeys) queueMicrotask(() => point(undefined));
    },
    onkeydown: event => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      cursor.byKeys = true;
      keys[event.key]();
    },
  };
  return {times, whole, hidesEarlier: times === usual && usual !== whole, zoom, show, handlers};
}
