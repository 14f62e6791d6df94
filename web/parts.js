// The small pieces that views share.
import {html} from './dom.js';
import {count} from './units.js';

/**
 * A figure: a dash if it was not measured, and marked if it is approximate.
 * @type {(value: number | undefined, format: (value: number) => string, approximate?: boolean) => Child}
 */
export function figure(value, format, approximate = false) {
  if (value === undefined) return html('span', {class: 'absent', title: 'Not measured'}, '–');
  return approximate ? html('span', {title: 'Approximate'}, `~${format(value)}`) : format(value);
}

/** @type {(kind: string, text: string) => Element} */
export const badge = (kind, text) => html('span', {class: `badge ${kind}`}, text);

/** @type {(states: Record<string, number>) => Child} How many workers are in each state. */
export const stateBadges = states =>
  ['running', 'exited', 'failed', 'lost', 'detached'].map(
    state =>
      states[state] > 0 && [
        badge(state, `${count(states[state])} ${state === 'lost' ? 'not heard from' : state}`),
        ' ',
      ],
  );

/** Characters that cannot be seen or that reorder text, and spaces that could be overlooked. */
const UNSEEN = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}]|(?! )\p{Zs}| {2,}|^ | $)/u;

/** @type {(text: string) => Child} With each made visible, so that texts that differ look different. */
export const inertText = text =>
  text.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith(' ')) return html('span', {class: 'blank'}, part);
    return html('span', {class: 'escape'}, `\\u{${(part.codePointAt(0) || 0).toString(16)}}`);
  });

/** @type {(text: string) => Element} A name that may be long, or run from right to left. It is never cut. */
export const nameText = text => html('bdi', {class: 'name'}, inertText(text));

/** @type {(text: string, href: string) => Element} */
export const nameLink = (text, href) => html('a', {href, class: 'name'}, html('bdi', {}, inertText(text)));

/** @type {(title: string, ...body: Child[]) => Element} A card that stands in place of a view. */
export const notice = (title, ...body) =>
  html('section', {id: 'notice', class: 'card'}, html('h1', {}, title), body);
