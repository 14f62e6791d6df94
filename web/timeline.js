// Bars for the steps, and for the workers and attempts that they are of, on the time axis of the charts.
import {html} from './dom.js';
import {nameText} from './parts.js';
import {bytes, span} from './units.js';

const LONGEST_STEPS = 6,
  LARGEST_STEPS = 2;

/** Of the longest step's time, or of the largest one's memory. */
const NOTABLE_SHARE = 0.02;

/** @param {Step} step */
const peakOf = step => step.footprint_peak_bytes || 0;

/** @type {(attempt: TimedAttempt) => Step[]} */
function notableSteps({steps, standing}) {
  /** @type {(size: (step: Step) => number, count: number) => Step[]} */
  const top = (size, count) => [...steps].sort((a, b) => size(b) - size(a)).slice(0, count);
  const kept = new Set([...top(step => step.elapsed_ms, LONGEST_STEPS), ...top(peakOf, LARGEST_STEPS)]);
  const [longest] = top(step => step.elapsed_ms, 1),
    [largest] = top(peakOf, 1);
  const matters = (/** @type {Step} */ step) =>
    step.elapsed_ms >= longest.elapsed_ms * NOTABLE_SHARE || peakOf(step) > peakOf(largest) * NOTABLE_SHARE;
  return steps.filter(step => (kept.has(step) && matters(step)) || (step.failed && standing === 'failed'));
}

/** @type {(range: TimeRange, bar: Bar) => Child} The label stands on the side that has more room. */
function lane({times, show}, {name, facts, from, ms, kind}) {
  if (from > times.to || from + ms < times.from) return false;
  const percent = (/** @type {number} */ time) =>
    Math.max(Math.min((100 * (time - times.from)) / (times.to - times.from), 100), 0);
  const left = percent(from),
    right = 100 - percent(from + ms);
  return html(
    'button',
    {
      class: `lane ${kind} ${left > right ? 'late' : 'early'}`,
      style: {'--left': `${left}%`, '--right': `${right}%`},
      title: 'Zoom to this time',
      onclick: () => show(from - ms / 50, ms * 1.04),
    },
    html('span', {class: 'bar'}),
    html('span', {class: 'label'}, nameText(name), ' ', html('small', {}, facts.filter(Boolean).join(' · '))),
  );
}

/** @type {(attempt: TimedAttempt, colour: string) => Bar[]} */
const stepBars = (attempt, colour) =>
  notableSteps(attempt).map(step => ({
    name: step.command,
    facts: [
      span(step.elapsed_ms),
      step.footprint_peak_bytes !== undefined &&
        `${String(step.approximate).includes('footprint') ? '~' : ''}${bytes(step.footprint_peak_bytes)}`,
      (step.failed || step.running) && step.outcome,
    ],
    from: attempt.from_ms + step.start_ms,
    ms: step.elapsed_ms,
    kind: `step ${step.failed && attempt.standing === 'failed' ? 'colour-limit' : colour}`,
  }));

/** @type {(attempts: TimedAttempt[], range: TimeRange) => Child} In the colours of the memory chart. */
export function timeline(attempts, range) {
  const workers = [...new Set(attempts.map(attempt => attempt.worker))];
  const bars = attempts.flatMap(attempt => {
    const colour = `colour-${workers.indexOf(attempt.worker)}`;
    if (attempts.length === 1) return stepBars(attempt, colour);
    const facts = [span(attempt.elapsed_ms), attempt.standing !== 'exited' && attempt.outcome];
    const own = {name: attempt.worker, facts, from: attempt.from_ms, ms: attempt.elapsed_ms, kind: colour};
    return [own, ...(attempt.steps.length > 1 ? stepBars(attempt, `${colour} inner`) : [])];
  });
  return (
    bars.length > 0 &&
    html(
      'div',
      {id: 'timeline', role: 'group', 'aria-label': 'Timeline'},
      bars.map(bar => lane(range, bar)),
    )
  );
}
