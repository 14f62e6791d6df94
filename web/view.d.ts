// What core/format/html gives the web page. A figure that was not measured is absent.

/** A row of figures, with the names of those that are approximate: a list, or words in one text. */
interface Marked {
  approximate?: string[] | string;
}

/** An attempt, a worker with its attempts summed, or a run. */
interface Row extends Marked {
  worker: string;
  attempts: number;
  host?: string;
  /** running, exited, failed, detached or lost */
  standing: string;
  outcome: string;
  /** The outcomes of the last few attempts before the latest. */
  earlier?: string[];
  over_request: boolean;
  started_ms: number;
  elapsed_ms: number;
  age_ms: number;
  cpu_ns?: number;
  cores?: number;
  gc_pause_ns?: number;
  gc_share?: number;
  /** What its memory figures are: footprint, PSS or RSS. */
  measure: string;
  memory_bytes?: number;
  memory_peak_bytes?: number;
  heap_used_bytes?: number;
  read_bytes?: number;
  write_bytes?: number;
  read_bytes_per_second?: number;
  write_bytes_per_second?: number;
  gpu_share?: number;
  gpu_peak_bytes?: number;
}

interface Finding {
  kind: string;
  cause: string;
  worker: string;
  text: string;
}

/** A title, or "" to continue the section before; the line's name, or ""; and its text. */
type Section = [string, string, string];

/** Unix milliseconds, and a value. */
type Point = [number, number];

interface Line {
  label: string;
  /** One for each attempt; none is empty. */
  stretches: Point[][];
  /** It is drawn on top of the stacked lines before it. */
  stacked?: boolean;
  /** The page sets this where the line's place would give the wrong colour. */
  colour?: number;
}

interface Chart {
  title: string;
  /** top, memory, io, gpu or more */
  place?: string;
  unit: string;
  lines: Line[];
  /** Each point is the mean since the point before. */
  rate: boolean;
  /** Whose lines they are; absent if each line is a worker. */
  worker?: string;
  /** How those workers were chosen. */
  caption?: string;
  limit?: number;
  limit_label?: string;
  left_out?: number;
}

/** This and a step have the other fields of `dump --by` too. */
interface Program extends Marked {
  program: string;
  cpu_ns?: number;
}

interface Step extends Marked {
  command: string;
  start_ms: number;
  elapsed_ms: number;
  footprint_peak_bytes?: number;
  outcome: string;
  running?: boolean;
  failed: boolean;
}

interface TimedAttempt {
  worker: string;
  from_ms: number;
  elapsed_ms: number;
  standing: string;
  outcome: string;
  steps: Step[];
  left_out: number;
}

interface Gpu extends Marked {
  worker: string;
  gpu: number;
  busy_share?: number;
}

/** `size` is what `size --format json` prints, and the others are its other formats. */
interface Advice {
  size: {spec: string; headroom: number; workers: number; thin: boolean; notes: string[]};
  slurm: string;
  kubernetes: string;
  spark?: string;
}

/** What the views of a run and of a worker both have. */
interface Subject {
  row: Row;
  time: {state: string; ns: number; share: number}[];
  time_approximate: boolean;
  peak?: {worker: string; request_bytes?: number; program?: string; at_ms?: number};
  timeline: TimedAttempt[];
  programs: {rows: Program[]};
  schemes: {rows: Marked[]};
  gpus: Gpu[];
  advice?: Advice;
  blocks: Section[];
  charts?: Chart[];
}

interface Overview extends Subject {
  /** How many workers have each standing. */
  states: Record<string, number>;
  workers: Row[];
  /** Absent from a saved report, whose `workers` are all of them. */
  paging?: {page: number; matched: number};
}

interface Detail extends Subject {
  attempts: Row[];
  labels: Record<string, string>;
}

/** The names that make an address stay with one run. */
type Pin = {job: string; run: string; part?: number};

interface View {
  job: string;
  run_id: string;
  pin: Pin;
  started_ms: number;
  made_ms: number;
  findings: Finding[];
  findings_left_out: number;
  overview?: Overview;
  details: Detail[];
}

interface SinkFacts {
  push_token: boolean;
  read_token: boolean;
}

// What the modules pass among themselves.

type Child = Node | string | false | undefined | Child[];

type Fact = string | false | undefined;

type Times = {from: number; to: number};

/** The time that the reader points at, and where a drag began. */
interface Cursor {
  time?: number;
  dragFrom?: number;
  byKeys?: boolean;
}

interface TimeRange {
  times: Times;
  whole: Times;
  hidesEarlier: boolean;
  zoom: (factor: number) => void;
  show: (start: number, size: number) => void;
  handlers: Record<string, (event: PointerEvent & KeyboardEvent) => void>;
}

interface ChartSet {
  controls: Child;
  /** The charts that stand in a place. */
  at: (place: string) => Child;
}

interface PlotColumn {
  line: Line;
  points: Point[];
}

interface Bar {
  name: string;
  facts: Fact[];
  from: number;
  ms: number;
  kind: string;
}

interface Column<T> {
  id: string;
  title: string;
  hint?: string;
  /** What it sorts by; without it, the column cannot be sorted by. */
  value?: (item: T) => number | string | undefined;
  show: (item: T) => Child;
  text?: boolean;
}

// What the page takes from the browser and from Dygraphs.

interface Window {
  trustedTypes?: {createPolicy(name: string, rules: {createHTML: (text: string) => string}): unknown};
}

declare function defineDygraph(): void;

declare class Dygraph {
  static Plugins: Record<string, unknown>;
  static Granularity: {SECONDLY: number};
  static dateTicker: unknown;
  static dateAxisLabelFormatter(date: Date, ...rest: unknown[]): string;
  constructor(element: Element, rows: unknown[][], options: Record<string, unknown>);
  toDomXCoord(time: number): number;
  toDataXCoord(x: number): number;
  toDomYCoord(value: number): number;
  getArea(): {x: number; w: number};
  resize(): void;
  destroy(): void;
}
