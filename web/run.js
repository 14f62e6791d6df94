// One run of a job, and one of its workers.
import {chartGrid} from './chart.js';
import {html} from './dom.js';
import {badge, figure, nameLink, notice, stateBadges} from './parts.js';
import {address, adjust, chosenPart, link} from './address.js';
import {table} from './table.js';
import {ago, bytes, cores, count, counted, duration, moment, share, span} from './units.js';

const FINDINGS_OF_A_KIND = 3,
  FINDINGS_MORE = 200;

/** @type {Record<string, string>} */
const FINDING_TITLES = {
  died: 'Died',
  over_request: 'Over request',
  memory_growth: 'Growing',
  straggler: 'Straggler',
  gc_share: 'GC',
  gpu_idle: 'Idle GPU',
  io_storm: 'Small I/O',
  waiting: 'Waiting',
};

/** @type {Record<string, string>} The sections that have a card of their own. */
const SECTION_CARDS = {
  Programs: 'Programs',
  Steps: 'Steps',
  Files: 'I/O by scheme',
  Cache: 'Caches',
  Pages: 'Kinds of memory',
  Series: 'Own series',
  'Approx.': 'Approximate',
  Absent: 'Not measured',
};

/** @type {Record<string, (value: number) => string>} */
const FIGURE_FORMATS = {
  elapsed_ms: span,
  age_ms: ago,
  cpu_ns: duration,
  cores,
  memory_bytes: bytes,
  memory_peak_bytes: bytes,
  heap_used_bytes: bytes,
  gc_pause_ns: duration,
  gc_share: share,
  read_bytes: bytes,
  write_bytes: bytes,
};

/** @type {(row: Row, name: string) => Child} */
const rowFigure = (row, name) =>
  figure(Reflect.get(row, name), FIGURE_FORMATS[name], row.approximate.includes(name));

/** @type {(id: string, title: string, hint?: string) => Column<Row>} */
const figureColumn = (id, title, hint) => ({
  id,
  title,
  hint,
  value: row => Reflect.get(row, id),
  show: row => rowFigure(row, id),
});

/** @type {Column<Row>[]} */
const ATTEMPT_COLUMNS = [
  {
    id: 'state',
    title: 'State',
    text: true,
    value: row => `${row.standing} ${row.outcome}`,
    show: row => [badge(row.standing, row.outcome), row.over_request && [' ', badge('lost', 'over request')]],
  },
  figureColumn('elapsed_ms', 'Elapsed'),
  figureColumn('cpu_ns', 'CPU'),
  figureColumn('cores', 'Cores', 'The mean over the attempt'),
  figureColumn('memory_bytes', 'Memory', 'The footprint at the last sample'),
  figureColumn('memory_peak_bytes', 'Peak mem'),
  figureColumn('heap_used_bytes', 'Heap', 'In use at the last sample'),
  figureColumn('gc_share', 'GC', 'The share of time in pauses'),
  figureColumn('read_bytes', 'Read'),
  figureColumn('write_bytes', 'Written'),
  {
    id: 'host',
    title: 'Host',
    text: true,
    value: row => row.host,
    show: row => html('bdi', {class: 'name quiet', title: row.host}, row.host),
  },
];

/** @type {(view: View, worker: string) => Element} */
const workerLink = (view, worker) =>
  nameLink(worker, link({job: view.job, run: view.run_id, part: chosenPart(), worker}));

/** @type {(row: Row, memoryNote: string | undefined) => Element} */
function tiles(row, memoryNote) {
  /** @type {(title: string, name: string, note: Child) => Element} */
  const tile = (title, name, note) =>
    html(
      'div',
      {class: 'card'},
      html('dt', {}, title),
      html('dd', {}, rowFigure(row, name)),
      html('dd', {}, name in row ? note : 'not measured'),
    );
  const rate = (/** @type {number | undefined} */ mean) =>
    mean !== undefined && `${bytes(mean)}/s on average`;
  return html(
    'dl',
    {id: 'tiles'},
    tile('Elapsed', 'elapsed_ms', `reported ${ago(row.age_ms)}`),
    tile('CPU time', 'cpu_ns', row.cores !== undefined && `${cores(row.cores)} cores on average`),
    tile('Peak memory', 'memory_peak_bytes', memoryNote),
    tile(
      'GC pauses',
      'gc_pause_ns',
      row.gc_share === undefined ? 'over all workers' : `${share(row.gc_share)} of the time`,
    ),
    tile('Read', 'read_bytes', rate(row.read_bytes_per_second)),
    tile('Written', 'write_bytes', rate(row.write_bytes_per_second)),
  );
}

