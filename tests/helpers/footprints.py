"""For the tests of the footprint."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support import MIB, wait_for
from workers import heard, state_of, tell

PEAK = "footprint_peak_bytes"


def near(mebibytes):
    return pytest.approx(mebibytes * MIB, rel=0.05, abs=8 * MIB)


def part(report, kind):
    return report["gauges"].get(f'memory_bytes{{kind="{kind}"}}')


def reaches(agent, mebibytes):
    """A report in which the gauge has come to this, and no reading of forks is outstanding."""

    def has_come(report):
        awaited = "forked" in report.get("approximate", {}).get("footprint_bytes", "")
        return report["gauges"].get("footprint_bytes") == near(mebibytes) and not awaited

    agent.fresh()
    return agent.wait(has_come)


def settled(agent, mebibytes):
    """The same, once the command of `run` has said that it is ready."""
    assert heard(agent.process) == "ready"
    return reaches(agent, mebibytes)


def finish(agent):
    agent.process.stdin.close()
    (report,) = agent.finish()
    return report


@contextmanager
def paused(agent):
    """Stops all the processes of an agent that runs from a copy of its own, so that it takes no sample."""
    program = os.readlink(f"/proc/{agent.process.pid}/exe")
    pids = [agent.process.pid]
    for link in Path("/proc").glob("[0-9]*/exe"):
        with suppress(OSError):
            if os.readlink(link) == program and int(link.parent.name) != pids[0]:
                pids.append(int(link.parent.name))
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
            wait_for(lambda: state_of(pid) == "T")
        yield
    finally:
        for pid in reversed(pids):
            os.kill(pid, signal.SIGCONT)


def step_unseen(agent):
    """Lets the command of `run` go from one "ready" to the next between two samples."""
    with paused(agent):
        tell(agent.process)
        assert heard(agent.process) == "ready"
