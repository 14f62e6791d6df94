"""The footprint under `watch`, and across its restarts."""

import json
import os

import pytest

from footprints import PEAK, near, reaches
from support import MIB, needs_root, wait_for
from workers import PIPES, heard, load, tell, wait_until_asleep


def step(worker):
    tell(worker)
    assert heard(worker) == "ready"


def test_a_peak_from_before_the_attach_is_left_out_and_old_forks_count_once(spawn, attach, source):
    steps = "touch 150 release touch 60 crowd 3 1 0 say ready hear"
    agent = attach(spawn(*load(steps), **PIPES), *source, "--interval=20ms", "--report-interval=20ms")
    report = reaches(agent, 60)
    assert report["gauges"]["rss_bytes"] > 240 * MIB and report["peaks"][PEAK] == near(60)


@needs_root
def test_the_peak_and_closed_files_on_tmpfs_survive_a_restart(spawn, watch, source):
    # Its user is this test's alone, so no other test's file can be taken for the worker's.
    user = 100_000 + os.getpid()
    steps = ("echo ready; read x; head -c 100M /dev/zero >/dev/shm/a; echo ready; read x; rm /dev/shm/a; "
             "head -c 40M /dev/zero >/dev/shm/b; echo ready; read x")
    mount = 'mount -t tmpfs tmpfs /dev/shm && exec "$@"'
    private = ["unshare", "--mount", "sh", "-c", mount, "-"]
    worker = spawn(*private, "setpriv", f"--reuid={user}", "sh", "-c", steps, **PIPES)
    heard(worker)
    agent = watch(*source, "--pid", worker.pid)
    agent.fresh()
    for mebibytes in 100, 40:
        step(worker)
        reaches(agent, mebibytes)
    (before,) = agent.stop()
    report = reaches(watch(*source, "--pid", worker.pid), 40)
    assert report["attempt"] == before["attempt"] and report["peaks"][PEAK] == before["peaks"][PEAK]
    assert report["peaks"][PEAK] >= 100 * MIB


@pytest.mark.parametrize("older", [False, True], ids=["present", "release 0.1.0"])
def test_a_restart_counts_no_earlier_cancelled_write(tmp_path, spawn, watch, older):
    write = "head -c 4M /dev/zero >gone; rm gone; echo ready; read x;"
    worker = spawn("sh", "-c", write * 3, cwd=tmp_path, **PIPES)

    def kernels_count():
        wait_until_asleep(worker.pid)
        return int(open(f"/proc/{worker.pid}/io").read().split()[-1])

    heard(worker)
    at_attach = kernels_count()
    agent = watch("--no-bpf", "--pid", worker.pid)
    agent.fresh()
    step(worker)
    at_stop = kernels_count()
    agent.fresh()
    agent.stop()
    step(worker)
    at_restart = kernels_count()
    if older:
        path = wait_for(lambda: next(tmp_path.glob("state/**/watch/*.json"), None))
        saved = json.loads(path.read_text())
        del saved["attempts"][0]["level"][9:], saved["checksum"]
        path.write_text(json.dumps(saved))
    counters = watch("--no-bpf", "--pid", worker.pid).fresh()["counters"]
    assert counters["disk_cancelled_write_bytes"] == (at_stop if older else at_restart) - at_attach
