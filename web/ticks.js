// The round values and times that a chart's axes are marked at.
import {DAY, HOUR, MINUTE, clock, day} from './units.js';

const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].map(seconds => seconds * 1000),
  ...[1, 2, 5, 10, 15, 30].map(minutes => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map(hours => hours * HOUR),
  ...[1, 2, 7].map(days => days * DAY),
];

/** Points have six digits, so one that is at a round value can seem this much past it. */
export const ROUNDING = 1e-4;

/** A limit this many times the data is named, but not drawn: it would flatten the lines. */
const LIMIT_REACH = 10;

/** @param {number} value The round value beyond 1e308 is more than a number can hold. */
const finite = value => Math.max(Math.min(value, Number.MAX_VALUE), -Number.MAX_VALUE);

/** @type {(chart: Chart, values: number[]) => number[]} Round values that cover the data and 0. */
export function valueTicks(chart, values) {
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  let high = values.reduce((a, b) => Math.max(a, b), 0);
  if (chart.limit && chart.limit <= high * LIMIT_REACH) high = Math.max(high, chart.limit);
  const binary = chart.unit.startsWith('bytes');
  const finest = binary ? 1 : {cores: 0.01, share: 0.001}[chart.unit] || 1e-300;
  const rough = Math.max(high / 4 - low / 4 || (binary ? 256 : 0.25), finest);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = binary
    ? 2 ** Math.ceil(Math.log2(rough))
    : decade * ([1, 2, 5].find(factor => factor * decade >= rough) || 10);
  const first = Math.floor(low / step),
    last = Math.max(Math.ceil(high / step - ROUNDING), first + 1);
  return Array.from({length: last - first + 1}, (_, i) => finite((first + i) * step));
}

/** @type {(times: Times) => [number, string][]} */
export function timeTicks({from, to}) {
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
