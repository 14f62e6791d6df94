// The frame around every view. A saved report holds its data; the sink's page asks for it.
import {html, morph, svg} from './dom.js';
import {address, adjust, link, readAddress, redraw, showOnlyRun, storage, viewKind} from './address.js';
import {comparisonView} from './comparison.js';
import {liveButton, loadingNotice, stalenessNotice, watchFreshness} from './freshness.js';
import {jobRunsView} from './job.js';
import {jobsView} from './jobs.js';
import {runNameOf} from './list_path.js';
import {markNotice, neighbourLinks} from './neighbours.js';
import {inertText, nameLink, notice} from './parts.js';
import {runOrWorkerView} from './run.js';
import {enterPosition, restorePosition, watchPositions} from './scroll.js';
import {connect, feed, isLocked, tokenForm, useToken} from './sink.js';
import {keepRowFocus} from './table.js';
import {moment} from './units.js';
import {usageView} from './usage.js';

/** @type {(id: string) => HTMLElement} */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{view?: View, sink?: SinkFacts}} */
const {view: saved, sink: sinkFacts} = JSON.parse(byId('data').textContent || '');

/** @type {(view: View | undefined) => [string, string][]} The steps to a run, and to its worker. */
function runTrail(view) {
  if (!view) return [];
  const worker = address().get('worker');
  const run = view.run_id || moment(view.started_ms);
  /** @type {[string, string][]} */
  const steps = [[saved ? (view.run_id ? `${view.job}@${run}` : view.job) : run, link(view.pin)]];
  if (worker !== null) steps.push([worker, link({...view.pin, worker})]);
  return steps;
}

/** @returns {[string, string][]} The name and link of each view on the way to this one. */
function trail() {
  if (saved) return runTrail(saved);
  const kind = viewKind(),
    here = address();
  if (kind === 'jobs' || kind === 'usage')
    return [kind === 'jobs' ? ['Jobs', '#'] : ['Usage', link({usage: 'job'})]];
  const view = kind === 'job' ? feed.data : undefined;
  const job = view ? view.job : here.get(kind) || '';
  /** @type {[string, string][]} */
  const steps = [['Jobs', '#'], [job, link({runs: job})], ...runTrail(view)];
  if (here.has('array')) steps.push([`array ${here.get('array')}`, location.hash]);
  if (kind === 'compare') steps.push([here.has('a') ? 'Comparison' : 'Summary', location.hash]);
  return steps;
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme
    ? root.dataset.theme === 'dark'
    : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  if (!saved) storage('localStorage').setItem('proctally-theme', root.dataset.theme);
  redraw();
}

/** @type {(steps: [string, string][]) => Element} */
function topBar(steps) {
  const icon = (/** @type {Element[]} */ ...shapes) =>
    svg('svg', {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, shapes);
  return html(
    'header',
    {id: 'bar'},
    html(
      'a',
      {href: '#', class: 'brand', 'aria-label': 'proctally'},
      icon(svg('path', {d: 'M6 4v16M10 4v16M14 4v16M18 4v16M2 17L22 7'})),
      html('span', {}, 'proctally'),
    ),
    html(
      'nav',
      {'aria-label': 'Breadcrumbs'},
      steps.map(([name, href]) => nameLink(name, href)),
    ),
    saved ? html('span', {class: 'saved'}, `Saved ${moment(saved.made_ms)}`) : !isLocked() && liveButton(),
    Boolean(feed.token) &&
      !isLocked() &&
      html('button', {id: 'forget', onclick: () => useToken(null, false)}, 'Forget token'),
    html(
      'button',
      {id: 'theme', onclick: switchTheme, 'aria-label': 'Switch between light and dark'},
      icon(svg('circle', {cx: 12, cy: 12, r: 9}), svg('path', {d: 'M12 3a9 9 0 0 1 0 18z'})),
    ),
  );
}

/** @type {(problem: {status: number, message: string}) => Element} */
function refusalNotice({status, message}) {
  const job = address().get(viewKind()) || '';
  const hasJob = job && ['job', 'compare'].includes(viewKind()) && !message.includes('there is no job');
  return notice(
    status === 404 ? 'Not found' : status === 400 ? 'This address is not valid' : 'Cannot load this view',
    html('p', {class: 'sentence'}, inertText(message.replace('; /v1/jobs lists the jobs', '')), '.'),
    hasJob && html('a', {href: link({runs: job})}, 'The runs of this job'),
    html('a', {href: '#'}, 'All jobs'),
  );
}

/** @type {(view: View) => Child} */
function liveRunView(view) {
  const around = feed.neighbours?.run.name === runNameOf(view) ? feed.neighbours : undefined;
  return runOrWorkerView(
    view,
    !address().has('worker') && [neighbourLinks(view.job, around), markNotice(around?.run)],
  );
}

/** @type {Record<ViewKind, (data: any, facts: SinkFacts) => Child>} */
const LIVE_VIEWS = {
  jobs: jobsView,
  runs: jobRunsView,
  compare: comparisonView,
  usage: usageView,
  job: liveRunView,
};

/** @type {(facts: SinkFacts) => Child} */
function liveContent(facts) {
  if (isLocked()) return tokenForm();
  // The address changes a moment before `hashchange` says so.
  if (!feed.data || feed.kind !== viewKind())
    return feed.problem ? refusalNotice(feed.problem) : loadingNotice();
  return [stalenessNotice(), LIVE_VIEWS[feed.kind](feed.data, facts)];
}

function addressNotice() {
  const {faults} = readAddress();
  return (
    faults.length > 0 &&
    html(
      'div',
      {id: 'bad-address', class: 'warning', role: 'alert'},
      html('p', {}, 'A part of this address is ignored. ', faults.slice(0, 5).join(' ')),
      html('button', {onclick: () => adjust({})}, 'Remove it'),
    )
  );
}

function draw() {
  const steps = trail();
  const names = steps.map(step => step[0]).filter((name, i) => i > 0 || saved || steps.length === 1);
  document.title = [...names.reverse(), 'proctally'].join(' · ');
  const content = saved ? runOrWorkerView(saved) : sinkFacts && liveContent(sinkFacts);
  const main = html(
    'main',
    {id: 'main', class: `view-${viewKind()}`, tabindex: -1},
    addressNotice(),
    content,
  );
  keepRowFocus(() => morph(byId('page'), html('div', {id: 'page'}, topBar(steps), main)));
  const arrived = feed.data && (viewKind() !== 'job' || feed.neighbours !== undefined);
  restorePosition(Boolean(saved || feed.problem || arrived));
}

if (saved) showOnlyRun();
addEventListener('redraw', draw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
watchPositions();
if (sinkFacts) {
  document.documentElement.dataset.theme = storage('localStorage').getItem('proctally-theme') || '';
  connect(sinkFacts);
  watchFreshness();
}
addEventListener('hashchange', () => {
  enterPosition();
  byId('main').focus({preventScroll: true});
  scrollTo(0, 0);
  draw();
});
addEventListener('keydown', event => {
  const filter = document.querySelector('input[type=search]');
  if (event.key !== '/' || !(filter instanceof HTMLElement) || event.target instanceof HTMLInputElement)
    return;
  event.preventDefault();
  filter.focus();
});
draw();
