"""Reading a report's programs and steps."""

import collections
from pathlib import Path

import pytest

from support import WORKLOADS
from workers import LOAD

SUMMED = ("cpu_ns", "io_read_bytes", "io_write_bytes")
NO_PERF = WORKLOADS / "no_perf"
EXITS = WORKLOADS / "exits"

needs_perf = pytest.mark.skipif(
    int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2, reason="perf is not allowed"
)


def rows_of(report):
    """The programs by name, once it is checked that they add up to the totals."""
    for name in SUMMED:
        assert sum(row.get(name, 0) for row in report["programs"]) == report["counters"][name], name
    return {row["program"]: row for row in report["programs"]}


def named_share(report):
    """The part of the CPU time that is under real names."""
    rows = rows_of(report)
    unnamed = sum(row["cpu_ns"] for name, row in rows.items() if name[0] == "(" and name != "(others)")
    return 1 - unnamed / report["counters"]["cpu_ns"]


def commands(report):
    return [step["command"] for step in report.get("steps", [])]


def load_called(folder, *names):
    """Links to the workload `load`, each of which is a program of that name."""
    for name in names:
        (folder / name).symlink_to(folder / "load" if (folder / "load").exists() else LOAD)


def read_exits(path):
    """What the workload `exits` saw: for each name, the CPU time of each process."""
    seen = collections.defaultdict(list)
    for line in path.read_text().splitlines():
        cpu_ns, name = line.split(" ", 1)
        seen[name].append(int(cpu_ns))
    return seen
