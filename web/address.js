// The URL's fragment says what is shown, so a link shows another person the same thing. Its names job, run,
// part and worker choose the view; sort, filter, page, from, to, more and findings adjust it.

/** @typedef {Record<string, string | number | undefined>} Changes An undefined value removes the name. */

export const address = () => new URLSearchParams(location.hash.slice(1));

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
  history.replaceState(null, '', link(changes, address()));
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
