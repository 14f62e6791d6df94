"""wall_ns for workloads that spend known shares of ten seconds in each state, at the default interval."""

import os
import shutil
import time

import pytest

from phase_peer import FILES, Peer, wall_seconds
from workers import AS_NOBODY, PIPES, Agent, heard, open_folder

LANGUAGES = ["c", "shell", "python", "java"]
SHAPES = {
    "phases": "running 1500 network 3300 sleep 1700 lock 1900 pipe 1600",
    # A round takes one interval, so samples alone would always find the same state.
    "rounds": "running 150 network 450 sleep 400 " * 10,
}
POINTS = 10


@pytest.fixture
def peer():
    with open_folder() as folder, Peer(folder) as peer:
        for file in FILES:
            shutil.copy(file, folder)
        yield peer


def check(peer, report):
    errors = peer.errors(report)
    print(errors)
    assert max(map(abs, errors.values())) <= POINTS, errors
    # These workloads have one thread that works, but for a JVM's start.
    states, cpu_seconds = wall_seconds(report), report["counters"]["cpu_ns"] / 1e9
    assert states["running"] + states["gc"] == pytest.approx(cpu_seconds, abs=0.5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("language", LANGUAGES)
def test_each_share_is_within_ten_points_without_privilege(spawn, peer, language, shape):
    agent = Agent(spawn, peer.folder, "run", "--state-dir", peer.folder / "state", "--",
                  *peer.command(language, SHAPES[shape]), program=peer.folder / "proctally", cwd=peer.folder,
                  wrapper=AS_NOBODY if os.geteuid() == 0 else (), **PIPES)
    peer.answer(agent.process)
    check(peer, *agent.finish())


@pytest.mark.parametrize("language", ["shell", "java"])
def test_so_it_is_under_watch(spawn, peer, tmp_path, language):
    command = peer.command(language, SHAPES["phases"])
    worker = spawn("sh", "-c", 'read -r line && exec "$@"', "-", *command, **PIPES)
    agent = Agent(spawn, tmp_path, "watch", "--pid", worker.pid)
    started_ms = agent.wait()["started_ms"]
    peer.seconds["pipe"] += time.time() - started_ms / 1000
    worker.stdin.write(b"\n")
    peer.answer(worker)
    check(peer, *agent.finish())


def test_waits_that_are_shorter_than_any_look_add_up(spawn, peer, tmp_path):
    """The server's own delays would blur its timing here, so the truth comes from the scheduler."""
    command = peer.command("c", "running 5 network 20 " * 200 + "tell 0")
    agent = Agent(spawn, tmp_path, "run", "--", *command, **PIPES)
    active_seconds = int(heard(agent.process).split()[1]) / 1e9
    [report] = agent.finish()
    peer.seconds["network"] = report["elapsed_ms"] / 1000 - active_seconds
    check(peer, report)


def test_a_disk_wait_is_the_time_in_which_a_writer_neither_ran_nor_queued(spawn, peer, tmp_path):
    agent = Agent(spawn, tmp_path, "run", "--", *peer.command("c", "disk 3000 sleep 2000"), **PIPES)
    peer.answer(agent.process)
    [report] = agent.finish()
    if peer.seconds["disk"] < 0.75:
        pytest.skip("the disk under /var/tmp hardly makes a writer wait")
    check(peer, report)
