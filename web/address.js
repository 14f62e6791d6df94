// The URL's fragment says what is shown, so a link shows another person the same thing. One name chooses the
// view, and the others adjust it:
//
//   #                           the jobs
//   #runs=etl                   a job's runs
//   #compare=etl&a=mon&b=tue    two of them
//   #job=etl&run=tue            a run, and with `worker` one of its workers
//   #usage=user                 usage, by that label

/** @typedef {[RegExp, string]} Rule What a value must match, and the same in words. */

/** @type {Record<string, Rule>} */
const VALUES = {
  text: [/^[^\0]*$/, 'text'],
  name: [/^[^\0]+$/, 'a name'],
  count: [/^0*[1-9]\d{0,8}$/, 'a whole number above 0'],
  start: [/^\d{1,16}$/, 'a time in milliseconds since 1970'],
  time: [/^-?\d{1,15}(\.\d+)?$/, 'a time in milliseconds since 1970'],
  age: [/^[1-9]\d{0,3}[smhd]$/, 'an age, such as 7d'],
  label: [/^[^=\0]+=[^\0]*$/, 'NAME=VALUE'],
  state: [/^(running|exited|failed|detached|lost)$/, 'running, exited, failed, detached or lost'],
  column: [/^-?\w+$/, 'a column'],
  runColumn: [/^-?(job|run|started|reported|elapsed|cpu_ns|memory_peak_bytes)$/, 'a column'],
  usageColumn: [
    /^-?(name|runs|(requested_|unused_)?(cpu_ns|(gpu_)?memory_byte_seconds)|gpu_(busy|held|idle)_ns)$/,
    'a column',
  ],
};

const TABLE_RULES = {filter: VALUES.text, page: VALUES.count, from: VALUES.time, to: VALUES.time};
const LIST_RULES = {...TABLE_RULES, since: VALUES.age, label: VALUES.label};
const RUN_LIST_RULES = {...LIST_RULES, sort: VALUES.runColumn, state: VALUES.state};
const PAIR_RULES = {a: VALUES.name, b: VALUES.name};

/** @type {Record<ViewKind, Record<string, Rule>>} The names that each view takes. */
const RULES = {
  job: {
    ...TABLE_RULES,
    job: VALUES.text,
    run: VALUES.text,
    part: VALUES.start,
    worker: VALUES.text,
    sort: VALUES.column,
    findings: VALUES.count,
  },
  compare: {...PAIR_RULES, compare: VALUES.text, filter: VALUES.text, keys: VALUES.name},
  runs: {...RUN_LIST_RULES, ...PAIR_RULES, runs: VALUES.text, array: VALUES.name, regressions: VALUES.count},
  usage: {...LIST_RULES, usage: VALUES.text, sort: VALUES.usageColumn},
  jobs: RUN_LIST_RULES,
};

/** A saved report has one run, which its address need not name. */
let onlyRun = false;
export const showOnlyRun = () => (onlyRun = true);

const typedAddress = () => new URLSearchParams(location.hash.slice(1));

/** @returns {ViewKind} */
export function viewKind() {
  const typed = typedAddress();
  const kinds = /** @type {ViewKind[]} */ (Object.keys(RULES));
  return onlyRun ? 'job' : kinds.find(kind => typed.has(kind)) || 'jobs';
}

/** The address without what is wrong in it, and a sentence for each thing that was left out. */
export function readAddress() {
  const rules = new Map(Object.entries(RULES[viewKind()]));
  const sound = new URLSearchParams(),
    faults = [];
  for (const [name, value] of typedAddress()) {
    const rule = rules.get(name);
    if (!rule) faults.push(`“${name}” means nothing in this view.`);
    else if (sound.has(name)) faults.push(`“${name}” is given twice.`);
    else if (!rule[0].test(value)) faults.push(`“${name}” must be ${rule[1]}, not “${value}”.`);
    else sound.set(name, value);
  }
  if (Number(sound.get('from') ?? -Infinity) >= Number(sound.get('to') ?? Infinity)) {
    faults.push('“from” must be before “to”.');
    sound.delete('from');
    sound.delete('to');
  }
  return {sound, faults};
}

export const address = () => readAddress().sound;

/** @type {(changes: Changes, from?: URLSearchParams) => string} */
export function link(changes, from = new URLSearchParams()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) from.delete(name);
    else from.set(name, String(value));
  }
  return `#${from}`;
}

/** The start of the execution that is shown of a run with no id, or undefined for the latest. */
export const chosenPart = () => address().get('part') || undefined;

/** Asks for the page to be drawn again. */
export const redraw = () => dispatchEvent(new Event('redraw'));

/** @param {Changes} changes Adjusts this view, with no step in the browser's history. */
export function adjust(changes) {
  history.replaceState(history.state, '', link(changes, address()));
  redraw();
}

/**
 * The browser's storage. A browser that blocks cookies refuses it, and then nothing is kept.
 * @param {'localStorage' | 'sessionStorage'} kind
 * @returns {Pick<Storage, 'getItem' | 'setItem' | 'removeItem'>}
 */
export function storage(kind) {
  try {
    return window[kind];
  } catch (refusal) {
    return {getItem: () => null, setItem() {}, removeItem() {}};
  }
}
