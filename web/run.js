// One run of a job, and one of its workers: which parts each view has, and in what order.
import {address} from './address.js';
import {chartSet} from './chart.js';
import {html} from './dom.js';
import {inertText, nameText, notice, stateBadges} from './parts.js';
import {advicePanel, findingsPanel, panel, peakSentence, remark} from './run_panels.js';
import {sectionCards, tiles, timePanel} from './run_panels.js';
import {attemptTable, gpuTable, outcomeBadges, programTable, schemeTable} from './run_tables.js';
import {stepTable, workerTable} from './run_tables.js';
import {notableSteps} from './timeline.js';
import {counted, moment} from './units.js';

/** An agent keeps no more of an attempt's steps: see core/model/steps.h. */
const STEPS_KEPT = 16;

const NO_CHARTS = 'This file has no charts for this worker. Raise --charts in proctally report to keep more.';

/** @type {(name: string, badges: Child, facts: Fact[], neighbours: Child) => Element} */
const titleBar = (name, badges, facts, neighbours) =>
  html(
    'header',
    {id: 'title'},
    html('h1', {}, nameText(name)),
    html('div', {}, badges),
    neighbours && html('div', {class: 'neighbours'}, neighbours),
    html(
      'p',
      {},
      facts.map(fact => fact && nameText(fact)),
    ),
  );

/**
 * @param {View} view
 * @param {Subject} subject
 * @param {number} workers
 * @param {Child} rows The table of workers or of attempts. With a single row, it stands lower.
 * @returns {Child}
 */
function subjectBody(view, subject, workers, rows) {
  const several = workers > 1,
    rowsMatter = several || subject.row.attempts > 1;
  const charts = chartSet(subject, view.pin, several);
  const {row, gpus} = subject;
  const timed = subject.timeline.map(attempt =>
    several ? {...attempt, steps: notableSteps(attempt, row.memory_peak_bytes)} : attempt,
  );
  const partial =
    several ||
    timed.length < subject.row.attempts ||
    timed.some(attempt => attempt.left_out > 0 || attempt.steps.length >= STEPS_KEPT);
  const gpuWorkers = new Set(gpus.map(gpu => gpu.worker)).size;
  return [
    timePanel(subject, workers),
    tiles(subject, several),
    subject.charts
      ? panel('charts', 'Over time', charts.controls, charts.at('top'))
      : html('p', {class: 'aside'}, NO_CHARTS),
    rowsMatter && rows,
    panel('programs', 'Programs', false, programTable(subject.programs.rows)),
    panel(
      'steps',
      'Steps',
      partial && remark('The longest and largest, of the attempts in the timeline'),
      stepTable(timed),
    ),
    panel('memory', 'Memory', false, peakSentence(view, subject, several), charts.at('memory')),
    panel('schemes', 'I/O by scheme', false, schemeTable(subject.schemes.rows), charts.at('io')),
    panel(
      'gpus',
      'GPU',
      gpuWorkers < workers && remark(`The ${counted(gpuWorkers, 'worker')} with the most GPU memory`),
      gpuTable(view, gpus, several),
      charts.at('gpu'),
    ),
    advicePanel(subject),
    !rowsMatter && rows,
    panel('more-charts', 'More charts', false, charts.at('more')),
  ];
}

/** @type {(view: View, overview: Overview, neighbours: Child) => Child} */
function runView(view, overview, neighbours) {
  const {row, states} = overview,
    workers = Object.values(states).reduce((a, b) => a + b);
  const facts = [
    view.run_id && `run ${view.run_id}`,
    counted(workers, 'worker'),
    row.attempts > workers && counted(row.attempts, 'attempt'),
    `started ${moment(view.started_ms)}`,
  ];
  return [
    titleBar(view.job, stateBadges(states), facts, neighbours),
    findingsPanel(view, view.findings),
    subjectBody(view, overview, workers, workerTable(view, overview)),
    sectionCards(overview.blocks, 'Totals'),
  ];
}

/** @type {(view: View, detail: Detail) => Child} */
function workerView(view, detail) {
  const {row, labels} = detail;
  const facts = [
    row.host && `on ${row.host}`,
    row.attempts > 1 && `the sum of ${counted(row.attempts, 'attempt')}`,
    `started ${moment(row.started_ms)}`,
    ...Object.entries(labels).map(([name, value]) => `${name}=${value}`),
  ];
  const findings = view.findings.filter(finding => finding.worker === row.worker);
  return [
    titleBar(row.worker, outcomeBadges(row), facts, false),
    findingsPanel(view, findings),
    subjectBody(view, detail, 1, attemptTable(detail)),
    sectionCards(detail.blocks, row.attempts > 1 ? 'The latest attempt' : 'Details'),
  ];
}

/**
 * The run, or the worker that the URL names.
 * @param {View} view
 * @param {Child} [neighbours] Links to other runs, for a run's title.
 * @returns {Child}
 */
export function runOrWorkerView(view, neighbours) {
  const worker = address().get('worker'),
    detail = view.details.find(({row}) => row.worker === worker);
  if (detail) return workerView(view, detail);
  if (view.overview && worker === null) return runView(view, view.overview, neighbours);
  return notice('Not found', html('p', {}, inertText(`This run has no worker “${worker}”.`)));
}
