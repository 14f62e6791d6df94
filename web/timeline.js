// Bars for the steps, and for the workers and attempts that they are of, on the time axis of the charts.
import {html} from './dom.js';
import {nameText} from './parts.js';
import {bytes, span} from './units.js';

const LONGEST_STEPS = 6,
  LARGEST_STEPS = 2;

/** Of the attempt's time, or of the peak of memory. */
const NOTABLE_SHARE = 0.02;

/** A bar that is narrower than this, in percent, has its label beside it. */
const LABELLED_WIDTH = 22;

/** @param {Step} step */
const peakOf = step => step.footprint_peak_bytes || 0;

/** @type {(attempt: TimedAttempt, peak: number | undefined) => Step[]} Without helpers that came and went. */
export function notableSteps({steps, standing, elapsed_ms}, peak = 0) {
  /** @type {(size: (step: Step) => number, count: number, whole: number) => Step[]} */
  const top = (size, count, whole) =>
    steps
      .filter(step => size(step) > whole * NOTABLE_SHARE)
      .sort((a, b) => size(b) - size(a))
      .slice(0, count);
  const kept = [
    ...top(step => step.elapsed_ms, LONGEST_STEPS, elapsed_ms),
    ...top(peakOf, LARGEST_STEPS, peak),
  ];
  return steps.filter(step => kept.includes(step) || (step.failed && standing === 'failed'));
}

/** @type {(range: TimeRange, bar: Bar, id: string) => Child} By its id it keeps the focus through a zoom. */
function lane({times, show}, {name, facts, from, ms, kind}, id) {
  if (from > times.to || from + ms < times.from) return false;
  const percent = (/** @type {number} */ time) =>
    Math.max(Math.min((100 * (time - times.from)) / (times.to - times.from), 100), 0);
  const left = percent(from),
    right = 100 - percent(from + ms);
  const inside = 100 - left - right >= LABELLED_WIDTH,
    late = inside ? left > 50 : left > right;
  const margin = late
    ? {'margin-right': `${inside ? right : 100 - left}%`}
    : {'margin-left': `${inside ? left : 100 - right}%`};
  return html(
    'button',
    {
      id,
      class: `lane ${kind} ${late ? 'late' : ''}`,
      title: 'Zoom to this time',
      onclick: () => show(from - ms / 50, ms * 1.04),
    },
    html('span', {class: 'bar', style: {left: `${left}%`, right: `${right}%`}}),
    html(
      'span',
      {class: 'label', style: margin},
      nameText(name),
      ' ',
      html('small', {}, facts.filter(Boolean).join(' · ')),
    ),
  );
}

/** @type {(attempt: TimedAttempt, steps: Step[], colour: string) => Bar[]} */
const stepBars = (attempt, steps, colour) =>
  steps.map(step => ({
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

/** @type {(subject: Subject, range: TimeRange) => Child} In the colours of the memory chart. */
export function timeline({timeline: attempts, row}, range) {
  let partial = false;
  const workers = [...new Set(attempts.map(attempt => attempt.worker))];
  const bars = attempts.flatMap(attempt => {
    const colour = `colour-${workers.indexOf(attempt.worker)}`;
    const steps = notableSteps(attempt, row.memory_peak_bytes);
    const crowded = steps.length >= LONGEST_STEPS && steps.length < attempt.steps.length;
    partial = partial || crowded || (steps.length > 0 && attempt.left_out > 0);
    if (attempts.length === 1) return stepBars(attempt, steps, colour);
    const facts = [span(attempt.elapsed_ms), attempt.standing !== 'exited' && attempt.outcome];
    const own = {name: attempt.worker, facts, from: attempt.from_ms, ms: attempt.elapsed_ms, kind: colour};
    return [own, ...(attempt.steps.length > 1 ? stepBars(attempt, steps, `${colour} inner`) : [])];
  });
  return (
    bars.length > 0 &&
    html(
      'div',
      {id: 'timeline', role: 'group', 'aria-label': 'Timeline'},
      partial && html('small', {class: 'quiet'}, 'Only the longest and the largest steps have a bar.'),
      bars.map((bar, index) => lane(range, bar, `lane-${index}`)),
    )
  );
}
