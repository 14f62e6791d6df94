// What core/format/html and /v1/jobs give the web page. A figure that was not measured is absent.

interface Row {
  worker: string;
  attempts: number;
  host?: string;
  /** running, exited, failed, detached or lost */
  standing: string;
  outcome: string;
  over_request: boolean;
  started_ms: number;
  elapsed_ms: number;
  age_ms: number;
  cpu_ns?: number;
  cores?: number;
  gc_pause_ns?: number;
  gc_share?: number;
  rss_bytes?: number;
  memory_bytes?: number;
  memory_peak_bytes?: number;
  request_bytes?: number;
  heap_used_bytes?: number;
  read_bytes?: number;
  write_bytes?: number;
  read_bytes_per_second?: number;
  write_bytes_per_second?: number;
  /** The names of those figures that are approximate. */
  approximate: string[];
}

interface Finding {
  kind: string;
  worker: string;
  text: string;
}

/** A title, or "" to continue the section before; the line's name, or ""; and its text. */
type Section = [string, string, string];

/** Unix milliseconds, and a value. */
type Point = [number, number];

interface Line {
  label: string;
  stretches: Point[][];
}

interface Chart {
  title: string;
  unit: string;
  lines: Line[];
  /** Each point is the mean since the point before. */
  rate: boolean;
  limit?: number;
  limit_label?: string;
  left_out?: number;
}

interface Overview {
  workers: Row[];
  totals: Row;
  blocks: Section[];
  charts: Chart[];
}

interface Detail {
  row: Row;
  attempts: Row[];
  labels: Record<string, string>;
  blocks: Section[];
  charts?: Chart[];
}

interface View {
  job: string;
  run_id: string;
  made_ms: number;
  findings: Finding[];
  overview?: Overview;
  details: Detail[];
}

interface JobEntry {
  job: string;
  run_id: string;
  workers: Record<string, number>;
  started_ms: number;
  time_ms: number;
  totals: Record<'counters' | 'gauges' | 'peaks', Record<string, number>> & {approximate?: object};
}

interface JobList {
  jobs: JobEntry[];
  next?: string;
}

interface SinkFacts {
  push_token: boolean;
  read_token: boolean;
}

// What the modules pass among themselves.

type Child = Node | string | false | undefined | Child[];

type Times = {from: number; to: number};

/** The time that the reader points at, and where a drag began. */
interface Cursor {
  time?: number;
  dragFrom?: number;
}

interface Column<T> {
  id: string;
  title: string;
  hint?: string;
  /** What it sorts by. */
  value: (item: T) => number | string | undefined;
  show: (item: T) => Child;
  text?: boolean;
}
