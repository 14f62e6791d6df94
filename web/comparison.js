// Two runs of a job side by side, as `proctally diff` compares them; or the summary of one.
import {html, svg} from './dom.js';
import {address, adjust, link} from './address.js';
import {
  RUN_FIGURES,
  choiceChip,
  damageNotice,
  inertName,
  listTitle,
  runBadge,
  runFigure,
  runLabel,
  runLink,
} from './list_parts.js';
import {markNotice, neighbourLinks} from './neighbours.js';
import {figure, inertText, nameText} from './parts.js';
import {noRows, plainTable} from './table.js';
import {bytes, count, duration, fixed, moment} from './units.js';

/** A smaller change gets no colour. `diff` names no cause for one either. */
const NOTABLE_PERCENT = 5,
  NOTABLE_NS = 50e6,
  NOTABLE_BYTES = 2 ** 20;

/** @type {Record<string, string>} */
const COMPARED_FIGURES = {
  elapsed_ns: 'Elapsed',
  cpu_ns: 'CPU',
  footprint_peak_bytes: 'Peak memory',
  io_read_bytes: 'Read',
  io_write_bytes: 'Written',
};

/** @type {Record<string, string>} */
const SPLIT_TITLES = {
  'elapsed_ns step': 'Time by step',
  'elapsed_ns wait': 'Where the time went',
  'cpu_ns program': 'CPU by program',
  'footprint_peak_bytes step': 'Peak memory by step',
};

const formatOfKey = (/** @type {string} */ key) => (key.endsWith('_ns') ? duration : bytes);

/** @type {(change: number, format: (amount: number) => string) => string} */
const withSign = (change, format) => `${change < 0 ? '-' : '+'}${format(Math.abs(change))}`;

/** @type {(key: string, change: number, whole: number) => string | false} */
function toneOf(key, change, whole) {
  const least = key.endsWith('_bytes') ? NOTABLE_BYTES : key.endsWith('_ms') ? NOTABLE_NS / 1e6 : NOTABLE_NS;
  return (
    Math.abs(change) >= Math.max((whole * NOTABLE_PERCENT) / 100, least) && (change > 0 ? 'worse' : 'better')
  );
}

/** @type {(percent: number, approximate?: boolean) => string} */
const growthText = (percent, approximate) =>
  percent === 0 ? 'same' : `${approximate ? '~' : ''}${withSign(percent, amount => `${fixed(amount, 1)}%`)}`;

/**
 * The first are text.
 * @type {(title: string, headings: string[], texts: number, rows: Child[][]) => Element}
 */
function comparedTable(title, headings, texts, rows) {
  /** @type {Column<Child[]>[]} */
  const columns = headings.map((heading, i) => ({
    id: heading,
    title: heading,
    text: i < texts,
    show: cells => cells[i],
  }));
  return plainTable(title, columns, rows);
}

/** @type {(letter: string, run: ListedRun) => Element} */
const sideCard = (letter, run) =>
  html(
    'div',
    {class: 'card side'},
    html('span', {class: `letter side-${letter.toLowerCase()}`}, letter),
    html('div', {}, runLink(run.job, run), !run.unnamed && html('small', {}, moment(run.started_ms))),
    runBadge(run),
  );

/** @type {(a: ListedRun | undefined, b: ListedRun) => Element} */
function comparedTiles(a, b) {
  const tiles = RUN_FIGURES.map(of => {
    const before = a?.[of.key],
      after = b[of.key];
    const percent = before && after !== undefined ? (after / before - 1) * 100 : undefined;
    const approximate = [a, b].some(run => run?.approximate?.includes(of.key));
    return html(
      'div',
      {class: 'card'},
      html('dt', {}, of.title),
      html('dd', {}, a && [html('span', {class: 'quiet'}, runFigure(a, of), ' → ')], runFigure(b, of)),
      percent !== undefined &&
        html(
          'dd',
          {class: toneOf(of.key, Number(after) - Number(before), Number(before))},
          growthText(percent, approximate),
        ),
    );
  });
  return html('dl', {id: 'figures'}, tiles);
}

/** @type {(comparison: Comparison) => Element} */
function causesCard({causes, crash}) {
  // A program that is a step of its own says the same again.
  const listed = causes.filter(
    cause =>
      cause.kind !== 'program' ||
      !causes.some(step => step.kind === 'step' && step.key === cause.key && step.name === cause.name),
  );
  const items = listed.map(({key, kind, name, a, b, change, share}, i) =>
    html(
      'li',
      {},
      html('span', {class: 'quiet'}, listed[i - 1]?.key !== key && COMPARED_FIGURES[key]),
      html(
        'p',
        {},
        html('b', {}, kind === 'wait' ? 'time in ' : `${kind} `, inertName(name)),
        ' ',
        html('b', {class: change > 0 ? 'worse' : 'better'}, withSign(change, formatOfKey(key))),
        ' ',
        html(
          'span',
          {class: 'quiet'},
          [figure(a, formatOfKey(key)), ' → ', figure(b, formatOfKey(key))],
          `, ${fixed(share * 100, 0)}% of the change`,
        ),
      ),
    ),
  );
  // A run that crashed uses less of everything, and the crash is the cause.
  const words = crash
    ? `B did not finish: ${crash}.`
    : items.length === 0 && 'No step, program or wait stands out.';
  return html(
    'section',
    {id: 'causes', class: 'card'},
    html('header', {}, html('h2', {}, 'What changed')),
    words ? html('p', {class: crash ? 'error' : 'quiet'}, inertText(words)) : html('ul', {}, items),
  );
}

