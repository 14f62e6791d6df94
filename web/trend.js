// The charts of a job's runs. Pointing reads a run, a click opens it, and a drag chooses a period.
import {html} from './dom.js';
import {adjust, redraw} from './address.js';
import {
  RUN_FIGURES,
  RUN_STATE_WORDS,
  inertName,
  runFigure,
  runHref,
  runLabel,
  runMark,
} from './list_parts.js';
import {TrendPlot} from './trend_plot.js';
import {count, moment, zone} from './units.js';

const TREND_RUNS_MIN = 3;

/** A pointer that has moved less has clicked. */
const TREND_DRAG_PX = 6;

/**
 * The run that is pointed at.
 * @type {{name?: string, drag?: {x: number, from: number, to?: number, opens: boolean}}}
 */
let trendPointer = {};
addEventListener('hashchange', () => (trendPointer = {}));

/** @param {typeof trendPointer} state */
function pointTrend(state) {
  const same = state.name === trendPointer.name && !state.drag && !trendPointer.drag;
  trendPointer = state;
  if (!same) redraw();
}

/** @type {(job: string, runs: RunPoint[]) => Record<string, (event: any) => void>} */
function trendHandlers(job, runs) {
  /** @type {(event: PointerEvent, shift?: number) => number} */
  const timeOf = ({currentTarget, clientX}, shift = 0) =>
    currentTarget instanceof TrendPlot ? currentTarget.timeAt(clientX + shift) : NaN;
  /**
   * Runs can be less than a pixel apart, so one that stands out draws the pointer.
   * @param {PointerEvent} event
   */
  const runAt = event => {
    const time = timeOf(event),
      reach = timeOf(event, TREND_DRAG_PX) - time;
    const distance = (/** @type {RunPoint} */ run) =>
      Math.abs(run.started_ms - time) - (run.worse || run.state !== 'exited' ? reach : 0);
    return runs.reduce((best, run) => (distance(run) < distance(best) ? run : best));
  };
  return {
    onpointerdown(event) {
      if (event.button !== 0) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      // A finger cannot point, so its first tap only reads the run.
      const name = runAt(event).name;
      const opens = event.pointerType !== 'touch' || name === trendPointer.name;
      pointTrend({name, drag: {x: event.clientX, from: timeOf(event), opens}});
    },
    onpointermove(event) {
      const {drag} = trendPointer;
      const moved = drag && Math.abs(event.clientX - drag.x) >= TREND_DRAG_PX;
      pointTrend({name: runAt(event).name, drag: drag && {...drag, to: moved ? timeOf(event) : undefined}});
    },
    onpointerup(event) {
      const {name, drag} = trendPointer;
      pointTrend({name});
      if (drag?.to !== undefined) {
        const [from, to] = [drag.from, drag.to].map(Math.round).sort((a, b) => a - b);
        if (from < to) adjust({from, to, since: undefined, page: undefined});
      } else if (drag?.opens) {
        location.hash = runHref(job, runAt(event));
      }
    },
    onpointerleave: event => event.pointerType === 'touch' || pointTrend({}),
    onpointercancel: () => pointTrend({}),
    onblur: () => trendPointer.drag || pointTrend({}),
    onkeydown(event) {
      const at = runs.findIndex(run => run.name === trendPointer.name),
        last = runs.length - 1;
      /** @type {Record<string, number>} */
      const moves = {
        ArrowLeft: at < 0 ? last : at - 1,
        ArrowRight: at < 0 ? last : at + 1,
        Home: 0,
        End: last,
      };
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === 'Enter' && at >= 0) location.hash = runHref(job, runs[at]);
      if (!(event.key in moves)) return;
      event.preventDefault();
      pointTrend({name: runs[Math.max(Math.min(moves[event.key], last), 0)].name});
    },
  };
}

/** @type {(runs: RunPoint[], of: RunFigure) => Child} The nearest rank among those that exited well. */
function trendMedian(runs, {key, format}) {
  const values = runs.flatMap(run => (run.state === 'exited' ? (run[key] ?? []) : [])).sort((a, b) => a - b);
  return values.length > 0 && ['median ', html('b', {}, format(values[Math.ceil(values.length / 2) - 1]))];
}

/** @type {(job: string, list: JobRuns) => Child} */
export function trendCharts(job, list) {
  const runs = [...list.trend].sort((a, b) => a.started_ms - b.started_ms);
  if (runs.length < TREND_RUNS_MIN) return false;
  const pointed = runs.find(run => run.name === trendPointer.name),
    {drag} = trendPointer;
  const band =
    drag?.to === undefined ? pointed && [pointed.started_ms, pointed.started_ms] : [drag.from, drag.to];
  const handlers = trendHandlers(job, runs);
  const charts = RUN_FIGURES.filter(({key}) => runs.some(run => run[key] !== undefined)).map(of =>
    html(
      'figure',
      {class: 'card'},
      html(
        'figcaption',
        {},
        of.title,
        html('span', {}, pointed ? html('b', {}, runFigure(pointed, of)) : trendMedian(runs, of)),
      ),
      html('trend-plot', {
        model: {runs, of, band},
        tabindex: 0,
        role: 'application',
        'aria-label': `${of.title} of each run. Left and Right choose a run, and Enter opens it.`,
        ...handlers,
      }),
    ),
  );
  const first = runs[0].started_ms,
    older = runs.length < list.runs;
  const onclick = () => adjust({to: first, from: undefined, since: undefined, page: undefined});
  const whole = `${older ? 'The newest ' : ''}${count(runs.length)} runs by their start, in ${zone(first)}`;
  const reading = pointed && [
    inertName(runLabel(pointed)),
    !pointed.unnamed && ` · ${moment(pointed.started_ms)}`,
    pointed.state !== 'exited' && ` · ${RUN_STATE_WORDS[pointed.state]}`,
    pointed.mark && [' · ', runMark(pointed)],
  ];
  return html(
    'section',
    {id: 'trends'},
    html(
      'header',
      {},
      html('h2', {}, 'Trends'),
      html('p', {'aria-live': 'polite'}, reading || whole),
      older && html('button', {onclick}, 'Older runs'),
    ),
    html('div', {}, charts),
  );
}
