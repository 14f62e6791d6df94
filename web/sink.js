// Keeps the data of the present view fresh, from the sink that served the page.
import {html} from './dom.js';
import {notice} from './parts.js';
import {address, redraw, storage, viewKind} from './address.js';
import {listPath, neighboursPath} from './list_path.js';
import {viewPath} from './view_path.js';

const REFRESH_MS = 2000,
  PATIENCE_MS = 30e3;
const TOKEN_KEY = 'proctally-token';
const tokenStores = [storage('sessionStorage'), storage('localStorage')];

/** An answer that took long is asked for less often, so a page takes about a tenth of the sink's time. */
const REST_FACTOR = 10;

class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * `data` stays through a failed refresh. It was asked for at `time_ms`, so it is no older than that.
 * `waiting_ms` is when the sink was first asked for an answer that has not come. A run's `neighbours` come
 * after its data, and are null if the sink cannot give them. `status` is HTTP's, or 0 for no answer.
 * @type {{path?: string, kind?: ViewKind, data?: any, time_ms?: number, waiting_ms?: number,
 *   neighbours?: Neighbours | null, problem?: {status: number, message: string}, paused: boolean,
 *   token: string | null}}
 */
export const feed = {paused: false, token: null};

let timer = 0,
  pending = new AbortController();

/** @type {(path: string, signal: AbortSignal) => Promise<Response>} Paths are relative, for proxies. */
const send = (path, signal) =>
  fetch(path, {signal, headers: feed.token ? {Authorization: `Bearer ${feed.token}`} : {}});

/** @type {(sent: Promise<Response>) => Promise<any>} */
async function receive(sent) {
  const response = await sent;
  if (response.ok) return response.json();
  const {error} = await response.json().catch(() => ({error: `HTTP status ${response.status}`}));
  throw new Refusal(response.status, error);
}

const dataPath = () => (viewKind() === 'job' ? viewPath(address()) : listPath(viewKind(), address()));

/** 0 in a saved report, whose ages are as of the time that it was saved. */
export const dataAge = () => (feed.data ? Date.now() - (feed.time_ms || 0) : 0);

/** The time by the sink's clock, which dated the data and may differ from the browser's. */
export const sinkNow = () => feed.data.made_ms + dataAge();

export const isLocked = () => feed.problem !== undefined && [401, 403].includes(feed.problem.status);

/** Returns the controller for the next request. */
function stopAsking(next = new AbortController()) {
  clearTimeout(timer);
  pending.abort();
  pending = next;
  return pending;
}

/** Asks now, and again and again while the page is in sight. */
export async function refresh() {
  feed.path = dataPath();
  const first = window.firstRequest?.path === feed.path ? window.firstRequest : undefined;
  delete window.firstRequest;
  const request = stopAsking(first?.request),
    began = first ? first.began : Date.now(),
    kind = viewKind();
  feed.waiting_ms = feed.waiting_ms ?? began;

  /** @param {Partial<typeof feed>} outcome */
  const show = outcome => {
    if (request !== pending) return;
    Object.assign(feed, outcome);
    redraw();
  };
  timer = setTimeout(() => request.abort(), PATIENCE_MS);
  const outcome = await receive(first ? first.response : send(feed.path, request.signal)).then(
    data => ({data, kind, time_ms: began, problem: undefined}),
    error => ({problem: error instanceof Refusal ? error : new Refusal(0, 'the sink does not answer')}),
  );
  show({...outcome, waiting_ms: undefined});
  if (kind === 'job' && 'data' in outcome) {
    const path = neighboursPath(outcome.data);
    show({neighbours: await receive(send(path, request.signal)).catch(() => feed.neighbours || null)});
  }
  if (request !== pending) return;
  clearTimeout(timer);
  const rest = Math.min(Math.max((Date.now() - began) * REST_FACTOR, REFRESH_MS), PATIENCE_MS);
  if (!isLocked()) timer = setTimeout(() => feed.paused || document.hidden || refresh(), rest);
}

/** @type {(token: string | null, lasting: boolean) => void} */
export function useToken(token, lasting) {
  feed.token = token;
  Object.assign(feed, {data: undefined, waiting_ms: undefined});
  for (const store of tokenStores) store.removeItem(TOKEN_KEY);
  if (token) {
    tokenStores[Number(lasting)].setItem(TOKEN_KEY, token);
    refresh();
  } else {
    stopAsking();
    feed.problem = new Refusal(401, '');
    redraw();
  }
}

/** @type {(facts: SinkFacts) => void} */
export function connect(facts) {
  if (facts.read_token) feed.token = tokenStores[0].getItem(TOKEN_KEY) || tokenStores[1].getItem(TOKEN_KEY);
  if (facts.read_token && !feed.token) useToken(null, false);
  else refresh();
  addEventListener('hashchange', () => {
    if (isLocked()) return;
    if (dataPath() !== feed.path) {
      Object.assign(feed, {data: undefined, neighbours: undefined, problem: undefined});
    }
    refresh();
  });
  // An adjusted view, such as a table's next page, keeps what it shows until the answer comes.
  addEventListener('redraw', () => isLocked() || dataPath() === feed.path || refresh());
  document.addEventListener(
    'visibilitychange',
    () => document.hidden || feed.paused || isLocked() || refresh(),
  );
}

export function tokenForm() {
  /** @param {SubmitEvent} event */
  const onsubmit = event => {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
    useToken(String(form.get('token')).trim(), form.has('lasting'));
  };
  const message = feed.problem && feed.problem.message;
  return notice(
    'This sink needs a token',
    html(
      'form',
      {onsubmit},
      html('label', {for: 'token'}, 'Enter its read token, or its push token if it has no other.'),
      html(
        'div',
        {},
        html('input', {
          id: 'token',
          name: 'token',
          type: 'password',
          autocomplete: 'off',
          autofocus: true,
          required: true,
          pattern: '\\s*[!-~]+\\s*',
          title: 'Printable ASCII, without spaces',
        }),
        html('button', {class: 'primary'}, 'Open'),
      ),
      html('label', {}, html('input', {type: 'checkbox', name: 'lasting'}), ' Remember it on this device'),
      message && html('p', {role: 'alert', class: 'error'}, `Refused: ${message}.`),
    ),
  );
}
