// The frame around every view. A saved report holds its data; the sink's page asks for it.
import {html, morph, svg} from './dom.js';
import {jobsView} from './jobs.js';
import {nameLink, notice} from './parts.js';
import {address, chosenPart, link, redraw, storage} from './address.js';
import {runOrWorkerView} from './run.js';
import {connect, feed, isLocked, refresh, tokenForm, useToken} from './sink.js';
import {clock, moment} from './units.js';

/** @type {(id: string) => HTMLElement} */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{view?: View, sink?: SinkFacts}} */
const {view: saved, sink: sinkFacts} = JSON.parse(byId('data').textContent || '');

/** @returns {[string, string][]} The name and link of each view on the way to this one. */
function trail() {
  const here = address(),
    view = saved || (here.has('job') && feed.data);
  const job = view ? view.job : here.get('job'),
    run = view ? view.run_id : here.get('run');
  const worker = here.get('worker'),
    target = {job, run: run === null ? undefined : run, part: chosenPart()};
  /** @type {[string, string][]} */
  const steps = saved ? [] : [['Jobs', '#']];
  if (job !== null) steps.push([run ? `${job}@${run}` : job, link(target)]);
  if (job !== null && worker !== null) steps.push([worker, link({...target, worker})]);
  return steps;
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme
    ? root.dataset.theme === 'dark'
    : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  if (!saved) storage('localStorage').setItem('proctally-theme', root.dataset.theme);
}

function liveButton() {
  const onclick = () => {
    feed.paused = !feed.paused;
    if (!feed.paused) refresh();
    redraw();
  };
  const state = feed.paused ? 'Paused' : feed.problem && feed.problem.status !== 404 ? 'Offline' : 'Live';
  return html(
    'button',
    {
      id: 'live',
      class: state.toLowerCase(),
      onclick,
      title: feed.paused ? 'Resume refreshing' : 'Pause refreshing',
    },
    state,
  );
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

/** @type {(facts: SinkFacts) => Child} */
function liveContent(facts) {
  const {data, problem, time_ms = 0} = feed;
  if (isLocked()) return tokenForm();
  if (!data && !problem) return html('p', {id: 'loading', class: 'aside'}, 'Loading…');
  if (!data && problem) {
    return notice(
      problem.status === 404 ? 'Not found' : 'Cannot load this view',
      html('p', {class: 'sentence'}, `${problem.message.replace('; /v1/jobs lists the jobs', '')}.`),
      html('a', {href: '#'}, 'All jobs'),
    );
  }
  return [
    problem &&
      html(
        'p',
        {id: 'problem', role: 'alert', class: 'sentence'},
        `${problem.message}. These figures are from ${clock(time_ms)}; trying again.`,
      ),
    data.jobs ? jobsView(data, facts) : runOrWorkerView(data),
  ];
}

function draw() {
  const steps = trail();
  document.title = [
    ...steps
      .map(step => step[0])
      .reverse()
      .slice(0, 2),
    'proctally',
  ].join(' · ');
  morph(
    byId('page'),
    html(
      'div',
      {id: 'page'},
      topBar(steps),
      html(
        'main',
        {id: 'main', tabindex: -1},
        saved ? runOrWorkerView(saved) : sinkFacts && liveContent(sinkFacts),
      ),
    ),
  );
}

addEventListener('redraw', draw);
if (sinkFacts) {
  document.documentElement.dataset.theme = storage('localStorage').getItem('proctally-theme') || '';
  connect(sinkFacts);
}
addEventListener('hashchange', () => {
  draw();
  byId('main').focus();
  scrollTo(0, 0);
});
addEventListener('keydown', event => {
  const filter = document.querySelector('input[type=search]');
  if (event.key !== '/' || !(filter instanceof HTMLElement) || event.target === filter) return;
  event.preventDefault();
  filter.focus();
});
draw();
