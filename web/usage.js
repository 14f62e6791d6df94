// What runs used beside what they requested, as `proctally usage` adds it up.
import {html, svg} from './dom.js';
import {address, adjust, link} from './address.js';
import {
  choiceChip,
  damageNotice,
  frontTabs,
  listTitle,
  miniBars,
  narrowing,
  narrowingChips,
} from './list_parts.js';
import {figure, nameLink} from './parts.js';
import {pagedTable, plainTable} from './table.js';
import {HOUR, bytes, count, duration, fixed, span} from './units.js';

const USAGE_GROUPS = ['job', 'user', 'account', 'queue', 'host'];
const USAGE_PERIODS = {'24h': '24 hours', '7d': '7 days', '30d': '30 days'};

/** @param {number} ns Long times are in hours, as clusters account them. */
function accountedTime(ns) {
  const hours = ns / 1e6 / HOUR;
  return hours >= 100 ? `${count(Math.round(hours))} h` : hours >= 1 ? `${fixed(hours, 1)} h` : duration(ns);
}

const byteHours = (/** @type {number} */ byteSeconds) => `${bytes(byteSeconds / 3600)}·h`;

/** @type {UsageResource[]} Each has the fields and the titles of what was used, requested and left unused. */
const USAGE_RESOURCES = [
  {
    fields: ['cpu_ns', 'requested_cpu_ns', 'unused_cpu_ns'],
    titles: ['CPU used', 'CPU requested', 'CPU unused'],
    format: accountedTime,
    always: true,
  },
  {
    fields: ['memory_byte_seconds', 'requested_memory_byte_seconds', 'unused_memory_byte_seconds'],
    titles: ['Memory used', 'Memory requested', 'Memory unused'],
    format: byteHours,
    always: true,
  },
  {
    fields: ['gpu_busy_ns', 'gpu_held_ns', 'gpu_idle_ns'],
    titles: ['GPU busy', 'GPU held', 'GPU idle'],
    format: accountedTime,
  },
  {
    fields: [
      'gpu_memory_byte_seconds',
      'requested_gpu_memory_byte_seconds',
      'unused_gpu_memory_byte_seconds',
    ],
    titles: ['GPU memory used', 'GPU memory requested', 'GPU memory unused'],
    format: byteHours,
  },
];

/** @type {(usage: Usage, resource: UsageResource, index: number) => Child} */
const usageAmount = (usage, {fields, format}, index) =>
  figure(usage[fields[index]], format, usage.approximate?.includes(fields[index]));

/** @type {(usage: Usage, resource: UsageResource) => number} NaN if nothing was requested. */
const unusedPercent = (usage, {fields}) => (Number(usage[fields[2]]) / Number(usage[fields[1]])) * 100;

/** @type {(usage: Usage, resource: UsageResource) => Child} */
function unusedAmount(usage, resource) {
  const percent = unusedPercent(usage, resource);
  return [
    usageAmount(usage, resource, 2),
    Number.isFinite(percent) && [
      ' ',
      html('span', {class: `percent${percent >= 50 ? ' high' : ''}`}, `${fixed(percent, 0)}%`),
    ],
  ];
}

/** @type {(total: Usage, resource: UsageResource) => Element} */
function usageTile(total, resource) {
  const percent = unusedPercent(total, resource),
    [, requested, unused] = resource.titles.map(title => title.split(' ').pop());
  return html(
    'div',
    {class: 'card'},
    html('dt', {}, resource.titles[0]),
    html('dd', {}, usageAmount(total, resource, 0)),
    Number.isFinite(percent)
      ? html(
          'dd',
          {},
          svg(
            'svg',
            {class: 'meter', 'aria-hidden': 'true'},
            svg('rect', {width: `${100 - percent}%`, height: '100%'}),
          ),
          [usageAmount(total, resource, 1), ` ${requested}, `, usageAmount(total, resource, 2)],
          ` ${unused} (${fixed(percent, 0)}%)`,
        )
      : html('dd', {}, 'No run has a request'),
  );
}

/**
 * A row leads to its job's runs, or to the usage of its jobs.
 * @type {(by: string, name: string) => Element}
 */
const usageRowLink = (by, name) =>
  nameLink(
    name || '(none)',
    link(
      by === 'job' ? {runs: name, ...narrowing()} : {usage: 'job', ...narrowing(), label: `${by}=${name}`},
    ),
  );

