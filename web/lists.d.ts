// What the sink's routes give the views above one run. A figure that was not measured is absent.

type ViewKind = 'job' | 'compare' | 'runs' | 'usage' | 'jobs';

type RunFigureKey = 'elapsed_ms' | 'cpu_ns' | 'memory_peak_bytes';

interface RunPoint extends Partial<Record<RunFigureKey, number>> {
  /** Within its job: what follows the "@" of its ref. */
  name: string;
  /** The id of the array that it stands for. */
  array?: string;
  /** It has no run id. */
  unnamed?: boolean;
  started_ms: number;
  state: string;
  approximate?: RunFigureKey[];
  summary_only?: boolean;
  /** How it is unlike the earlier runs, in words; the figures that are; and whether one of them rose. */
  mark?: string;
  changed?: RunFigureKey[];
  worse?: boolean;
}

interface ListedRun extends RunPoint {
  job: string;
  time_ms: number;
  attempts: number;
  workers: number;
  /** The workers that are in the run's state. */
  workers_in_state: number;
  /** In the list of jobs: the elapsed time and the state of the job's last runs, newest first. */
  recent?: [number, string][];
}

interface Regression extends RunPoint {
  changes: {subject: string; growth: string; value: string; median: string; cause?: string}[];
  /** The name of the nearest earlier run that exited well and is not marked. */
  usual?: string;
}

interface ListPage<T> {
  rows: T[];
  page: number;
  matched: number;
  /** Damaged runs are left out. */
  incomplete?: boolean;
}

interface RunList extends ListPage<ListedRun> {
  /** How many rows each state would leave. */
  states: Record<string, number>;
  /** A search, a label or a period chose the runs. */
  narrowed?: boolean;
}

interface JobRuns extends RunList {
  runs: number;
  /** Newest first. */
  trend: RunPoint[];
  regressions: Regression[];
}

interface Neighbours {
  run: ListedRun;
  newer?: ListedRun;
  older?: ListedRun;
  /** The last run before it that exited well. */
  good?: ListedRun;
  /** For a task, its array. The others are then tasks of it too. */
  within_array?: string;
}

interface Split {
  key: string;
  kind: string;
  count: number;
  parts: {name: string; a?: number; b?: number}[];
}

interface ComparedKey {
  key: string;
  a?: string;
  b?: string;
  percent?: number;
  approximate?: boolean;
}

/** `run` is B. */
interface Comparison extends Neighbours {
  a?: ListedRun;
  crash?: string;
  causes: {key: string; kind: string; name: string; a?: number; b?: number; change: number; share: number}[];
  splits: Split[];
  keys: ComparedKey[];
}

type UsageField = `${string}_ns` | `${string}_byte_seconds`;

type Usage = {[field: UsageField]: number | undefined; approximate?: string[]};

type UsageRow = Usage & {name: string; runs: number; trend: number[]};

interface UsageTable extends ListPage<UsageRow> {
  by: string;
  total: Usage;
  partly_requested: boolean;
  period_ms: number;
  wasteful_jobs: UsageRow[];
}

// What the modules pass among themselves.

/** To the address. An undefined value removes the name. */
type Changes = Record<string, string | number | undefined>;

interface RunFigure {
  id: string;
  key: RunFigureKey;
  title: string;
  format: (amount: number) => string;
}

interface UsageResource {
  fields: UsageField[];
  titles: string[];
  format: (amount: number) => string;
  /** It is shown even if nothing of it was measured. */
  always?: boolean;
}

interface TrendModel {
  /** Oldest first. */
  runs: RunPoint[];
  of: RunFigure;
  /** The two times between which the cursor lies. */
  band?: number[];
}

interface Window {
  /** From first_request.js, until sink.js has taken it. */
  firstRequest?: {path: string; request: AbortController; began: number; response: Promise<Response>};
}
