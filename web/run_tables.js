// The tables of a run and of a worker.
import {link} from './address.js';
import {html} from './dom.js';
import {badge, figure, nameLink, nameText} from './parts.js';
import {dataAge} from './sink.js';
import {pagedTable, plainTable, table} from './table.js';
import {ago, bytes, cores, count, counted, duration, moment, share, span} from './units.js';

/** @type {(name: string) => (value: number) => string} By the unit that a figure's name ends in. */
function formatOf(name) {
  if (name === 'age_ms') return ms => ago(ms + dataAge());
  if (name === 'cores') return cores;
  if (name.endsWith('share')) return share;
  return name.endsWith('_ms')
    ? span
    : name.endsWith('_ns')
      ? duration
      : name.endsWith('_bytes')
        ? bytes
        : count;
}

/** @type {(row: Marked, name: string) => Child} */
export function rowFigure(row, name) {
  const {approximate = []} = row;
  const marked = typeof approximate === 'string' ? approximate.split(' ') : approximate;
  return figure(Reflect.get(row, name), formatOf(name), marked.includes(name));
}

/** @type {(id: string, title: string, hint?: string) => Column<any>} */
const figureColumn = (id, title, hint) => ({
  id,
  title,
  hint,
  value: row => row[id],
  show: row => rowFigure(row, id),
});

/** @type {(id: string, title: string) => Column<any>} */
const nameColumn = (id, title) => ({
  id,
  title,
  text: true,
  value: row => row[id],
  show: row => nameText(row[id] || ''),
});

/** @type {(columns: Column<any>[], rows: object[]) => Column<any>[]} Those that some row has a figure for. */
const measuredIn = (columns, rows) => columns.filter(column => rows.some(row => column.id in row));

/** @type {(fraction: number) => Element} */
export const meter = fraction =>
  html('span', {class: 'meter'}, html('span', {style: {width: `${Math.min(fraction, 1) * 100}%`}}));

/** @type {(view: View, worker: string) => Element} */
export const workerLink = (view, worker) => nameLink(worker, link({...view.pin, worker}));

/** @type {(row: Row) => Child} With how its earlier attempts ended. */
export const outcomeBadges = ({attempts, earlier = [], standing, outcome, over_request}) => [
  earlier.length > 0 &&
    html('small', {class: 'quiet'}, attempts > earlier.length + 1 && '… ', `${earlier.join(', ')}, then `),
  badge(standing, outcome),
  over_request && [' ', badge('lost', 'over request')],
];

/** @type {(whole: Row, rows: Row[]) => Column<Row>[]} A row names its measure of memory if it has another. */
function usageColumns(whole, rows) {
  /** @type {(id: string, title: string, hint: string) => Column<Row>} */
  const memory = (id, title, hint) => ({
    ...figureColumn(id, title, `The ${whole.measure} ${hint}`),
    show: row => [
      rowFigure(row, id),
      id in row && row.measure !== whole.measure && html('small', {class: 'quiet'}, ` ${row.measure}`),
    ],
  });
  const optional = [
    figureColumn('heap_used_bytes', 'Heap', 'In use at the last sample'),
    figureColumn('gc_share', 'GC', 'The share of time in pauses'),
    figureColumn('gpu_share', 'GPU', 'Busy, as a share of the time that it was held'),
    figureColumn('gpu_peak_bytes', 'GPU memory', 'The peaks on its GPUs, summed'),
  ];
  return [
    {
      id: 'state',
      title: 'State',
      text: true,
      value: row => `${row.standing} ${row.outcome}`,
      show: outcomeBadges,
    },
    figureColumn('elapsed_ms', 'Elapsed'),
    figureColumn('cpu_ns', 'CPU'),
    figureColumn('cores', 'Cores', 'The mean'),
    memory('memory_bytes', 'Memory', 'at the last sample'),
    memory('memory_peak_bytes', 'Peak mem', 'at its highest'),
    ...measuredIn(optional, [{...whole, ...('gc_pause_ns' in whole && {gc_share: 0})}, ...rows]),
    figureColumn('read_bytes', 'Read'),
    figureColumn('write_bytes', 'Written'),
    nameColumn('host', 'Host'),
  ];
}

/** @type {(view: View, overview: Overview) => Element} */
export function workerTable(view, {row, workers, paging}) {
  /** @type {Column<Row>} */
  const names = {
    ...nameColumn('worker', 'Worker'),
    show: ({worker, attempts}) => [
      workerLink(view, worker),
      attempts > 1 && html('small', {class: 'quiet'}, ` ${counted(attempts, 'attempt')}`),
    ],
  };
  const columns = [names, ...usageColumns(row, workers), figureColumn('age_ms', 'Reported')];
  return paging
    ? pagedTable('Workers', columns, workers, {...paging, usual: 'worker'})
    : table('Workers', columns, workers, 'worker');
}

