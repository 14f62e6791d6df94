// The element <time-plot>, in which Dygraphs draws a chart's lines and axes. It is given no names.
/* global Dygraph, defineDygraph */
import {lineColour, plotColumns, plotRows, valueRange} from './chart_values.js';
import {html} from './dom.js';
import {UNITS, clock} from './units.js';

/** With the ticks, the axis takes 62 pixels, which run.css leaves free beside the cursor and timeline. */
const AXIS_LABEL_PX = 56;

/** A plot that is further out of sight than this is painted when the reader scrolls towards it. */
const NEAR_PX = 100;

// Dygraphs assigns its axis labels as markup. Under this policy, whatever is so assigned stays text.
if (window.trustedTypes) {
  window.trustedTypes.createPolicy('default', {
    createHTML: text => text.replace(/&/g, '&amp;').replace(/</g, '&lt;'),
  });
}

/** Call it before the first use of `Dygraph`. */
export function needDygraph() {
  if ('Dygraph' in window) return;
  defineDygraph();
  // Its legend sets style attributes, which the page's policy forbids.
  Object.assign(Dygraph, {PLUGINS: [Dygraph.Plugins.Axes, Dygraph.Plugins.Grid]});
}

/** @type {(unit: string, size: number) => number} Values are drawn in this unit, so that ticks are round. */
function plotScale(unit, size) {
  const base = unit.startsWith('bytes') && size >= 1 ? 1024 : 10;
  return base ** Math.floor(Math.log(size) / Math.log(base)) || 1;
}

/** @type {(unit: string, value: number) => string} Cores and shares get as many places as the tick needs. */
function tickLabel(unit, value) {
  if (unit === 'cores') return String(Number(value.toPrecision(3)));
  if (unit === 'share') return `${Number((value * 100).toPrecision(3))}%`;
  return UNITS[unit](value).replace(/\.0+(?=\D|$)/, '');
}

/**
 * For ticks under a second apart, Dygraphs would write only "31.500", which does not read as a time.
 * @type {(time: number, granularity: number, ...rest: unknown[]) => string}
 */
export function timeLabel(time, granularity, ...rest) {
  const date = new Date(time);
  if (granularity < Dygraph.Granularity.SECONDLY)
    return clock(time) + String(date.getMilliseconds() / 1000).slice(1);
  return Dygraph.dateAxisLabelFormatter(date, granularity, ...rest).replace('&#160;', ' ');
}

/** @type {(within: Element, kind: string) => string} A canvas needs the colour that the style comes to. */
export function colourOf(within, kind) {
  const probe = within.appendChild(html('i', {class: `probe ${kind}`}));
  const {color} = getComputedStyle(probe);
  probe.remove();
  return color;
}

