// The front page: each job, with the run that speaks for it.
import {html} from './dom.js';
import {address, link} from './address.js';
import {
  RUN_ACTIVITY_COLUMN,
  RUN_FIGURE_COLUMNS,
  RUN_STATE_COLUMN,
  damageNotice,
  frontTabs,
  listTitle,
  markColumns,
  miniBars,
  narrowing,
  narrowingChips,
  runLink,
  stateChips,
} from './list_parts.js';
import {nameLink, notice} from './parts.js';
import {pagedTable} from './table.js';
import {count, counted} from './units.js';

const RECENT_RUNS = 20;

/** @type {Column<ListedRun>[]} */
const JOB_COLUMNS = [
  {
    id: 'job',
    title: 'Job',
    text: true,
    value: run => run.job,
    show: run => nameLink(run.job, link({runs: run.job, ...narrowing()})),
  },
  RUN_STATE_COLUMN,
  {id: 'run', title: 'Run', text: true, value: run => run.name, show: run => runLink(run.job, run)},
  ...RUN_FIGURE_COLUMNS,
  RUN_ACTIVITY_COLUMN,
  {
    id: 'recent',
    title: 'Recent runs',
    hint: `The elapsed times of the last ${RECENT_RUNS} runs`,
    text: true,
    show: ({recent = []}) =>
      miniBars(
        [...recent].reverse(),
        RECENT_RUNS,
        `Elapsed time of the last ${counted(recent.length, 'run')}`,
      ),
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

/** @type {(list: RunList, facts: SinkFacts) => Child} */
export function jobsView({rows, states, matched, page, narrowed, incomplete}, facts) {
  const jobs = Object.values(states).reduce((a, b) => a + b);
  if (jobs === 0 && !narrowed && !incomplete && !address().has('filter')) return emptySink(facts);
  const running = `${states.running > 0 ? count(states.running) : 'none'} running`;
  const words = narrowed
    ? `${counted(jobs, 'job')} found, ${running}. Each row is the newest run that matches.`
    : `${counted(jobs, 'job')}, ${running}`;
  return [
    listTitle('Jobs', words, frontTabs('Jobs')),
    damageNotice(),
    html('div', {id: 'chips'}, stateChips(states), narrowingChips()),
    pagedTable('Latest runs', [...JOB_COLUMNS, ...markColumns(rows)], rows, {
      matched,
      page,
      usual: '-reported',
    }),
  ];
}
