"""The footprint of workers whose memory is known by arithmetic, measured without privilege."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from support import MIB, PYTHON, WORKLOADS, wait_for
from workers import AS_NOBODY, FAST, JAVA, PIPES, Agent, children_of, heard, open_folder, tell

PEAK = "footprint_peak_bytes"
KINDS = ("anonymous", "shared", "swap", "hugetlb")
SELDOM = ["--interval=1h"]

# A /dev/shm of the worker's own hides the files of other tests. The host's totals still have them.
PRIVATE_SHM = ["unshare", "--mount", "--ipc", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "-"]


@pytest.fixture
def folder():
    with open_folder() as path:
        shutil.copy(WORKLOADS / "memory_shapes", path)
        yield path


@pytest.fixture
def unprivileged(spawn, folder):
    """Starts `run` as nobody, with the worker's input and output on pipes."""

    def start(*command, pace=FAST, private=True):
        wrapper = [*(PRIVATE_SHM if private else []), *AS_NOBODY] if os.geteuid() == 0 else []
        options = [*pace, "--state-dir", folder / "state", "--"]
        program = folder / "proctally"
        return Agent(spawn, folder, "run", *options, *command, wrapper=wrapper, program=program, cwd=folder, **PIPES)

    return start


def near(mebibytes):
    return pytest.approx(mebibytes * MIB, rel=0.05, abs=8 * MIB)


def part(report, kind):
    return report["gauges"].get(f'memory_bytes{{kind="{kind}"}}')


def settled(agent, mebibytes):
    """A report of the worker, once it has said that it is ready and the gauge has caught up."""
    assert heard(agent.process) == "ready"
    agent.fresh()
    return agent.wait(lambda report: report["gauges"]["footprint_bytes"] == near(mebibytes))


def finish(agent):
    agent.process.stdin.close()
    (report,) = agent.finish()
    return report


def sleep_past_the_first_samples(agent):
    """With SELDOM, samples grow further apart. This returns early in a gap of over a second."""
    agent.wait(lambda report: report["elapsed_ms"] >= 2000)


@pytest.mark.parametrize(
    "shape, size, footprint, kind",
    [
        ("single", 120, 120, "anonymous"),
        ("readers", 200, 200, "anonymous"),
        ("writers", 60, 300, "anonymous"),
        ("vfork", 310, 310, "anonymous"),
        ("posix", 110, 110, "shared"),
        ("sysv", 130, 130, "shared"),
        ("tmpfs-open", 140, 140, "shared"),
        ("tmpfs-closed", 600, 600, "shared"),
        ("stream", 150, 0, "anonymous"),
    ],
)
def test_the_footprint_and_its_peak_are_those_of_the_shape(unprivileged, shape, size, footprint, kind):
    agent = unprivileged("./memory_shapes", shape, size)
    report = settled(agent, footprint)
    assert part(report, kind) == near(footprint)
    assert sum(part(report, each) for each in KINDS) == report["gauges"]["footprint_bytes"]
    assert report["gauges"]["footprint_bytes"] <= report["peaks"][PEAK]
    assert finish(agent)["peaks"][PEAK] == near(footprint)


def test_a_vfork_child_adds_nothing_to_rss_or_pss(unprivileged):
    agent = unprivileged("./memory_shapes", "vfork", 310, pace=[*FAST, "--pss"])
    assert settled(agent, 310)["gauges"]["processes"] == 2
    agent.wait(lambda report: report["gauges"].get("pss_bytes") == near(310))
    peaks = finish(agent)["peaks"]
    assert [peaks[name] for name in (PEAK, "rss_peak_bytes", "pss_peak_bytes")] == [near(310)] * 3


def test_a_file_that_a_pool_maps_counts_once_and_outside_the_footprint(unprivileged):
    agent = unprivileged("./memory_shapes", "mapped", 300)
    settled(agent, 0)
    report = agent.wait(lambda report: part(report, "file") == near(300))
    assert report["gauges"]["rss_bytes"] == near(4 * 300)
    assert finish(agent)["peaks"][PEAK] == near(0)