/** @type {(view: View, findings: Finding[]) => Child} */
function findingsCard(view, findings) {
  const most = Number(address().get('findings')) || FINDINGS_OF_A_KIND;
  const shown = findings.filter((finding, i) => i < most || findings[i - most].kind !== finding.kind);
  const rest = findings.length - shown.length;
  return (
    findings.length > 0 &&
    html(
      'section',
      {id: 'findings', class: 'card'},
      html(
        'header',
        {},
        html('h2', {}, 'Findings'),
        rest > 0 &&
          html('button', {onclick: () => adjust({findings: most + FINDINGS_MORE})}, `${count(rest)} more`),
      ),
      html(
        'ul',
        {},
        shown.map(({kind, worker, text}) =>
          html(
            'li',
            {},
            badge(kind === 'died' ? 'failed' : 'lost', FINDING_TITLES[kind] || kind),
            html('p', {}, workerLink(view, worker), ` ${text}`),
          ),
        ),
      ),
    )
  );
}

/** @type {(sections: Section[], title: string) => Element} The text of `proctally dump`, on cards. */
function sectionCards(sections, title) {
  /** @type {Map<string, Child[]>} */
  const cards = new Map();
  let subject = '';
  for (const [start, name, text] of sections) {
    subject = start || subject;
    const own = SECTION_CARDS[subject],
      rows = cards.get(own || title) || [];
    const [term, rest] = own && name ? [name, text] : [start, name ? `${name}: ${text}` : text];
    // Figures break only after a comma; a reason is a sentence.
    const reason = subject === 'Absent' || subject === 'Approx.';
    const parts = reason ? rest : rest.split(/(?<=,) /).map(part => [html('span', {}, part), ' ']);
    rows.push(html('dt', {}, term), html('dd', {}, parts));
    cards.set(own || title, rows);
  }
  return html(
    'div',
    {id: 'blocks'},
    [...cards].map(([name, rows]) =>
      html('section', {class: 'card'}, html('h2', {}, name), html('dl', {}, rows)),
    ),
  );
}

/** @type {(name: string, badges: Child, facts: (string | false | undefined)[]) => Element} */
const titleBar = (name, badges, facts) =>
  html(
    'header',
    {id: 'title'},
    html('h1', {}, html('bdi', {}, name)),
    html('div', {}, badges),
    html(
      'p',
      {},
      facts.map(fact => fact && html('bdi', {}, fact)),
    ),
  );

/** @type {(view: View, overview: Overview) => Child} */
function runView(view, {workers, totals, blocks, charts}) {
  /** @type {Record<string, number>} */
  const states = {};
  for (const {standing} of workers) states[standing] = (states[standing] || 0) + 1;
  /** @type {Column<Row>} */
  const names = {
    id: 'worker',
    title: 'Worker',
    text: true,
    value: row => row.worker,
    show: row => [
      workerLink(view, row.worker),
      row.attempts > 1 && html('small', {class: 'quiet'}, ` ${counted(row.attempts, 'attempt')}`),
    ],
  };
  const charted = charts[0].lines.length;
  return [
    titleBar(view.job, stateBadges(states), [
      view.run_id && `run ${view.run_id}`,
      counted(workers.length, 'worker'),
      totals.attempts > workers.length && counted(totals.attempts, 'attempt'),
      `started ${moment(totals.started_ms)}`,
    ]),
    tiles(totals, 'of the largest worker'),
    findingsCard(view, view.findings),
    chartGrid(
      charts,
      charted < workers.length
        ? `${charted} of the ${count(workers.length)} workers, those with findings first.`
        : undefined,
    ),
    table('Workers', [names, ...ATTEMPT_COLUMNS, figureColumn('age_ms', 'Reported')], workers, 'worker'),
    sectionCards(blocks, 'Totals'),
  ];
}

/** @type {(view: View, detail: Detail) => Child} */
function workerView(view, {row, attempts, labels, blocks, charts}) {
  /** @type {Column<Row>} */
  const starts = {
    id: 'started',
    title: 'Started',
    text: true,
    value: attempt => moment(attempt.started_ms),
    show: attempt => moment(attempt.started_ms),
  };
  return [
    titleBar(row.worker, ATTEMPT_COLUMNS[0].show(row), [
      row.host && `on ${row.host}`,
      row.attempts > 1 && `the latest of ${counted(row.attempts, 'attempt')}`,
      `started ${moment(row.started_ms)}`,
      ...Object.entries(labels).map(([name, value]) => `${name}=${value}`),
    ]),
    tiles(row, row.request_bytes ? `of ${bytes(row.request_bytes)} requested` : 'no request given'),
    findingsCard(
      view,
      view.findings.filter(finding => finding.worker === row.worker),
    ),
    charts
      ? chartGrid(charts, undefined)
      : html(
          'p',
          {class: 'aside'},
          'This file has no charts for this worker. Raise --charts in proctally report to keep more.',
        ),
    attempts.length > 0 && table('Attempts', [starts, ...ATTEMPT_COLUMNS], attempts, 'started'),
    sectionCards(blocks, 'Details'),
  ];
}

/** @type {(view: View) => Child} The run, or the worker that the URL names. */
export function runOrWorkerView(view) {
  const worker = address().get('worker'),
    detail = view.details.find(({row}) => row.worker === worker);
  if (detail) return workerView(view, detail);
  if (view.overview && worker === null) return runView(view, view.overview);
  return notice('Not found', html('p', {}, `This run has no worker “${worker}”.`));
}
