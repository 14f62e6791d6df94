// The links from a run to the others of its job, and its mark.
import {html} from './dom.js';
import {link} from './address.js';
import {runHref, runLabel, runMark} from './list_parts.js';

/**
 * Without a run, it is idle.
 * @type {(id: string, text: string, run: RunPoint | undefined, href: (run: RunPoint) => string) => Element}
 */
const stepLink = (id, text, run, href) =>
  html(
    'a',
    {
      id,
      class: 'button',
      href: run && href(run),
      title: run && runLabel(run),
      'aria-disabled': !run && 'true',
    },
    text,
  );

/**
 * The links are idle until they are known.
 * @type {(job: string, around: Neighbours | null | undefined) => Child}
 */
export function neighbourLinks(job, around) {
  const href = (/** @type {RunPoint} */ run) => runHref(job, run);
  return html(
    'nav',
    {id: 'neighbours', 'aria-label': 'Other runs'},
    stepLink('previous', 'Previous', around?.older, href),
    stepLink('next', 'Next', around?.newer, href),
    stepLink('compare', 'Compare', around?.good, run =>
      link({compare: job, a: run.name, b: around?.run.name}),
    ),
    html(
      'a',
      {id: 'all-runs', class: 'button', href: link({runs: job, array: around?.within_array})},
      'All runs',
    ),
  );
}

/** @type {(run: RunPoint | undefined) => Child} */
export const markNotice = run =>
  run?.mark &&
  html('div', {id: 'unlike', class: run.worse ? 'worse' : 'better'}, 'Unlike earlier runs: ', runMark(run));
