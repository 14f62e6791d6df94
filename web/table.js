// Tables. One of a view's may be sorted, filtered and paged, by the address.
import {html} from './dom.js';
import {address, adjust} from './address.js';
import {inertText} from './parts.js';
import {count, once} from './units.js';

export const PAGE_ROWS = 50;
const natural = once(() => new Intl.Collator('en', {numeric: true}));

/**
 * Absent values come last in either direction.
 * @template T
 * @param {T[]} items
 * @param {Column<T>} column
 * @param {number} sign
 */
function sorted(items, column, sign) {
  return items
    .map(item => ({item, value: column.value && column.value(item)}))
    .sort(({value: a}, {value: b}) => {
      if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
      return sign * (column.text ? natural().compare(String(a), String(b)) : Number(a) - Number(b));
    })
    .map(entry => entry.item);
}

/** @type {(column: Column<any>, sort: string | undefined) => Element} Without an order, it has no button. */
function heading(column, sort) {
  const up = column.id,
    down = `-${column.id}`;
  const next = sort === up ? down : sort === down || column.text ? up : down;
  const order = sort === up ? 'ascending' : sort === down && 'descending';
  return html(
    'th',
    {scope: 'col', class: column.text && 'text', 'aria-sort': order, title: column.hint},
    sort !== undefined && column.value
      ? html('button', {onclick: () => adjust({sort: next, page: undefined})}, column.title)
      : column.title,
  );
}

/** @type {(page: number, rows: number) => Element} */
function pager(page, rows) {
  const last = Math.ceil(rows / PAGE_ROWS);
  // A disabled button would lose the keyboard's focus.
  /** @type {(label: string, to: number) => Element} */
  const step = (label, to) => {
    const idle = to < 1 || to > last || to === page;
    return html('button', {'aria-disabled': String(idle), onclick: () => idle || adjust({page: to})}, label);
  };
  const range = `${count((page - 1) * PAGE_ROWS + 1)}–${count(Math.min(page * PAGE_ROWS, rows))}`;
  return html(
    'nav',
    {class: 'pager', 'aria-label': 'Pages'},
    html('span', {}, `${range} of ${count(rows)}`),
    step('First', 1),
    step('Previous', page - 1),
    step('Next', page + 1),
    step('Last', last),
  );
}

/**
 * The rows as they are given. On a phone each cell shows its column's title.
 * @template T
 * @param {string} title
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {string} [sort] The order that they are in, if the reader may change it.
 */
export function plainTable(title, columns, rows, sort) {
  /** @param {T} item */
  const cells = item =>
    columns.map(column =>
      html('td', {class: column.text && 'text', 'data-title': column.title}, column.show(item)),
    );
  const headings = columns.map(column => heading(column, sort)),
    lines = rows.map(item => html('tr', {}, cells(item)));
  return html(
    'div',
    {class: 'scroll'},
    html(
      'table',
      {'aria-label': title},
      html('thead', {}, html('tr', {}, headings)),
      html('tbody', {}, lines),
    ),
  );
}

/** @type {(filter: string) => Element} What stands below a table that is empty. */
export const noRows = filter =>
  html('p', {class: 'aside'}, filter.trim() ? inertText(`Nothing matches “${filter}”.`) : 'None.');

/**
 * One page of rows that are already filtered and sorted as the address says.
 * @template T
 * @param {string} title
 * @param {Column<T>[]} columns Those with a `value` can be sorted by.
 * @param {T[]} rows
 * @param {{matched: number, page: number, usual?: string, pending?: boolean}} paging `usual` is the order
 *   when the address has none.
 */
export function pagedTable(title, columns, rows, {matched, page, usual = '', pending}) {
  const filter = address().get('filter') || '';
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) =>
    adjust({filter: event.target.value || undefined, page: undefined});
  return html(
    'section',
    {id: 'table', class: 'card', 'aria-busy': pending && 'true'},
    html(
      'header',
      {},
      html('h2', {}, title),
      html('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter', value: filter, oninput}),
    ),
    plainTable(title, columns, rows, address().get('sort') || usual),
    rows.length === 0 && noRows(filter),
    matched > PAGE_ROWS && pager(page, matched),
  );
}

/**
 * All the rows, of which it shows the page that the address asks for.
 * @template T
 * @param {string} title
 * @param {Column<T>[]} columns The filter looks in those that are text.
 * @param {T[]} items
 * @param {string} [usual] The order that the items come in, as `sort` names it.
 */
export function table(title, columns, items, usual = '') {
  const here = address(),
    sort = here.get('sort') || usual;
  const needle = (here.get('filter') || '').trim().toLowerCase();
  /** @type {(item: T, column: Column<T>) => boolean} */
  const holds = (item, {text, value}) =>
    String((text && value && value(item)) || '')
      .toLowerCase()
      .includes(needle);
  let rows = items.filter(item => !needle || columns.some(column => holds(item, column)));
  const by = columns.find(column => column.id === sort.replace(/^-/, ''));
  if (by && sort !== usual) rows = sorted(rows, by, sort.startsWith('-') ? -1 : 1);
  const asked = parseInt(here.get('page') || '') || 1;
  const page = Math.max(Math.min(asked, Math.ceil(rows.length / PAGE_ROWS)), 1);
  const shown = rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS);
  return pagedTable(title, columns, shown, {matched: rows.length, page, usual});
}

/** @param {Element} control A link by its target, and a button by its label. */
const purposeOf = control => control.getAttribute('href') ?? control.getAttribute('aria-label');

/** @param {() => void} update Rows are redrawn in place, so the focus has to follow a row that moves. */
export function keepRowFocus(update) {
  const focused = document.activeElement,
    body = focused?.closest('tbody'),
    purpose = focused && purposeOf(focused);
  update();
  if (!focused || !body || (focused.isConnected && purposeOf(focused) === purpose)) return;
  const moved = [...body.querySelectorAll('a, button')].find(control => purposeOf(control) === purpose);
  if (moved instanceof HTMLElement) moved.focus({preventScroll: true});
}
