// How old the figures on the page are.
import {html} from './dom.js';
import {redraw} from './address.js';
import {dataAge, feed, isLocked, refresh} from './sink.js';
import {ago, moment} from './units.js';

/** Older figures are not called live, and their age is shown. */
const FRESH_MS = 5000;

/** The sink is said to be silent when an answer has taken this long. */
const SILENT_MS = 3000;

const silence = () => (feed.waiting_ms === undefined ? 0 : Date.now() - feed.waiting_ms);

function feedState() {
  if (feed.paused) return 'Paused';
  if (feed.problem && ![400, 404].includes(feed.problem.status)) return 'Offline';
  if (silence() >= SILENT_MS) return 'Waiting';
  return dataAge() < FRESH_MS ? 'Live' : 'Delayed';
}

export function liveButton() {
  const onclick = () => {
    feed.paused = !feed.paused;
    if (!feed.paused) refresh();
    redraw();
  };
  const state = feedState();
  const title = feed.paused ? 'Resume refreshing' : 'Pause refreshing';
  return [
    feed.data &&
      state !== 'Live' &&
      html('span', {id: 'age', title: `As of ${moment(feed.time_ms || 0)}`}, ago(dataAge())),
    html('button', {id: 'live', class: state.toLowerCase(), onclick, title}, state),
  ];
}

/** What stands above figures that could not be refreshed. Its text stays the same, for screen readers. */
export function stalenessNotice() {
  const silent = silence() >= SILENT_MS && dataAge() >= FRESH_MS;
  const cause = feed.problem ? feed.problem.message : silent && 'the sink has not answered yet';
  const rest = `These figures are from ${moment(feed.time_ms || 0)}${feed.paused ? '' : '; trying again'}.`;
  return cause && html('p', {id: 'problem', role: 'alert', class: 'sentence'}, `${cause}. ${rest}`);
}

export const loadingNotice = () =>
  html('p', {id: 'loading', class: 'aside'}, silence() < SILENT_MS ? 'Loading…' : 'Waiting for the sink…');

/** A sink that hangs causes no event, so the clock has to. */
export function watchFreshness() {
  const tick = () => document.hidden || isLocked() || feedState() === 'Live' || redraw();
  setInterval(tick, 1000);
  document.addEventListener('visibilitychange', tick);
}