/** @type {(detail: Detail) => Child} */
export function attemptTable({row, attempts}) {
  const started = (/** @type {Row} */ attempt) => moment(attempt.started_ms);
  const starts = {id: 'started', title: 'Started', text: true, value: started, show: started};
  return (
    attempts.length > 0 && table('Attempts', [starts, ...usageColumns(row, attempts)], attempts, 'started')
  );
}

/** @type {(programs: Program[]) => Child} */
export function programTable(programs) {
  const all = programs.reduce((sum, program) => sum + (program.cpu_ns || 0), 0);
  /** @type {Column<Program>} */
  const shares = {
    id: 'share',
    title: 'Share of CPU',
    show: ({cpu_ns}) =>
      cpu_ns === undefined || all === 0
        ? figure(undefined, share, false)
        : [share(cpu_ns / all), meter(cpu_ns / all)],
  };
  const columns = [
    nameColumn('program', 'Program'),
    shares,
    figureColumn('cpu_ns', 'CPU'),
    figureColumn('processes', 'Processes'),
    figureColumn('rss_peak_bytes', 'Peak RSS', 'Of its largest process, with mapped files'),
    figureColumn('io_read_bytes', 'Read'),
    figureColumn('io_write_bytes', 'Written'),
  ];
  return programs.length > 0 && plainTable('Programs', columns, programs);
}

/** @type {(attempts: TimedAttempt[]) => Child} */
export function stepTable(attempts) {
  const steps = attempts.flatMap(({worker, from_ms, steps}) =>
    steps.map(step => ({...step, worker, from_ms})),
  );
  const workers = new Set(attempts.map(attempt => attempt.worker));
  /** @type {Column<{from_ms: number}>} */
  const starts = {id: 'attempt', title: 'Attempt started', text: true, show: step => moment(step.from_ms)};
  const columns = [
    nameColumn('command', 'Step'),
    ...(workers.size > 1 ? [nameColumn('worker', 'Worker')] : []),
    ...(workers.size < attempts.length ? [starts] : []),
    figureColumn('start_ms', 'Start', 'From the start of its attempt'),
    figureColumn('elapsed_ms', 'Elapsed'),
    figureColumn('cpu_ns', 'CPU'),
    figureColumn('footprint_peak_bytes', 'Peak mem', 'The footprint at its highest'),
    figureColumn('io_read_bytes', 'Read'),
    figureColumn('io_write_bytes', 'Written'),
    ...(steps.some(step => step.outcome) ? [nameColumn('outcome', 'State')] : []),
  ];
  return steps.length > 0 && plainTable('Steps', columns, steps);
}

/** @type {(schemes: Marked[]) => Child} */
export function schemeTable(schemes) {
  const figures = [
    figureColumn('fs_read_bytes', 'Read'),
    figureColumn('fs_read_ops', 'Reads'),
    figureColumn('fs_read_ns', 'Read time'),
    figureColumn('fs_write_bytes', 'Written'),
    figureColumn('fs_write_ops', 'Writes'),
    figureColumn('fs_write_ns', 'Write time'),
    figureColumn('fs_metadata_ops', 'Metadata', 'Opens, stats, listings, renames and deletes'),
    figureColumn('fs_metadata_ns', 'Meta time'),
    figureColumn('fs_mapped_bytes', 'Mapped'),
    figureColumn('fs_large_read_ops', 'Large reads'),
  ];
  const columns = [
    nameColumn('scheme', 'Scheme'),
    nameColumn('source', 'Source'),
    ...measuredIn(figures, schemes),
  ];
  return schemes.length > 0 && plainTable('I/O by scheme', columns, schemes);
}

/** @type {(view: View, gpus: Gpu[], several: boolean) => Child} */
export function gpuTable(view, gpus, several) {
  /** @type {Column<Gpu>[]} */
  const columns = [
    {id: 'gpu', title: 'GPU', text: true, show: ({gpu}) => `GPU ${gpu}`},
    {id: 'worker', title: 'Worker', text: true, show: ({worker}) => workerLink(view, worker)},
    {
      ...figureColumn('busy_share', 'Busy', 'As a share of the time that it was held'),
      show: gpu => [rowFigure(gpu, 'busy_share'), gpu.busy_share !== undefined && meter(gpu.busy_share)],
    },
    figureColumn('busy_ns', 'Busy time'),
    figureColumn('held_ns', 'Held'),
    figureColumn('peak_bytes', 'Peak memory'),
    ...measuredIn([figureColumn('requested_bytes', 'Requested')], gpus),
  ];
  const shown = columns.filter(column => several || column.id !== 'worker');
  return gpus.length > 0 && plainTable('GPUs', shown, gpus);
}
