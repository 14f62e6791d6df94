"""What the test knows: the workers' own accounts, the acknowledged reports, and the checks that failed.

Every time here is in seconds on the monotonic clock, which no fault steps.
"""

import bisect
import json
import math
import re
import struct
import threading
import time
from collections import defaultdict, namedtuple

IO = ("io_read_bytes", "io_write_bytes", "io_read_ops", "io_write_ops")
OWN = ("app:turns", "app:sizes count", "app:sizes sum")
OF_CHILDREN = ("app:child_turns", "app:child_sizes count", "app:child_sizes sum")
FIGURES = ("cpu_ns", *IO, *OWN, *OF_CHILDREN)

Row = namedtuple("Row", "time pid is_last children figures")
NOTHING = Row(-math.inf, 0, False, 0, dict.fromkeys(FIGURES, 0))


def figures_of(measures):
    """The counters of a report or of a run's totals, with the count and the sum of each summary."""
    figures = dict(measures.get("counters", {}))
    for key, summary in measures.get("summaries", {}).items():
        figures.update({f"{key} count": summary["count"], f"{key} sum": summary["sum"]})
    return figures


class Account:
    """The rows that tests/workloads/steady.c has written so far."""

    LAYOUT = struct.Struct("13q")

    def __init__(self, path):
        data = path.read_bytes()
        self.rows = [NOTHING]
        for fields in self.LAYOUT.iter_unpack(data[:len(data) - len(data) % self.LAYOUT.size]):
            clock_us, pid, is_last, *used, children, turns, size, child_turns, child_size = fields
            values = (*used, turns, turns, size, child_turns, child_turns, child_size)
            self.rows.append(Row(clock_us / 1e6, pid, is_last, children, dict(zip(FIGURES, values))))
        self.times = [row.time for row in self.rows]
        self.last = self.rows[-1]

    def until(self, moment):
        """The worker had used at least this much by then."""
        return self.rows[bisect.bisect_right(self.times, moment) - 1]

    def after(self, moment):
        """The worker had used at most this much by then."""
        return self.rows[min(bisect.bisect_right(self.times, moment), len(self.rows) - 1)]


class Report:
    """What the checks need of a report. `progress` is the time of the worker's latest row, or None."""

    def __init__(self, fields):
        self.received = time.monotonic()
        self.run = fields["job"], fields.get("run_id", "")
        self.worker = re.sub(r"-\d+$", "", fields["worker"])  # a second owner would add a suffix
        self.attempt, self.seq, self.state = fields["attempt"], fields["seq"], fields["state"]
        self.figures = figures_of(fields)
        self.marked = {*fields.get("approximate", ()), *fields.get("unavailable", ())}
        self.progress = fields.get("gauges", {}).get("app:clock_us", 0) / 1e6 or None

    def __str__(self):
        return f"{self.worker}, attempt {self.attempt}, seq {self.seq}"

    def is_marked(self, figure):
        return self.state != "exited" or figure.split()[0] in self.marked or figure not in self.figures


class Periods(list):
    """The [start, end] of each time that something was so. The last one may still be open."""

    def begin(self):
        self.append([time.monotonic(), math.inf])

    def end(self):
        self[-1][1] = min(self[-1][1], time.monotonic())

    def within(self, start, end):
        return [period for period in self if period[0] <= end and start <= period[1]]


class Record:
    def __init__(self, folder):
        self.log = open(folder / "acknowledged.log", "w", buffering=1)
        self.lock = threading.Lock()
        self.acknowledged = defaultdict(list)  # by worker, in the order of arrival
        self.newest = {}  # by attempt
        self.progress = defaultdict(float)  # by job: the furthest that any of its reports has shown
        self.failures = defaultdict(list)  # by check

    def on_verdict(self, reports, verdict):
        if verdict.get("accepted") != len(reports):
            self.fail("rejected", f"of {len(reports)} reports, the sink said {verdict}")
            return
        with self.lock:
            self.log.writelines(f"{time.monotonic():.3f} {json.dumps(report)}\n" for report in reports)
            for report in map(Report, reports):
                self.acknowledged[report.worker].append(report)
                if report.seq > self.newest.setdefault(report.attempt, report).seq:
                    self.newest[report.attempt] = report
                self.progress[report.run[0]] = max(self.progress[report.run[0]], report.progress or 0)

    def newest_reports(self):
        with self.lock:
            return list(self.newest.values())

    def fail(self, check, message):
        """The test goes on, so that one run shows every check that fails."""
        if message not in self.failures[check]:
            self.failures[check].append(message)
