// A table that sorts, filters and pages.
import {html} from './dom.js';
import {address, adjust} from './address.js';
import {count} from './units.js';

const PAGE_ROWS = 50;
const NATURAL = new Intl.Collator('en', {numeric: true});

/**
 * Absent values come last in either direction.
 * @template T
 * @param {T[]} items
 * @param {Column<T>} column
 * @param {number} sign
 */
function sorted(items, column, sign) {
  return items
    .map(item => ({item, value: column.value(item)}))
    .sort(({value: a}, {value: b}) => {
      if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
      return sign * (column.text ? NATURAL.compare(String(a), String(b)) : Number(a) - Number(b));
    })
    .map(entry => entry.item);
}

/** @type {(column: Column<any>, sort: string) => Element} */
function heading(column, sort) {
  const up = column.id,
    down = `-${column.id}`;
  const next = sort === up ? down : sort === down || column.text ? up : down;
  const order = sort === up ? 'ascending' : sort === down && 'descending';
  return html(
    'th',
    {scope: 'col', class: column.text && 'text', 'aria-sort': order},
    html('button', {title: column.hint, onclick: () => adjust({sort: next, page: undefined})}, column.title),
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
 * @template T
 * @param {string} title
 * @param {Column<T>[]} columns The filter looks in those that are text.
 * @param {T[]} items
 * @param {string} [usual] The order that the items come in, as `sort` names it.
 */
export function table(title, columns, items, usual = '') {
  const here = address(),
    filter = here.get('filter') || '',
    sort = here.get('sort') || usual;
  const needle = filter.trim().toLowerCase(),
    texts = columns.filter(column => column.text);
  let rows = items.filter(
    item =>
      !needle ||
      texts.some(column =>
        String(column.value(item) || '')
          .toLowerCase()
          .includes(needle),
      ),
  );
  const by = columns.find(column => column.id === sort.replace(/^-/, ''));
  if (by && sort !== usual) rows = sorted(rows, by, sort.startsWith('-') ? -1 : 1);
  const asked = parseInt(here.get('page') || '') || 1;
  const page = Math.max(Math.min(asked, Math.ceil(rows.length / PAGE_ROWS)), 1);

  const oninput = (/** @type {{target: HTMLInputElement}} */ event) =>
    adjust({filter: event.target.value || undefined, page: undefined});
  return html(
    'section',
    {id: 'table', class: 'card'},
    html(
      'header',
      {},
      html('h2', {}, title),
      html('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter', value: filter, oninput}),
    ),
    html(
      'div',
      {class: 'scroll'},
      html(
        'table',
        {'aria-label': title},
        html(
          'thead',
          {},
          html(
            'tr',
            {},
            columns.map(column => heading(column, sort)),
          ),
        ),
        html(
          'tbody',
          {},
          rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map(item =>
            html(
              'tr',
              {},
              columns.map(column => html('td', {class: column.text && 'text'}, column.show(item))),
            ),
          ),
        ),
      ),
    ),
    rows.length === 0 && html('p', {class: 'aside'}, `Nothing matches “${filter}”.`),
    rows.length > PAGE_ROWS && pager(page, rows.length),
  );
}
