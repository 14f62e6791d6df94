// The parts of a run's or a worker's view that are neither tables nor charts.
import {address, adjust} from './address.js';
import {stateColour} from './chart_values.js';
import {html} from './dom.js';
import {badge, inertText, nameText} from './parts.js';
import {meter, rowFigure, workerLink} from './run_tables.js';
import {dataAge} from './sink.js';
import {ago, bytes, cores, count, duration, fixed, share, span} from './units.js';
import {positiveIn} from './view_path.js';

const FINDINGS_OF_A_KIND = 3,
  FINDINGS_MORE = 200;

/** @type {Record<string, string>} */
const FINDING_TITLES = {
  died: 'Died',
  over_request: 'Over request',
  memory_growth: 'Growing',
  straggler: 'Straggler',
  gc_share: 'GC',
  io_storm: 'Small I/O',
  gpu_idle: 'Idle GPU',
  waiting: 'Waiting',
};

/** @type {Map<string, string>} */
const STATE_MEANINGS = new Map([
  ['running', 'at work'],
  ['cpu_wait', 'waiting for a core'],
  ['gc', 'in GC pauses'],
  ['stopped', 'stopped by a signal'],
  ['throttled', 'held to its CPU limit'],
  ['disk', 'waiting for a disk'],
  ['network', 'waiting for the network'],
  ['pipe', 'waiting on a pipe'],
  ['lock', 'waiting for a file lock'],
  ['sleep', 'asleep'],
  ['other', 'in an unknown wait'],
]);

/** @type {Record<string, string>} The sections that have a card of their own. */
const SECTION_CARDS = {
  Cache: 'Caches',
  Pages: 'Kinds of pages',
  Series: 'Own series',
  'Approx.': 'Approximate',
  Absent: 'Not measured',
};

/** @type {(id: string, title: string, aside: Child, ...body: Child[]) => Child} Nothing without a body. */
export const panel = (id, title, aside, ...body) =>
  body.some(Boolean) &&
  html('section', {id, class: 'card panel'}, html('header', {}, html('h2', {}, title), aside), body);

/** @type {(...text: Child[]) => Element} */
export const remark = (...text) => html('p', {class: 'remark'}, text);

/** @type {(view: View, finding: Finding) => Element} */
function findingLine(view, {kind, cause, worker, text}) {
  const unheard = cause === 'lost';
  const title = unheard ? 'Not heard from' : FINDING_TITLES[kind] || kind.replace(/_/g, ' ');
  return html(
    'li',
    {},
    badge(kind === 'died' && !unheard ? 'failed' : 'lost', title),
    html(
      'p',
      {},
      workerLink(view, worker),
      ' ',
      inertText(text),
      unheard && '. It may have ended well, with its last report still to be delivered.',
    ),
  );
}

/** @type {(view: View, findings: Finding[]) => Child} */
export function findingsPanel(view, findings) {
  const most = positiveIn(address(), 'findings') || FINDINGS_OF_A_KIND;
  const shown = findings.filter((finding, i) => i < most || findings[i - most].kind !== finding.kind);
  const rest = findings.length - shown.length + view.findings_left_out;
  const lines = shown.map(finding => findingLine(view, finding));
  return panel(
    'findings',
    'Findings',
    rest > 0 &&
      html('button', {onclick: () => adjust({findings: most + FINDINGS_MORE})}, `${count(rest)} more`),
    lines.length > 0 && html('ul', {}, lines),
  );
}

/** @type {(subject: Subject, workers: number) => Child} */
export function timePanel({time, time_approximate, row}, workers) {
  const parts = time.map(part =>
    html('span', {class: stateColour(part.state), style: {'flex-grow': part.share}, title: part.state}),
  );
  const entries = time.map(part =>
    html(
      'li',
      {class: stateColour(part.state)},
      html('b', {}, `${time_approximate ? '~' : ''}${fixed(part.share * 100, 0)}%`),
      nameText(part.state),
      html('small', {}, duration(part.ns), ' ', STATE_MEANINGS.get(part.state)),
    ),
  );
  return panel(
    'time',
    'Where the time went',
    row.attempts > 1 &&
      remark(`Summed over ${count(row.attempts)} ${row.attempts > workers ? 'attempts' : 'workers'}`),
    time.length > 0 && [
      html('div', {class: 'shares', 'aria-hidden': 'true'}, parts),
      html(
        'ul',
        {},
        entries.filter((_, i) => time[i].share >= 0.005),
      ),
    ],
  );
}