/** @type {(split: Split, paired: boolean) => Element} */
function splitCard({key, kind, parts, count: total}, paired) {
  const format = formatOfKey(key),
    title = SPLIT_TITLES[`${key} ${kind}`];
  const highest = Math.max(...parts.flatMap(({a = 0, b = 0}) => [a, b]));
  /** @type {(side: string, y: number, amount?: number) => Element} */
  const bar = (side, y, amount = 0) =>
    svg('rect', {
      class: `side-${side}`,
      y,
      height: 6,
      rx: 2,
      width: `${((amount / highest) * 100).toFixed(1)}%`,
    });
  /** @type {(a?: number, b?: number) => Child} */
  const change = (a, b) => {
    if (a === undefined || b === undefined)
      return html('span', {class: 'quiet'}, a === undefined ? 'only B' : 'only A');
    return a === b ? 'same' : html('span', {class: toneOf(key, b - a, highest)}, withSign(b - a, format));
  };
  const rows = parts.map(({name, a, b}) => [
    nameText(name),
    svg(
      'svg',
      {class: 'pair', 'aria-hidden': 'true'},
      paired ? [bar('a', 0, a), bar('b', 8, b)] : bar('b', 4, b),
    ),
    ...(paired ? [figure(a, format), figure(b, format), change(a, b)] : [figure(b, format)]),
  ]);
  const headings = [kind === 'wait' ? 'State' : kind === 'step' ? 'Step' : 'Program', ''];
  const rest =
    total > parts.length && html('span', {class: 'quiet'}, ` the largest ${parts.length} of ${count(total)}`);
  return html(
    'section',
    {id: `split-${key}-${kind}`, class: 'card'},
    html('header', {}, html('h2', {}, title, rest)),
    comparedTable(title, [...headings, ...(paired ? ['A', 'B', 'Change'] : ['Total'])], 2, rows),
  );
}

/** @type {(keys: ComparedKey[], paired: boolean) => Element} */
function keysCard(keys, paired) {
  const filter = address().get('filter') || '',
    all = !paired || address().has('keys');
  const needle = filter.trim().toLowerCase();
  const differs = (/** @type {ComparedKey} */ {percent = Infinity}) => Math.abs(percent) >= NOTABLE_PERCENT;
  const shown = keys.filter(entry =>
    needle ? entry.key.toLowerCase().includes(needle) : all || differs(entry),
  );
  const absent = () => figure(undefined, String);
  /** @type {(entry: ComparedKey) => string} */
  const change = ({a, b, percent, approximate}) => {
    if (a === undefined || b === undefined) return a === undefined ? 'only B' : 'only A';
    return percent === undefined ? 'from 0' : growthText(percent, approximate);
  };
  const rows = shown.map(entry => [
    inertName(entry.key),
    ...(paired
      ? [entry.a ?? absent(), entry.b ?? absent(), change(entry)]
      : [`${entry.approximate ? '~' : ''}${entry.b}`]),
  ]);
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) =>
    adjust({filter: event.target.value || undefined});
  return html(
    'section',
    {id: 'table', class: 'card keys'},
    html(
      'header',
      {},
      html('h2', {}, 'Series'),
      paired && [
        choiceChip(`Changed by ${NOTABLE_PERCENT}% or more`, !all, {keys: undefined}),
        choiceChip(`All ${count(keys.length)}`, all, {keys: 'all'}),
      ],
      html('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter', value: filter, oninput}),
    ),
    comparedTable('Series', paired ? ['Key', 'A', 'B', 'Change'] : ['Key', 'Total'], 1, rows),
    rows.length === 0 && noRows(filter),
  );
}

/** @type {(comparison: Comparison) => Child} */
export function comparisonView(comparison) {
  const {a, run: b, splits, keys} = comparison;
  const job = b.job;
  const swap = a && html('a', {class: 'button', href: link({a: b.name, b: a.name}, address())}, 'Swap');
  const summary = [inertName(runLabel(b)), ' ', runBadge(b), b.summary_only && ' Only its summary is kept.'];
  return [
    a
      ? listTitle(
          inertName(job),
          'Run B, compared with run A',
          html(
            'nav',
            {id: 'neighbours'},
            swap,
            html('a', {class: 'button', href: link({runs: job})}, 'All runs'),
          ),
        )
      : listTitle(inertName(job), summary, neighbourLinks(job, comparison)),
    damageNotice(),
    a ? html('div', {id: 'sides'}, sideCard('A', a), sideCard('B', b)) : markNotice(b),
    comparedTiles(a, b),
    a && causesCard(comparison),
    html(
      'div',
      {id: 'splits'},
      splits.map(split => splitCard(split, Boolean(a))),
    ),
    keysCard(keys, Boolean(a)),
  ];
}
