// A view's charts with their captions and legends, which stand in several places and move together.
import {chartCursor, timeRange} from './chart_range.js';
import {lineColour, valueAt, valuesOver} from './chart_values.js';
import {html, morph} from './dom.js';
import {nameText} from './parts.js';
import {plotElement} from './plot.js';
import {timeline} from './timeline.js';
import {UNITS, clock, day, moment, zone} from './units.js';

/** @type {Record<string, string>} */
const UNIT_NOTES = {cores: 'cores', share: 'share of time'};

/** @type {(chart: Chart, times: Times) => Element} With the values at the cursor, or else over the range. */
function legend(chart, times) {
  const {time} = chartCursor;
  const values =
    time === undefined
      ? valuesOver(chart, times)
      : chart.lines.map(line => valueAt(chart, line, times, time));
  /** @type {(kind: string, label: string, value: number | undefined) => Element} */
  const entry = (kind, label, value) =>
    html(
      'li',
      {class: kind},
      nameText(label),
      html('b', {}, value === undefined ? '–' : UNITS[chart.unit](value)),
    );
  return html(
    'ul',
    {class: 'legend'},
    chart.lines.map((line, index) => entry(lineColour(chart, line), line.label, values[index])),
    chart.limit !== undefined && entry('limit', chart.limit_label || '', chart.limit),
    Boolean(chart.left_out) && html('li', {class: 'rest'}, `and ${chart.left_out} more`),
  );
}

/** @type {(times: Times) => Child} */
function cursorMark({from, to}) {
  const {time, dragFrom = time} = chartCursor;
  if (time === undefined || dragFrom === undefined) return false;
  const percent = (/** @type {number} */ ms) => `${(100 * ms) / (to - from)}%`;
  const style = {left: percent(Math.min(time, dragFrom) - from), width: percent(Math.abs(time - dragFrom))};
  return html('div', {class: 'cursor', style});
}

/** @type {(chart: Chart, id: string, range: TimeRange, about: Child[], above: Child) => Element} */
function chartFigure(chart, id, {times, handlers}, about, above) {
  const {time, byKeys} = chartCursor;
  const summary = chart.rate ? 'mean' : 'highest';
  const speaks = byKeys && Boolean(document.activeElement && document.activeElement.closest(`#${id}`));
  return html(
    'figure',
    {id, 'aria-live': speaks && 'polite'},
    html(
      'figcaption',
      {},
      chart.title,
      html(
        'span',
        {},
        about.filter(Boolean).map((part, index) => [index > 0 && ', ', part]),
      ),
      html('small', {}, time === undefined ? summary : `at ${clock(time)} ${zone(time)}`),
    ),
    above,
    html(
      'div',
      {class: chart.lines[0].stacked ? 'canvas layers' : 'canvas'},
      plotElement({chart, times}),
      html(
        'div',
        {
          class: 'plot',
          tabindex: 0,
          role: 'application',
          'aria-label': `${chart.title} chart. Arrow keys read values; plus, minus and 0 zoom.`,
          ...handlers,
        },
        cursorMark(times),
      ),
    ),
    legend(chart, times),
  );
}

/** @type {(range: TimeRange) => Child} */
function rangeControls({times, whole, zoom, hidesEarlier}) {
  const isWhole = String(times.to - times.from >= whole.to - whole.from);
  const oneDay = day(times.from) === day(times.to) && zone(times.from) === zone(times.to);
  const start = oneDay ? `${day(times.from)} ${clock(times.from)}` : moment(times.from);
  const end = oneDay ? `${clock(times.to)} ${zone(times.to)}` : moment(times.to);
  return [
    html(
      'p',
      {class: 'range'},
      `${start} to ${end}`,
      hidesEarlier && `. There is more, from ${moment(whole.from)} on.`,
    ),
    html(
      'div',
      {class: 'buttons'},
      html('button', {onclick: () => zoom(0.5), title: 'Or drag across a chart'}, 'Zoom in'),
      html('button', {onclick: () => zoom(2), 'aria-disabled': isWhole}, 'Zoom out'),
      html('button', {onclick: () => zoom(Infinity), 'aria-disabled': isWhole}, 'All'),
    ),
  ];
}

/** @param {Chart[]} charts A worker keeps the colour that it has in the first chart of workers. */
function colourWorkers(charts) {
  const [first, ...later] = charts.filter(chart => chart.worker === undefined);
  for (const {lines} of later) {
    const known = lines.map(line => first.lines.findIndex(other => other.label === line.label));
    let fresh = first.lines.length;
    lines.forEach((line, i) => (line.colour = known[i] >= 0 ? known[i] : fresh++));
  }
}

/** @type {WeakMap<Chart[], Chart[]>} The same objects each time, so that only new data is painted. */
const drawableCharts = new WeakMap();

/** @type {(charts: Chart[]) => Chart[]} Without charts that have no point, and layers that are always 0. */
function drawable(charts) {
  const adds = (/** @type {Line} */ line) =>
    !line.stacked || line.stretches.flat().some(point => point[1] > 0);
  const kept =
    drawableCharts.get(charts) ||
    charts
      .map(chart => ({...chart, lines: chart.lines.filter(adds)}))
      .filter(chart => chart.lines.some(line => line.stretches.length > 0));
  colourWorkers(kept);
  drawableCharts.set(charts, kept);
  return kept;
}

/**
 * @param {Subject} subject
 * @param {Pin} pin
 * @param {boolean} several Of a run of several workers, so that a chart of one of them says which.
 * @returns {ChartSet}
 */
export function chartSet(subject, pin, several) {
  const charts = drawable(subject.charts || []);
  if (charts.length === 0) return {controls: false, at: () => false};
  const range = timeRange(charts, subject.timeline, pin, () => {
    for (const [index, chart] of charts.entries()) {
      const shown = document.getElementById(`chart-${index}`);
      if (shown) morph(shown, draw(chart));
    }
  });
  /** @param {Chart} chart */
  const draw = chart => {
    const index = charts.indexOf(chart);
    const about = [
      chart.title === 'Memory' && several ? subject.row.measure : UNIT_NOTES[chart.unit],
      chart.caption,
      several && chart.worker !== undefined && ['of ', nameText(chart.worker)],
    ];
    return chartFigure(chart, `chart-${index}`, range, about, index === 0 && timeline(subject, range));
  };
  /** @param {string} place */
  const at = place => {
    const figures = charts.filter(chart => chart.place === place).map(draw);
    return figures.length > 0 && html('div', {class: 'figures'}, figures);
  };
  return {controls: rangeControls(range), at};
}
