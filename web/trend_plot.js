// The element <trend-plot>, in which Dygraphs draws one figure of a job's runs. It is given no names.
/* global Dygraph */
import {html} from './dom.js';
import {colourOf, needDygraph, timeLabel} from './plot.js';
import {HOUR, MINUTE} from './units.js';

/** @type {(key: RunFigureKey, highest: number) => number} Values are drawn in this unit, for round ticks. */
function trendScale(key, highest) {
  if (key === 'memory_peak_bytes') return 1024 ** Math.floor(Math.log2(highest) / 10);
  const perMs = key === 'cpu_ns' ? 1e6 : 1;
  return perMs * ([HOUR, MINUTE].find(unit => highest >= 3 * unit * perMs) || 1);
}

/** @type {(run: RunPoint, key: RunFigureKey) => string} The colour of the run's dot. */
function dotKind(run, key) {
  if (run.changed?.includes(key)) return run.worse ? 'worse' : 'better';
  return run.state;
}

/** @type {(within: Element, model: TrendModel) => Record<string, any>} */
function trendOptions(within, {runs, of: {key, format}}) {
  const highest = Math.max(...runs.map(run => run[key] ?? 0), 1),
    scale = trendScale(key, highest);
  const kinds = ['exited', 'running', 'failed', 'lost', 'detached', 'worse', 'better', 'rule'];
  const colours = Object.fromEntries(kinds.map(kind => [kind, colourOf(within, `dot-${kind}`)]));
  /** @type {(...parts: any[]) => void} */
  const drawPointCallback = (graph, series, canvas, x, y, colour, size, index) => {
    const kind = dotKind(runs[index], key);
    if (kind === 'exited' && runs.length > 60) return;
    canvas.beginPath();
    canvas.arc(x, y, kind === 'exited' ? 2.2 : 3.6, 0, 2 * Math.PI);
    canvas.fillStyle = colours[kind];
    canvas.fill();
  };
  // The line joins the runs that exited well. The others are dots alone.
  const file = runs.map(run => {
    const value = run[key] === undefined ? null : Number(run[key]) / scale;
    return [run.started_ms, ...(run.state === 'exited' ? [value, null] : [null, value])];
  });
  return {
    file,
    labels: ['time', 'good', 'other'],
    series: {good: {color: colours.exited, strokeWidth: 1.4, fillGraph: true}, other: {strokeWidth: 0}},
    fillAlpha: 0.1,
    connectSeparatedPoints: true,
    drawPoints: true,
    drawPointCallback,
    interactionModel: {},
    xRangePad: 6,
    rightGap: 0,
    gridLineColor: colours.rule,
    gridLineWidth: 1,
    axisLineColor: colours.rule,
    axisLabelFontSize: 11,
    axes: {
      x: {
        ticker: Dygraph.dateTicker,
        axisLabelFormatter: timeLabel,
        drawGrid: false,
        pixelsPerLabel: 52,
        axisLabelWidth: 70,
      },
      y: {
        valueRange: [0, (highest / scale) * 1.12],
        axisLabelFormatter: (/** @type {number} */ value) =>
          value === 0 ? '0' : format(value * scale).replace(/\.0+(?=\D)| 00\D$/, ''),
        axisLabelWidth: 52,
        pixelsPerLabel: 22,
      },
    },
  };
}

export class TrendPlot extends HTMLElement {
  constructor() {
    super();
    /** @type {Dygraph | undefined} */
    this.graph = undefined;
    /** @type {TrendModel | undefined} */
    this.shown = undefined;
    this.painted = '';
    this.cursor = html('i', {class: 'trend-cursor'});
    this.sizes = new ResizeObserver(() => this.paint());
  }

  get model() {
    return this.shown;
  }

  set model(wanted) {
    this.shown = wanted;
    this.paint();
  }

  /** @param {number} clientX The time at that place in the window. */
  timeAt(clientX) {
    return this.graph ? this.graph.toDataXCoord(clientX - this.getBoundingClientRect().left) : NaN;
  }

  paint() {
    if (!this.isConnected || !this.shown) return;
    const {runs, of, band} = this.shown;
    const dots = runs.map(run => [run.started_ms, run[of.key], dotKind(run, of.key)]);
    const picture = [this.clientWidth, getComputedStyle(this).color, of.key, dots].join();
    if (!this.graph || picture !== this.painted) {
      needDygraph();
      const {file, ...options} = trendOptions(this, this.shown);
      const area = html('div');
      this.graph?.destroy();
      this.replaceChildren(area, this.cursor);
      this.graph = new Dygraph(area, file, options);
      this.painted = picture;
    }
    const graph = this.graph;
    const [left, right] = (band || []).map(time => graph.toDomXCoord(time)).sort((a, b) => a - b);
    const {style} = /** @type {HTMLElement} */ (this.cursor);
    style.cssText = band ? `display: block; left: ${left}px; width: ${right - left}px` : '';
  }

  connectedCallback() {
    this.paint();
    this.sizes.observe(this);
  }

  disconnectedCallback() {
    this.sizes.disconnect();
    this.graph?.destroy();
    this.graph = undefined;
  }
}
customElements.define('trend-plot', TrendPlot);