/** @type {(subject: Subject, several: boolean) => Element} */
export function tiles({row, peak}, several) {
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
  const request = peak && peak.request_bytes ? `, of ${bytes(peak.request_bytes)} requested` : '';
  return html(
    'dl',
    {id: 'tiles'},
    tile('Elapsed', 'elapsed_ms', `reported ${ago(row.age_ms + dataAge())}`),
    tile('CPU time', 'cpu_ns', row.cores !== undefined && `${cores(row.cores)} cores on average`),
    tile('Peak memory', 'memory_peak_bytes', `${row.measure}${several ? ' of the largest worker' : request}`),
    'gpu_share' in row && tile('GPU busy', 'gpu_share', 'of the time that it was held'),
    tile(
      'GC pauses',
      'gc_pause_ns',
      row.gc_share === undefined ? several && 'over all workers' : `${share(row.gc_share)} of the time`,
    ),
    tile('Read', 'read_bytes', rate(row.read_bytes_per_second)),
    tile('Written', 'write_bytes', rate(row.write_bytes_per_second)),
  );
}

/** @type {(view: View, subject: Subject, several: boolean) => Child} */
export function peakSentence(view, {row, peak}, several) {
  if (!peak || row.memory_peak_bytes === undefined) return false;
  const used = peak.request_bytes ? row.memory_peak_bytes / peak.request_bytes : undefined;
  return html(
    'div',
    {id: 'peak', class: used !== undefined && used > 1 && 'over'},
    html(
      'p',
      {},
      several ? ['The largest worker is ', workerLink(view, peak.worker), '. Its '] : 'The ',
      `${row.measure} peaked at `,
      html('b', {}, rowFigure(row, 'memory_peak_bytes')),
      peak.program !== undefined && [
        ` after ${span(peak.at_ms || 0)}, when `,
        nameText(peak.program),
        ' held the most',
      ],
      used === undefined
        ? '. No memory was requested.'
        : `. That is ${fixed(used * 100, 0)}% of the ${bytes(peak.request_bytes || 0)} requested.`,
    ),
    used !== undefined && meter(used),
  );
}

/** @param {Event} event The Clipboard API is missing from a sink that serves plain HTTP. */
function copySettings(event) {
  const button = /** @type {HTMLElement} */ (event.currentTarget);
  const text = button.parentElement && button.parentElement.querySelector('pre'),
    selection = getSelection();
  if (!text || !selection) return;
  selection.selectAllChildren(text);
  if (document.execCommand('copy')) button.textContent = 'Copied';
}

/** @type {(subject: Subject) => Child} */
export function advicePanel({advice}) {
  if (!advice) return false;
  const {spec, headroom, thin, notes, workers} = advice.size;
  /** @type {(title: string, text: string | undefined) => Child} */
  const settings = (title, text) =>
    text &&
    html(
      'div',
      {},
      html('h3', {}, title),
      html('button', {onclick: copySettings, 'aria-label': `Copy the settings for ${title}`}, 'Copy'),
      html('pre', {}, text.trimEnd()),
    );
  const noteLines = notes.map(note => html('li', {}, inertText(note)));
  return panel(
    'advice',
    'What to request next time',
    remark(workers > 1 ? 'For each worker, with' : 'With', ` ${fixed(headroom * 100, 0)}% headroom`),
    thin &&
      html('p', {class: 'doubt'}, 'The data is thin, so this is a first guess. The notes say what to do.'),
    html(
      'div',
      {class: 'settings'},
      settings('proctally', `--request ${spec}`),
      settings('Spark', advice.spark),
      settings('Slurm', advice.slurm),
      settings('Kubernetes', advice.kubernetes),
    ),
    notes.length > 0 && html('ul', {}, noteLines),
  );
}

/** @type {(sections: Section[], title: string) => Element} The rest of what `dump --verbose` prints. */
export function sectionCards(sections, title) {
  /** @type {Map<string, Child[]>} */
  const cards = new Map();
  let subject = '';
  for (const [start, name, text] of sections) {
    subject = start || subject;
    if (subject === 'Files') continue;
    const own = SECTION_CARDS[subject],
      rows = cards.get(own || title) || [];
    const [term, rest] = own && name ? [name, text] : [start, name ? `${name}: ${text}` : text];
    // Figures break only after a comma; a reason is a sentence.
    const reason = subject === 'Absent' || subject === 'Approx.';
    const parts = reason ? inertText(rest) : rest.split(/(?<=,) /).map(part => [nameText(part), ' ']);
    rows.push(html('dt', {}, inertText(term)), html('dd', {}, parts));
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
