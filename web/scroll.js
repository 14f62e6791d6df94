// Back, Forward and a reload return to where the reader was. The browser cannot do that by itself, because a
// view is empty until its data arrives.
import {storage} from './address.js';

const POSITIONS_KEY = 'proctally-positions',
  POSITIONS_MAX = 100;

/**
 * With the link that was followed, by its target.
 * @typedef {{top: number, link?: [string, number]}} Position
 */

/** @type {Map<string, Position>} By the id that each entry of the browser's history is given. */
const positions = new Map(JSON.parse(storage('sessionStorage').getItem(POSITIONS_KEY) || '[]'));

/** @type {Position | undefined} Where to go once the view is drawn. */
let returnTo;
let entryId = '';

/** @type {(href: string | null) => HTMLElement[]} */
const linksTo = href =>
  [...document.querySelectorAll('a')].filter(anchor => anchor.getAttribute('href') === href);

/** @param {Event} event */
function notePosition(event) {
  // The history has moved on a moment before `hashchange` says so.
  if (returnTo || history.state?.id !== entryId) return;
  const position = {...positions.get(entryId), top: scrollY};
  const anchor = event.type === 'click' && event.target instanceof Element && event.target.closest('a');
  const href = anchor && anchor.getAttribute('href');
  if (anchor && href) position.link = [href, linksTo(href).indexOf(anchor)];
  positions.set(entryId, position);
}

/** Call it when the address has changed to another entry of the history. */
export function enterPosition() {
  entryId = history.state?.id || `${Date.now()}-${Math.random()}`;
  history.replaceState({id: entryId}, '');
  returnTo = positions.get(entryId);
}

/** @param {boolean} whole Call it after each drawing, and say whether all of the view has arrived. */
export function restorePosition(whole) {
  if (!returnTo) return;
  const {top, link} = returnTo;
  if (link) linksTo(link[0])[link[1]]?.focus({preventScroll: true});
  scrollTo(0, top);
  if (whole) returnTo = undefined;
}

export function watchPositions() {
  history.scrollRestoration = 'manual';
  enterPosition();
  addEventListener('scroll', notePosition, {passive: true});
  addEventListener('click', notePosition, true);
  for (const type of ['wheel', 'touchmove', 'keydown']) {
    addEventListener(type, () => (returnTo = undefined), {passive: true});
  }
  addEventListener('pagehide', () =>
    storage('sessionStorage').setItem(POSITIONS_KEY, JSON.stringify([...positions].slice(-POSITIONS_MAX))),
  );
}
