// One line chart in SVG, and its legend.
import {html, svg} from './dom.js';
import {ROUNDING, timeTicks, valueTicks} from './ticks.js';
import {UNITS} from './units.js';

const PLOT = 1000; // the side of the square that lines are drawn in, before it is stretched to fit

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

/** @type {(chart: Chart, times: Times, cursor: Cursor) => Child} */
export function drawing(chart, times, {time, dragFrom = time}) {
  const lines = chart.lines.map(line => line.stretches.map(stretch => visible(stretch, times)));
  const ticks = valueTicks(
    chart,
    lines.flat(2).map(point => point[1]),
  );
  const low = ticks[0],
    high = ticks[ticks.length - 1];
  const x = (/** @type {number} */ time) => (time - times.from) / (times.to - times.from);
  // In halves, since the difference of two numbers can be too large for one.
  const y = (/** @type {number} */ value) => (high / 2 - value / 2) / (high / 2 - low / 2);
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

/** @type {(chart: Chart, time?: number) => Element} With the values at that time, or else the last ones. */
export function legend(chart, time) {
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
      entry(`colour-${index}`, line.label, valueAt(chart, line, time === undefined ? last(line) : time)),
    ),
    chart.limit !== undefined && entry('limit', chart.limit_label, chart.limit),
    Boolean(chart.left_out) && html('li', {class: 'rest'}, `and ${chart.left_out} more`),
  );
}
