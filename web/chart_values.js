// What a chart's lines amount to: at a moment, over a range, and as the columns that are drawn.

/** A request further above the lines than this would flatten them, and is only in the legend. */
const LIMIT_IN_SIGHT = 2;

/** Times are whole milliseconds, so this much after a point is before the next. */
const JUST_AFTER_MS = 0.25;

/** In the order of their colours. */
const WALL_STATES = 'network cpu_wait running throttled gc disk pipe stopped other sleep lock'.split(' ');

/** @param {string} state */
export const stateColour = state =>
  `colour-${WALL_STATES.indexOf(WALL_STATES.includes(state) ? state : 'other')}`;

/** @type {(chart: Chart, line: Line) => string} The class that has the line's colour. */
export function lineColour(chart, line) {
  if (line.stacked && chart.rate) return stateColour(line.label);
  if (!line.stacked && chart.lines[0].stacked) return 'colour-ink';
  return `colour-${line.colour === undefined ? chart.lines.indexOf(line) : line.colour}`;
}

/** @type {(points: Point[], time: number) => number} The index of the first point that is not before it. */
function pointIndex(points, time) {
  let low = 0;
  for (let high = points.length; low < high;) {
    const middle = (low + high) >> 1;
    if (points[middle][0] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @type {(line: Line, time: number) => Point[] | undefined} The points before and after it. */
function around(line, time) {
  const points = line.stretches.find(each => each[0][0] <= time && time <= each[each.length - 1][0]);
  const after = points ? pointIndex(points, time) : 0;
  return points && [points[points[after][0] === time ? after : after - 1], points[after]];
}

/** @type {(chart: Chart, line: Line, time: number) => number | undefined} Where the line is drawn. */
function heightAt(chart, line, time) {
  const [before, after] = around(line, time) || [];
  if (!after || chart.rate || before === after) return after && after[1];
  const part = (time - before[0]) / (after[0] - before[0]);
  return before[1] * (1 - part) + after[1] * part;
}

/** @type {(times: Times) => (point: Point) => boolean} */
const inRange = times => point => point[0] >= times.from && point[0] <= times.to;

/** @type {(a: number, b: number) => number} */
const higher = (a, b) => Math.max(a, b);

/**
 * A rate at that time, or the nearest reading of a gauge that is in the range.
 * @type {(chart: Chart, line: Line, times: Times, time: number) => number | undefined}
 */
export function valueAt(chart, line, times, time) {
  const readings = (chart.rate ? [] : around(line, time) || []).filter(inRange(times));
  readings.sort((a, b) => Math.abs(a[0] - time) - Math.abs(b[0] - time));
  return readings.length > 0 ? readings[0][1] : heightAt(chart, line, time);
}

/** @type {(line: Line, times: Times) => {area: number, ms: number}} */
function integrate(line, {from, to}) {
  const sum = {area: 0, ms: 0};
  for (const points of line.stretches) {
    for (let i = 1; i < points.length; i++) {
      const ms = Math.max(Math.min(points[i][0], to) - Math.max(points[i - 1][0], from), 0);
      sum.area += ms * points[i][1];
      sum.ms += ms;
    }
  }
  return sum;
}

/**
 * For each line, a rate's mean over the range, or a gauge's highest reading in it. One worker's rates are
 * over the same time, since a counter was 0 before its line begins.
 * @type {(chart: Chart, times: Times) => (number | undefined)[]}
 */
export function valuesOver(chart, times) {
  if (chart.rate) {
    const sums = chart.lines.map(line => integrate(line, times));
    const longest = sums.map(sum => sum.ms).reduce(higher, 0);
    return sums.map(({area, ms}) =>
      ms > 0 ? area / (chart.worker === undefined ? ms : longest) : undefined,
    );
  }
  return chart.lines.map(line => {
    const readings = line.stretches.flat().filter(inRange(times));
    if (readings.length === 0) return heightAt(chart, line, (times.from + times.to) / 2);
    return readings.map(point => point[1]).reduce(higher);
  });
}

/** @type {(chart: Chart, line: Line) => PlotColumn[]} Attempts that overlap need a column each. */
function lineColumns(chart, line) {
  /** @type {PlotColumn[]} */
  const columns = [];
  for (const stretch of line.stretches) {
    let column = columns.find(({points}) => points[points.length - 1][0] < stretch[0][0]);
    if (!column) columns.push((column = {line, points: []}));
    // A step is drawn from a point onwards, but a rate is the mean up to its point.
    for (const [i, [time, value]] of stretch.entries())
      column.points.push([time, chart.rate && stretch[i + 1] ? stretch[i + 1][1] : value]);
    column.points.push([stretch[stretch.length - 1][0] + 2 * JUST_AFTER_MS, NaN]);
  }
  return columns;
}

/** @type {(chart: Chart, lines: Line[]) => PlotColumn[]} Each holds the sum of its line and those below. */
function stackedColumns(chart, lines) {
  const times = new Set(
    lines.flatMap(line => lineColumns(chart, line)).flatMap(({points}) => points.map(p => p[0])),
  );
  /** @type {PlotColumn[]} */
  const columns = lines.map(line => ({line, points: []}));
  for (const time of [...times].sort((a, b) => a - b)) {
    const heights = [chart.rate ? time + JUST_AFTER_MS : time, time]
      .map(at => lines.map(line => heightAt(chart, line, at)))
      .find(each => each.some(height => height !== undefined));
    let sum = 0;
    columns.forEach((column, i) => column.points.push([time, heights ? (sum += heights[i] || 0) : NaN]));
  }
  return columns;
}

/** @type {(chart: Chart) => PlotColumn[]} NaN breaks a line. */
export function plotColumns(chart) {
  const stacked = chart.lines.filter(line => line.stacked),
    plain = chart.lines.filter(line => !line.stacked);
  return [...stackedColumns(chart, stacked), ...plain.flatMap(line => lineColumns(chart, line))];
}

/** @type {(columns: PlotColumn[], scale: number) => (number | null)[][]} A time, then the values. */
export function plotRows(columns, scale) {
  /** @type {Map<number, any[]>} */
  const rows = new Map();
  columns.forEach(({points}, index) => {
    let last = -Infinity;
    for (const [time, value] of points) {
      // Of two points at one moment, such as a reading and a peak, neither may hide the other.
      last = Math.max(time, last + 0.01);
      const row = rows.get(last) || [last, ...columns.map(() => null)];
      row[index + 1] = value / scale;
      rows.set(last, row);
    }
  });
  return [...rows.values()].sort((a, b) => a[0] - b[0]);
}

/** @type {(chart: Chart, columns: PlotColumn[], times: Times) => number[]} What the axis must cover. */
export function valueRange(chart, columns, times) {
  if (chart.unit === 'share' && (chart.lines[0].stacked || chart.place === 'gpu')) return [0, 1];
  const edges = chart.lines.flatMap(line => [times.from, times.to].map(time => heightAt(chart, line, time)));
  const inside = columns.flatMap(({points}) => points.filter(inRange(times)).map(point => point[1]));
  const values = [...edges, ...inside].map(value => value || 0);
  const low = values.reduce((a, b) => Math.min(a, b), 0),
    high = values.reduce(higher, 0);
  const {limit = 0} = chart,
    inSight = chart.place === 'memory' || chart.place === 'gpu' || limit <= high * LIMIT_IN_SIGHT;
  return [low, Math.max(high, inSight ? limit : 0) || (low < 0 ? 0 : 1)];
}