/** @type {(within: Element, chart: Chart, times: Times) => Record<string, any>} */
function plotOptions(within, chart, times) {
  const columns = plotColumns(chart),
    [low, high] = valueRange(chart, columns, times);
  const scale = plotScale(chart.unit, Math.max(high, -low));
  const rule = colourOf(within, 'colour-rule'),
    warning = colourOf(within, 'colour-limit');
  const series = columns.map(({line}) => ({
    color: colourOf(within, lineColour(chart, line)),
    fillGraph: line.stacked || chart.lines.length === 1,
    strokeWidth: line.stacked ? 0 : 1.6,
    drawGapEdgePoints: !line.stacked,
  }));
  const headroom = chart.unit === 'share' && high === 1 ? 1.03 : 1.1;
  /** @param {Dygraph} graph It is drawn last, or the layers that exceed it would hide it. */
  const drawLimit = graph => {
    const canvas = within.querySelector('canvas')?.getContext('2d'),
      area = graph.getArea();
    if (!canvas || chart.limit === undefined) return;
    canvas.save();
    Object.assign(canvas, {strokeStyle: warning, lineWidth: 1.5});
    canvas.setLineDash([5, 4]);
    canvas.beginPath();
    for (const x of [area.x, area.x + area.w]) canvas.lineTo(x, graph.toDomYCoord(chart.limit / scale));
    canvas.stroke();
    canvas.restore();
  };
  return {
    file: plotRows(columns, scale),
    labels: ['time', ...columns.map((_, index) => `c${index}`)],
    series: Object.fromEntries(series.map((each, index) => [`c${index}`, each])),
    dateWindow: [times.from, times.to],
    stepPlot: chart.rate,
    connectSeparatedPoints: true,
    fillAlpha: chart.lines.some(line => line.stacked) ? 1 : 0.12,
    pointSize: 1.5,
    interactionModel: {},
    rightGap: 0,
    gridLineColor: rule,
    gridLineWidth: 1,
    axisLineColor: rule,
    axisLabelFontSize: 11,
    drawCallback: drawLimit,
    axes: {
      x: {
        ticker: Dygraph.dateTicker,
        axisLabelFormatter: timeLabel,
        drawGrid: false,
        pixelsPerLabel: 90,
        axisLabelWidth: 76,
      },
      y: {
        valueRange: [(low / scale) * headroom, (high / scale) * headroom],
        axisLabelFormatter: (/** @type {number} */ value) =>
          value === 0 ? '0' : Number.isFinite(value * scale) ? tickLabel(chart.unit, value * scale) : '',
        axisLabelWidth: AXIS_LABEL_PX,
        pixelsPerLabel: 32,
      },
    },
  };
}

class TimePlot extends HTMLElement {
  constructor() {
    super();
    /** @type {Dygraph | undefined} */
    this.graph = undefined;
    /** @type {{chart: Chart, times: Times} | undefined} */
    this.shown = undefined;
    this.sizes = new ResizeObserver(() => this.graph && this.graph.resize());
    this.stale = false;
    this.approach = new IntersectionObserver(() => this.stale && this.paint(), {rootMargin: `${NEAR_PX}px`});
  }

  get model() {
    return this.shown;
  }

  set model(wanted) {
    const {shown} = this;
    this.shown = wanted;
    const same = shown && wanted && shown.chart === wanted.chart && shown.times.from === wanted.times.from;
    if (!same || shown.times.to !== wanted.times.to) this.paint();
  }

  isNearSight() {
    const {top, bottom} = this.getBoundingClientRect();
    return (top <= innerHeight + NEAR_PX + 1 && bottom >= -NEAR_PX - 1) || this.closest('.printing') !== null;
  }

  /** It makes a new graph, since Dygraphs would merge the options into those of the old one. */
  paint() {
    if (!this.isConnected || !this.shown) return;
    this.stale = !this.isNearSight();
    if (this.stale) return;
    needDygraph();
    const {file, ...options} = plotOptions(this, this.shown.chart, this.shown.times);
    if (this.graph) this.graph.destroy();
    const area = html('div');
    this.replaceChildren(area);
    this.graph = new Dygraph(area, file, options);
  }

  connectedCallback() {
    this.paint();
    this.sizes.observe(this);
    this.approach.observe(this);
  }

  disconnectedCallback() {
    this.sizes.disconnect();
    this.approach.disconnect();
    if (this.graph) this.graph.destroy();
    this.graph = undefined;
  }
}
customElements.define('time-plot', TimePlot);

/** @type {(model: {chart: Chart, times: Times}) => Element} */
export const plotElement = model => html('time-plot', {'aria-hidden': 'true', model});

function repaintPlots() {
  for (const plot of document.querySelectorAll('time-plot, trend-plot'))
    /** @type {Element & {paint(): void}} */ (plot).paint();
}

matchMedia('(prefers-color-scheme: dark)').addEventListener('change', repaintPlots);
new MutationObserver(repaintPlots).observe(document.documentElement, {attributeFilter: ['data-theme']});

// A canvas is not drawn again for the paper, so the page takes the paper's width and colours beforehand.
for (const name of ['beforeprint', 'afterprint']) {
  addEventListener(name, () => {
    document.documentElement.classList.toggle('printing', name === 'beforeprint');
    repaintPlots();
  });
}
