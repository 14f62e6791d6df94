"""Holds the reports against the workers' own accounts. docs/testing.md states each check and bound."""

import json
import math
from collections import Counter, defaultdict

from faults.record import FIGURES, NOTHING, OF_CHILDREN, Periods, Report, figures_of
from support import proctally

MS = 1_000_000

# rusage is rounded to microseconds for each of several parts.
ROUNDING_NS = MS // 10

# rusage lacks what a process uses after its parent has reaped it, and the kernel tracer counts that too. That
# is microseconds, unless the kernel charges the handling of an interrupt to that moment.
AFTER_REAPING_NS = MS // 50
INTERRUPTS_NS = 20 * MS

# /proc rounds down both the user and the system time of reaped children, to 10 ms.
TICKS_NS = 20 * MS

# On a busy host, the checkpoint from which `watch` resumes can be this much older than its last report.
CHECKPOINT_LAG_S = 1


def check_stored(system, when):
    """The sink has each attempt's newest acknowledged report, or a later one."""
    record = system.record
    acknowledged = record.newest_reports()
    stored, missing = system.sink.stored({report.run for report in acknowledged}, key="io_write_bytes")
    for run in missing:
        record.fail("deleted", f"the run {'@'.join(run)} is gone")
    for report in acknowledged:
        kept = stored.get(report.attempt)
        if report.run in missing:
            continue
        if not kept or kept.seq < report.seq:
            record.fail("lost", f"{report} was acknowledged, and the sink has {kept}")
        elif kept.figures.get("io_write_bytes", 0) < report.figures.get("io_write_bytes", 0):
            record.fail("fell", f"the sink has less for {kept} than it acknowledged, {when}")


def check_rising(record, reports):
    """`reports` are those of one attempt, in the order of seq."""
    for before, after in zip(reports, reports[1:]):
        for figure, value in before.figures.items():
            if after.figures.get(figure, 0) < value:
                record.fail("fell", f"{after}: {figure} fell from {value} to {after.figures.get(figure)}")


def ceiling(worker, row, figure):
    if figure != "cpu_ns":
        return row.figures[figure]
    cpu_ns = (worker.cpu_max_ns if row.is_last else row.figures[figure]) + ROUNDING_NS
    if worker.watch and worker.watch.traced:
        cpu_ns += INTERRUPTS_NS + row.children * AFTER_REAPING_NS
    return cpu_ns


def check_never_above(record, worker, account, reports):
    """At the arrival of each report, the sum over the attempts is within what the worker had used by then."""
    newest, failed = {}, set()
    for report in reports:
        if report.seq >= newest.setdefault(report.attempt, report).seq:
            newest[report.attempt] = report
        row = account.after(report.received)
        for figure in set(FIGURES) - failed:
            total = sum(each.figures.get(figure, 0) for each in newest.values())
            if total > ceiling(worker, row, figure):
                failed.add(figure)
                record.fail("above", f"{worker.name}: {figure} was {total} over {len(newest)} attempts, "
                            f"when the truth was at most {ceiling(worker, row, figure)}")


def check_one_owner(record, worker, attempts):
    """No two attempts of a worker were sampling it at the same time."""
    spans = sorted((seen[0], seen[-1]) for seen in map(progress_of, attempts) if seen)
    for (_, end), (start, _) in zip(spans, spans[1:]):
        if start < end:
            record.fail("doubled", f"{worker.name} had two attempts at once")


def progress_of(reports):
    return [report.progress for report in reports if report.progress]


