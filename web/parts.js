// The small pieces that views share.
import {html} from './dom.js';
import {count} from './units.js';

/**
 * A figure: a dash if it was not measured, and marked if it is approximate.
 * @type {(value: number | undefined, format: (value: number) => string, approximate?: boolean) => Child}
 */
export function figure(value, format, approximate) {
  if (value === undefined) return html('span', {class: 'absent', title: 'Not measured'}, '–');
  return approximate ? html('span', {title: 'Approximate'}, `~${format(value)}`) : format(value);
}

/** @type {(kind: string, text: string) => Element} */
export const badge = (kind, text) => html('span', {class: `badge ${kind}`}, text);

/** @type {(states: Record<string, number>) => Child} How many workers are in each state. */
export const stateBadges = states =>
  ['running', 'exited', 'failed', 'lost', 'detached'].map(
    state => states[state] > 0 && [badge(state, `${count(states[state])} ${state}`), ' '],
  );

/** @type {(text: string, href: string) => Element} A name that may be long, or run from right to left. */
export const nameLink = (text, href) => html('a', {href, class: 'name', title: text}, html('bdi', {}, text));

/** @type {(title: string, ...body: Child[]) => Element} A card that stands in place of a view. */
export const notice = (title, ...body) =>
  html('section', {id: 'notice', class: 'card'}, html('h1', {}, title), body);
