// The pieces that the views above one run share.
import {html, svg} from './dom.js';
import {address, adjust, link} from './address.js';
import {badge, figure, inertText, nameLink} from './parts.js';
import {feed, sinkNow} from './sink.js';
import {MINUTE, ago, bytes, count, duration, moment, span} from './units.js';

/** @type {RunFigure[]} */
export const RUN_FIGURES = [
  {id: 'elapsed', key: 'elapsed_ms', title: 'Elapsed', format: span},
  {id: 'cpu_ns', key: 'cpu_ns', title: 'CPU', format: duration},
  {id: 'memory_peak_bytes', key: 'memory_peak_bytes', title: 'Peak memory', format: bytes},
];

/** @type {Record<string, string>} A lost worker may have ended well while the sink was away. */
export const RUN_STATE_WORDS = {
  running: 'running',
  failed: 'failed',
  lost: 'not heard from',
  detached: 'detached',
  exited: 'exited',
};

/** @type {(text: string) => Element} A name within a sentence. */
export const inertName = text => html('bdi', {}, inertText(text));

/** @type {(run: RunPoint, of: RunFigure) => Child} */
export const runFigure = (run, {key, format}) => figure(run[key], format, run.approximate?.includes(key));

/** @type {(run: RunPoint) => string} */
export const runLabel = run =>
  run.array ? `array ${run.array}` : run.unnamed ? moment(run.started_ms) : run.name;

/** @type {(job: string, run: RunPoint) => string} The address of the fullest view that the run has. */
export function runHref(job, run) {
  if (run.array) return link({runs: job, array: run.array});
  if (run.summary_only) return link({compare: job, b: run.name});
  return link(run.unnamed ? {job, run: '', part: run.started_ms} : {job, run: run.name});
}

/** @type {(job: string, run: RunPoint) => Element} */
export const runLink = (job, run) => nameLink(runLabel(run), runHref(job, run));

/** @type {(run: ListedRun) => Child} */
export function runBadge(run) {
  const some = run.state !== 'exited' && run.workers_in_state < run.workers;
  const words = `${some ? `${count(run.workers_in_state)} ` : ''}${RUN_STATE_WORDS[run.state]}`;
  return badge(run.state, run.attempts > run.workers && !some ? `${words}, retried` : words);
}

/** @type {(run: RunPoint) => Child} What `proctally runs` says of a run that is unlike the earlier ones. */
export const runMark = run =>
  run.mark && html('span', {class: `mark ${run.worse ? 'worse' : 'better'}`}, inertName(run.mark));

/** @type {Column<ListedRun>} */
export const RUN_STATE_COLUMN = {id: 'state', title: 'State', text: true, show: runBadge};

/** @type {Column<ListedRun>[]} */
export const RUN_FIGURE_COLUMNS = RUN_FIGURES.map(of => ({
  id: of.id,
  title: of.title,
  hint: of.key === 'memory_peak_bytes' ? 'The footprint of the largest worker' : undefined,
  value: run => run[of.key],
  show: run => runFigure(run, of),
}));

/** @type {Column<ListedRun>} */
export const RUN_ACTIVITY_COLUMN = {
  id: 'reported',
  title: 'Last report',
  hint: 'Running first, then by the last report',
  value: run => run.time_ms,
  show: ({time_ms}) => (time_ms > sinkNow() + MINUTE ? moment(time_ms) : ago(sinkNow() - time_ms)),
};

/** @type {(rows: ListedRun[]) => Column<ListedRun>[]} None unless one of the rows is marked. */
export const markColumns = rows =>
  rows.some(run => run.mark) ? [{id: 'mark', title: 'Unlike earlier runs', text: true, show: runMark}] : [];

/**
 * Heights and kinds, oldest first.
 * @type {(bars: [number, string][], slots: number, label: string) => Element}
 */
export function miniBars(bars, slots, label) {
  const highest = Math.max(...bars.map(bar => bar[0]), 1);
  /** @type {Record<string, string>} One path for each kind, since a page has up to a thousand bars. */
  const paths = {};
  bars.forEach(([value, kind], i) => {
    const height = Math.max((value / highest) * 20, 1.5).toFixed(1);
    paths[kind] = `${paths[kind] || ''}M${(slots - bars.length + i) * 5} 20v-${height}h4V20z`;
  });
  return svg(
    'svg',
    {class: 'bars', width: slots * 5, height: 20, role: 'img', 'aria-label': label},
    Object.entries(paths).map(([kind, d]) => svg('path', {class: kind, d})),
  );
}

/** @type {(label: Child, chosen: boolean, changes: Changes, id?: string) => Element} */
export const choiceChip = (label, chosen, changes, id) =>
  html(
    'button',
    {id, class: 'chip', 'aria-pressed': String(chosen), onclick: () => adjust({...changes, page: undefined})},
    label,
  );

/** @type {(states: Record<string, number>) => Child} */
export function stateChips(states) {
  const chosen = address().get('state');
  if (chosen === null && Object.values(states).filter(Boolean).length <= 1) return false;
  /** @type {(state: string | null, words: string, amount: number) => Element} */
  const chip = (state, words, amount) =>
    choiceChip(
      [words[0].toUpperCase() + words.slice(1), ' ', html('b', {class: state || false}, count(amount))],
      state === chosen,
      {state: state || undefined},
      `state-${state || 'all'}`,
    );
  return [
    chip(
      null,
      'all',
      Object.values(states).reduce((a, b) => a + b),
    ),
    Object.entries(RUN_STATE_WORDS).map(
      ([state, words]) => (states[state] > 0 || state === chosen) && chip(state, words, states[state]),
    ),
  ];
}

/** The label and the period that narrow the view, each with a button that lifts it. */
export function narrowingChips(withAge = true) {
  const here = address();
  /** @type {(id: string, text: string, changes: Changes) => Element} */
  const chip = (id, text, changes) =>
    html(
      'button',
      {
        id,
        class: 'chip lift',
        title: 'Remove this filter',
        onclick: () => adjust({...changes, page: undefined}),
      },
      inertName(text),
    );
  const ends = ['from', 'to'].filter(name => here.has(name));
  const period = ends.map(name => `${name} ${moment(Number(here.get(name)))}`).join(' ');
  return [
    here.has('label') && chip('lift-label', String(here.get('label')), {label: undefined}),
    withAge && here.has('since') && chip('lift-age', `last ${here.get('since')}`, {since: undefined}),
    period && chip('lift-period', period, {from: undefined, to: undefined}),
  ];
}

/** The part of the address that links to other lists carry on. */
export const narrowing = () =>
  Object.fromEntries([...address()].filter(([name]) => ['label', 'since', 'from', 'to'].includes(name)));

/** @type {(title: Child, words: Child, beside?: Child) => Element} */
export const listTitle = (title, words, beside) =>
  html('header', {id: 'title', class: 'list'}, html('h1', {}, title), beside, html('p', {}, words));

/** @type {(chosen: string) => Element} */
export const frontTabs = chosen =>
  html(
    'nav',
    {class: 'tabs', 'aria-label': 'Views'},
    [
      ['Jobs', '#'],
      ['Usage', link({usage: 'job'})],
    ].map(([name, href]) => html('a', {href, 'aria-current': name === chosen && 'page'}, name)),
  );

export const damageNotice = () =>
  feed.data.incomplete &&
  html('p', {id: 'damage', class: 'warning'}, 'Some runs are left out, because their summaries are damaged.');
