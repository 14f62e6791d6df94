// The list of runs.
import {html} from './dom.js';
import {figure, nameLink, notice, stateBadges} from './parts.js';
import {adjust, link} from './address.js';
import {refresh} from './sink.js';
import {table} from './table.js';
import {ago, bytes, counted, duration, moment, span} from './units.js';

/**
 * A column of one series, over all its labels.
 * @param {string} name
 * @param {'counters' | 'gauges' | 'peaks'} map
 * @param {string} title
 * @param {(value: number) => string} format
 * @returns {Required<Omit<Column<JobEntry>, 'hint' | 'text'>>}
 */
function totalColumn(name, map, title, format) {
  const keysIn = (/** @type {object} */ series) =>
    Object.keys(series).filter(key => key.split('{')[0] === name);
  /** @param {JobEntry} entry */
  const value = ({totals}) => {
    const keys = keysIn(totals[map]);
    return keys.length > 0 ? keys.reduce((sum, key) => sum + totals[map][key], 0) : undefined;
  };
  return {
    id: name,
    title,
    value,
    show: entry => figure(value(entry), format, keysIn(entry.totals.approximate || {}).length > 0),
  };
}

/**
 * A column of the footprint, or of the RSS for a run whose agents measured no footprint.
 * @param {string} suffix
 * @param {'gauges' | 'peaks'} map
 * @param {string} title
 * @returns {Column<JobEntry>}
 */
function memoryColumn(suffix, map, title) {
  const footprint = totalColumn(`footprint_${suffix}`, map, title, bytes);
  const rss = totalColumn(`rss_${suffix}`, map, title, bytes);
  const chosen = (/** @type {JobEntry} */ entry) => (footprint.value(entry) === undefined ? rss : footprint);
  return {...footprint, value: entry => chosen(entry).value(entry), show: entry => chosen(entry).show(entry)};
}

/** @type {Column<JobEntry>[]} */
const JOB_COLUMNS = [
  {
    id: 'job',
    title: 'Job',
    text: true,
    value: entry => entry.job,
    show: ({job, run_id, started_ms}) =>
      nameLink(job, link({job, run: run_id, part: run_id ? undefined : started_ms})),
  },
  {
    id: 'run',
    title: 'Run',
    text: true,
    value: entry => entry.run_id || undefined,
    show: entry => html('bdi', {class: 'name quiet', title: entry.run_id}, entry.run_id),
  },
  {
    id: 'workers',
    title: 'Workers',
    text: true,
    show: entry => stateBadges(entry.workers),
    value: ({workers}) =>
      [
        Object.values(workers).reduce((a, b) => a + b),
        ...Object.keys(workers).filter(state => workers[state] > 0),
      ].join(' '),
  },
  {
    id: 'started',
    title: 'Started',
    value: entry => entry.started_ms,
    show: entry => moment(entry.started_ms),
  },
  {
    id: 'elapsed',
    title: 'Elapsed',
    value: entry => entry.time_ms - entry.started_ms,
    show: entry => span(Math.max(entry.time_ms - entry.started_ms, 0)),
  },
  totalColumn('cpu_ns', 'counters', 'CPU', duration),
  memoryColumn('bytes', 'gauges', 'Memory now'),
  memoryColumn('peak_bytes', 'peaks', 'Peak memory'),
  totalColumn('gc_pause_ns', 'counters', 'GC', duration),
  totalColumn('io_read_bytes', 'counters', 'Read', bytes),
  totalColumn('io_write_bytes', 'counters', 'Written', bytes),
  {
    id: 'reported',
    title: 'Reported',
    value: entry => entry.time_ms,
    show: entry => ago(Date.now() - entry.time_ms),
  },
];

/** @type {(facts: SinkFacts) => Element} */
function emptySink(facts) {
  const url = new URL('.', location.href).href.replace(/\/$/, '');
  const token = facts.push_token ? ' --token-file FILE' : '';
  // A line may break between words, but not at the dashes of a flag.
  const command = (/** @type {string} */ text) =>
    html(
      'pre',
      {},
      text.split(' ').map((word, i) => [i > 0 && ' ', html('span', {}, word)]),
    );
  return notice(
    'No jobs yet',
    html('p', {}, 'Run any command under the agent, and it appears here:'),
    command(`proctally run --sink ${url}${token} --job hello -- sleep 30`),
    html('p', {}, 'Or count a process that is already running:'),
    command(`proctally watch --sink ${url}${token} --job hello --pid PID`),
  );
}

/** @type {(list: JobList, facts: SinkFacts) => Child} */
export function jobsView({jobs, next}, facts) {
  if (jobs.length === 0) return emptySink(facts);
  const running = jobs.filter(entry => entry.workers.running > 0).length;
  const loadMore = () => {
    adjust({more: jobs.length * 2});
    refresh();
  };
  return [
    html(
      'header',
      {id: 'title'},
      html('h1', {}, 'Jobs'),
      html(
        'p',
        {},
        `${next ? 'The latest ' : ''}${counted(jobs.length, 'run')}, ${running || 'none'} running`,
      ),
    ),
    table('Runs', JOB_COLUMNS, jobs),
    next && html('button', {id: 'more', onclick: loadMore}, 'Load older runs'),
  ];
}