/** @type {(by: string, resources: UsageResource[], table: UsageTable) => Column<UsageRow>[]} */
function usageTableColumns(by, resources, {rows, period_ms}) {
  const title = USAGE_GROUPS.includes(by) ? by[0].toUpperCase() + by.slice(1) : by;
  /** @type {Column<UsageRow>} */
  const trend = {
    id: 'trend',
    title: 'CPU trend',
    hint: `Each bar is the runs that started in ${span(period_ms)}`,
    text: true,
    show: row =>
      miniBars(
        row.trend.map(ns => [ns, ns > 0 ? 'used' : 'idle']),
        row.trend.length,
        'CPU time by period',
      ),
  };
  return [
    {id: 'name', title, text: true, value: row => row.name, show: row => usageRowLink(by, row.name)},
    {id: 'runs', title: 'Runs', value: row => row.runs, show: row => count(row.runs)},
    ...resources.flatMap(resource =>
      resource.fields.map((id, index) => ({
        id,
        title: resource.titles[index],
        value: (/** @type {UsageRow} */ row) => row[id],
        show: (/** @type {UsageRow} */ row) =>
          index === 2 ? unusedAmount(row, resource) : usageAmount(row, resource, index),
      })),
    ),
    ...(rows.some(row => row.trend.length >= 3 && row.runs > 1) ? [trend] : []),
  ];
}

/** @type {(by: string) => Element} */
function usageControls(by) {
  const here = address();
  const group = (/** @type {string} */ usage) => ({usage, filter: undefined, page: undefined});
  /** @param {SubmitEvent} event */
  const onsubmit = event => {
    event.preventDefault();
    const label = String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get('by')).trim();
    adjust(group(label || 'job'));
  };
  const value = USAGE_GROUPS.includes(by) ? '' : by;
  const period = (/** @type {string | undefined} */ since) => ({since, from: undefined, to: undefined});
  const unbounded = !['since', 'from', 'to'].some(name => here.has(name));
  return html(
    'div',
    {id: 'chips', class: 'grouped'},
    html(
      'div',
      {role: 'group', 'aria-label': 'Rows'},
      html('span', {}, 'By'),
      USAGE_GROUPS.map(name => choiceChip(name, name === by, group(name))),
      html(
        'form',
        {onsubmit},
        html('input', {name: 'by', value, placeholder: 'a label', 'aria-label': 'By a label'}),
      ),
    ),
    html(
      'div',
      {role: 'group', 'aria-label': 'Period'},
      Object.entries(USAGE_PERIODS).map(([age, words]) =>
        choiceChip(words, here.get('since') === age, period(age)),
      ),
      choiceChip('All', unbounded, period(undefined)),
      narrowingChips(!Object.keys(USAGE_PERIODS).includes(here.get('since') || '')),
    ),
  );
}

/** @type {(table: UsageTable, resources: UsageResource[]) => Element} */
function wastefulCard(table, resources) {
  const title = 'The jobs that leave most unused';
  return html(
    'section',
    {id: 'wasteful', class: 'card'},
    html('header', {}, html('h2', {}, title)),
    plainTable(title, usageTableColumns('job', resources, table), table.wasteful_jobs),
  );
}

/** @type {(table: UsageTable) => Child} */
export function usageView(table) {
  const {by, rows, total, matched, page, wasteful_jobs, partly_requested} = table;
  const resources = USAGE_RESOURCES.filter(({always, fields}) => always || total[fields[0]] !== undefined);
  const requested = resources.some(({fields}) => total[fields[1]] !== undefined);
  const note = requested
    ? partly_requested && 'Some runs have no request. They count as used, but not as requested or unused.'
    : matched > 0 &&
      'No run has a request, so waste is unknown. A scheduler, a cgroup limit or --request gives one.';
  return [
    listTitle('Usage', 'What runs used, beside what they requested', frontTabs('Usage')),
    damageNotice(),
    usageControls(address().get('usage') || 'job'),
    html(
      'dl',
      {id: 'figures'},
      resources.map(resource => usageTile(total, resource)),
    ),
    pagedTable(
      address().has('sort') ? 'Usage' : 'Most unused first',
      usageTableColumns(by, resources, table),
      rows,
      {matched, page, usual: ''},
    ),
    note && html('p', {id: 'note', class: 'aside'}, note),
    by !== 'job' && wasteful_jobs.length > 0 && wastefulCard(table, resources),
  ];
}
