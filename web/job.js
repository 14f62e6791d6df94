// A job's runs: the regressions among them, their trends, and a table from which to compare two.
import {html} from './dom.js';
import {address, adjust, link} from './address.js';
import {
  RUN_ACTIVITY_COLUMN,
  RUN_FIGURE_COLUMNS,
  RUN_STATE_COLUMN,
  damageNotice,
  inertName,
  listTitle,
  markColumns,
  narrowingChips,
  runLabel,
  runLink,
  stateChips,
} from './list_parts.js';
import {inertText} from './parts.js';
import {pagedTable} from './table.js';
import {trendCharts} from './trend.js';
import {count, counted, moment} from './units.js';

const REGRESSIONS_AT_FIRST = 3;

/** @type {(run: Regression) => Child} Each names its figure, unless only the first figure has a cause. */
function causeLines({changes}) {
  // The cause of a step's change mostly repeats a part of the whole run's.
  const all = [...new Set(changes.flatMap(change => change.cause ?? []))];
  const causes = all.filter(cause => !all.some(other => other !== cause && other.includes(cause)));
  const named = causes.some(cause => cause !== changes[0].cause);
  return causes.map(cause => {
    const subject = changes.find(change => change.cause === cause)?.subject || '';
    return html(
      'p',
      {class: 'cause sentence'},
      named ? [html('span', {}, inertText(subject)), ': due to '] : 'Due to ',
      inertName(cause),
    );
  });
}

/** @type {(job: string, run: Regression) => Element} */
function regressionItem(job, run) {
  const changes = run.changes.map(({subject, growth, value, median}) =>
    html(
      'span',
      {},
      html('b', {}, inertName(subject), ` ${growth}`),
      ' ',
      html('span', {}, `${value}, usually ${median}`),
    ),
  );
  const label = `Compare ${runLabel(run)} with a usual run`;
  return html(
    'li',
    {},
    html('div', {}, runLink(job, run), !run.unnamed && html('small', {}, moment(run.started_ms))),
    html('div', {}, html('p', {class: 'changes'}, changes), causeLines(run)),
    run.usual !== undefined &&
      html(
        'a',
        {class: 'button', href: link({compare: job, a: run.usual, b: run.name}), 'aria-label': label},
        'Compare',
      ),
  );
}

/** @type {(job: string, list: JobRuns) => Child} */
function regressionsCard(job, {regressions, trend}) {
  if (regressions.length === 0) return false;
  const total = trend.filter(run => run.worse).length;
  const shown = regressions.slice(0, Number(address().get('regressions')) || REGRESSIONS_AT_FIRST);
  const more = shown.length < regressions.length;
  const onclick = () => adjust({regressions: more ? regressions.length : undefined});
  const which = shown.length < total ? `the largest ${shown.length} of ${count(total)}` : 'the largest first';
  return html(
    'section',
    {id: 'regressions', class: 'card'},
    html(
      'header',
      {},
      html('h2', {}, total > 1 ? ['Regressions ', html('span', {class: 'quiet'}, which)] : 'Regression'),
      regressions.length > REGRESSIONS_AT_FIRST &&
        html('button', {onclick}, more ? 'Show more' : 'Show fewer'),
    ),
    html(
      'ul',
      {},
      shown.map(run => regressionItem(job, run)),
    ),
  );
}

/** The names of the runs that are ticked. */
const pickedRuns = () => ['a', 'b'].flatMap(name => address().get(name) ?? []);

/** @type {Map<string, RunPoint>} Those that were ticked here, which may be on another page by now. */
const knownPicks = new Map();

/** @type {(job: string, name: string) => string} */
const pickKey = (job, name) => JSON.stringify([job, name]);

/** @type {(run: ListedRun) => Element} A third tick takes the place of the second. */
function pickBox(run) {
  const picked = pickedRuns(),
    checked = picked.includes(run.name);
  const onclick = () => {
    const [a, b] = checked ? picked.filter(name => name !== run.name) : [...picked.slice(0, 1), run.name];
    adjust({a, b});
  };
  if (checked) knownPicks.set(pickKey(run.job, run.name), run);
  return html('button', {
    class: 'tick',
    role: 'checkbox',
    'aria-checked': String(checked),
    'aria-label': `Compare ${runLabel(run)}`,
    title: 'Tick two runs to compare them',
    onclick,
  });
}

/** @type {(job: string) => Child} The earlier run becomes A. */
function pickBar(job) {
  const startOf = (/** @type {string} */ name) => knownPicks.get(pickKey(job, name))?.started_ms ?? NaN;
  const [a, b] = pickedRuns().sort((x, y) => startOf(x) - startOf(y) || 0);
  /** @param {string} name */
  const label = name => {
    const run = knownPicks.get(pickKey(job, name));
    return inertName(run ? runLabel(run) : name);
  };
  if (a === undefined) return false;
  return html(
    'div',
    {id: 'picked', class: 'card'},
    html(
      'p',
      {role: 'status'},
      b === undefined ? ['Tick a run to compare with ', label(a)] : [label(a), ' and ', label(b)],
    ),
    b !== undefined && html('a', {class: 'button primary', href: link({compare: job, a, b})}, 'Compare'),
    html('button', {onclick: () => adjust({a: undefined, b: undefined})}, 'Clear'),
  );
}

/** @type {(rows: ListedRun[]) => Column<ListedRun>[]} */
function jobRunColumns(rows) {
  /** @type {Column<ListedRun>} */
  const started = {
    id: 'started',
    title: 'Started',
    value: run => run.started_ms,
    show: run => moment(run.started_ms),
  };
  return [
    {
      id: 'run',
      title: 'Run',
      text: true,
      value: run => run.name,
      show: run => [pickBox(run), runLink(run.job, run)],
    },
    RUN_STATE_COLUMN,
    ...RUN_FIGURE_COLUMNS,
    {id: 'workers', title: 'Workers', show: run => count(run.workers)},
    ...(rows.every(run => run.unnamed) ? [] : [started]),
    RUN_ACTIVITY_COLUMN,
    ...markColumns(rows),
  ];
}

/** @type {(list: JobRuns) => Child} */
export function jobRunsView(list) {
  const {rows, states, matched, page, runs, trend} = list;
  const job = address().get('runs') || '',
    array = address().get('array');
  const running = trend.filter(run => run.state === 'running').length;
  const words = [
    array === null ? counted(runs, 'run') : `${counted(runs, 'task')} of array ${array}`,
    running > 0 && `, ${count(running)} running`,
  ];
  return [
    listTitle(inertName(job), words),
    damageNotice(),
    regressionsCard(job, list),
    trendCharts(job, list),
    html('div', {id: 'chips'}, stateChips(states), narrowingChips()),
    pagedTable(array === null ? 'Runs' : 'Tasks', jobRunColumns(rows), rows, {
      matched,
      page,
      usual: '-reported',
    }),
    pickBar(job),
  ];
}