class Outcome:
    """What the sink holds of one worker at the end, and what the faults in its lifetime can excuse."""

    def __init__(self, system, worker, account, attempts):
        self.worker, self.account, self.attempts = worker, account, attempts
        self.finals = [reports[-1] for reports in attempts]
        restarts = worker.watch.down if worker.watch else Periods()
        exited = [report.received for report in self.finals[-1:] if report.state == "exited"]
        self.downs = restarts.within(worker.born, min(exited, default=math.inf))
        self.disk_was_full = bool(system.disk.full.within(worker.born, worker.ended))
        # `watch` counts a worker that is older than itself from that moment on.
        first = min((report.received for reports in attempts for report in reports), default=math.inf)
        self.from_birth = not restarts.within(worker.born, first)

    def total(self, figure):
        return sum(report.figures.get(figure, 0) for report in self.finals)

    def is_marked(self, figure):
        return any(report.is_marked(figure) for report in self.finals)

    def may_be_marked(self, figure):
        if not self.worker.watch:
            return bool(self.worker.agent_killed) or self.disk_was_full
        if figure in OF_CHILDREN and self.total(figure) == 0:
            return True
        return bool(self.downs) or not (self.worker.watch.traced or figure.startswith("app:"))

    def floor(self, figure):
        """What the worker used while an attempt was provably sampling it."""
        floor = 0
        for index, reports in enumerate(self.attempts):
            seen = progress_of(reports)
            start = self.account.after(min(seen, default=math.inf))
            # A child removes its shared file as it exits, until `watch` has found the worker and asks for it.
            if index == 0 and self.from_birth and not (self.worker.watch and figure in OF_CHILDREN):
                start = NOTHING
            # A sample reads /proc before the gauge, so only a later one of the live worker has all that row.
            alive = progress_of(report for report in reports if report.state != "exited")
            end = self.account.until(max(alive[:-1], default=0))
            if not reports[-1].is_marked(figure):
                end = self.account.last
            floor += max(end.figures[figure] - start.figures[figure], 0)
        if figure in OF_CHILDREN and self.is_marked(figure):
            for start, end in self.downs:
                floor -= self.account.after(end).figures[figure]
                floor += self.account.until(start - CHECKPOINT_LAG_S).figures[figure]
        if figure == "cpu_ns" and (self.worker.watch or self.is_marked(figure)):
            floor -= TICKS_NS * (len(self.downs) + 1)
        elif figure == "cpu_ns":
            floor -= ROUNDING_NS
        return floor

    def unreported_s(self):
        """For a killed `run`: for how long the worker had got on beyond its last report."""
        reported = max(progress_of(self.finals), default=self.account.rows[1].time)
        return self.account.until(self.worker.agent_killed).time - reported

    def check(self, record):
        """Returns the word under which the summary counts this worker."""
        name = self.worker.name
        if not self.attempts:
            if self.worker.rested or not (self.worker.watch or self.may_be_marked("cpu_ns")):
                record.fail("missing", f"the sink has nothing of {name}")
            return "never reported"
        for figure in FIGURES:
            total, floor, marked = self.total(figure), self.floor(figure), self.is_marked(figure)
            if total < floor:
                record.fail("below" if marked else "unmarked", f"{name}: {figure} is {total} of "
                            f"{self.account.last.figures[figure]}, and must be at least {floor}")
            if marked and not self.may_be_marked(figure):
                states = ", ".join(report.state for report in self.finals)
                record.fail("inexact", f"{name} ({states}) is not exact, though no fault excuses that")
        if not self.from_birth:
            return "older than its watch"
        return "marked" if any(map(self.is_marked, FIGURES)) else "exact"


def check_resumed(system, worker, attempts):
    """A restart begins a new attempt only if the old one was too young to be saved, or the disk was full."""
    downs = worker.watch.down
    unsaved = sum(
        worker.born <= end and start <= worker.ended and bool(system.disk.full.within(previous_start, end))
        for (previous_start, _), (start, end) in zip(downs, downs[1:])
    )
    if len(attempts) > 1 + bool(downs.within(worker.born, worker.ended)) + unsaved:
        system.record.fail("not resumed", f"{worker.name} has {len(attempts)} attempts")


def check_totals(system, stored):
    """The sink's totals count each attempt once."""
    sums = defaultdict(Counter)
    for report in stored:
        sums[report.run].update(report.figures)
    for (job, run_id), expected in sums.items():
        totals = figures_of(system.sink.totals(job, run_id=run_id))
        for figure in FIGURES:
            if totals.get(figure, 0) != expected[figure]:
                system.record.fail("totals", f"{job}@{run_id}: {figure} is {totals.get(figure)}, "
                                   f"and its attempts add up to {expected[figure]}")


def check_delivered(system, stored):
    """The sink has whatever the state directory has, unless a full disk kept that out of the spool."""
    workers = {worker.name: worker for worker in system.workers}
    for job, run_id in {worker.run for worker in system.workers}:
        names = ("--state-dir", system.disk.path, "--job", f"{job}@{run_id}")
        text = proctally("dump", *names, "--format=json", status=None).stdout  # none once the run is pruned
        for report in map(Report, json.loads(text)["reports"] if text else ()):
            kept, worker = stored.get(report.attempt), workers[report.worker]
            if (not kept or kept.seq < report.seq) and not system.disk.full.within(worker.born, worker.ended):
                system.record.fail("undelivered", f"{report} is in the state directory; the sink has {kept}")


def check_end(system):
    """Returns each worker's Outcome, by the word that sums it up."""
    record = system.record
    check_stored(system, "at the end")
    stored = system.sink.stored({report.run for report in record.newest_reports()})[0]
    check_totals(system, stored.values())
    check_delivered(system, stored)
    outcomes = defaultdict(list)
    for worker in system.workers:
        reports = record.acknowledged[worker.name]
        reports += [report for report in stored.values() if report.worker == worker.name]
        by_attempt = defaultdict(dict)
        for report in reports:
            earlier = by_attempt[report.attempt].get(report.seq)
            if earlier and earlier.figures != report.figures:
                record.fail("lost", f"{report} was acknowledged with two different sets of figures")
            report.received = (earlier or report).received
            by_attempt[report.attempt][report.seq] = report
        attempts = [[by_seq[seq] for seq in sorted(by_seq)] for by_seq in by_attempt.values()]
        attempts.sort(key=lambda reports: min(progress_of(reports), default=0))

        account = worker.account()
        for each in attempts:
            check_rising(record, each)
        check_never_above(record, worker, account, sorted(reports, key=lambda report: report.received))
        check_one_owner(record, worker, attempts)
        if worker.watch:
            check_resumed(system, worker, attempts)
        outcome = Outcome(system, worker, account, attempts)
        outcomes[outcome.check(record)].append(outcome)
    return outcomes
