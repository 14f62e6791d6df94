"""Time that a worker spends stopped, or waiting for a CPU."""

import os
import signal
import time
from pathlib import Path

import pytest

from workers import CPU_WAIT, FAST, MS, PIPES, STOPPED, heard, load, tell


def test_time_stopped_is_a_stall(spawn, attach):
    worker = spawn(*load("say ready hear"), **PIPES)
    agent = attach(worker, "--no-bpf", *FAST)
    outer = time.monotonic_ns()
    worker.send_signal(signal.SIGSTOP)
    agent.fresh()
    inner = time.monotonic_ns()
    time.sleep(3)
    inner = time.monotonic_ns() - inner
    worker.send_signal(signal.SIGCONT)
    stopped_ns = agent.fresh()["counters"][STOPPED]
    assert 0.98 * inner <= stopped_ns <= time.monotonic_ns() - outer
    assert agent.fresh()["counters"][STOPPED] == stopped_ns


def test_run_queue_wait_is_the_schedulers_own_figure(spawn, attach, source):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    worker = spawn(*one_cpu, *load("say ready hear burn 200 say done hear"), **PIPES)
    agent = attach(worker, *source, *FAST)

    def waited_ns():
        return int(Path(f"/proc/{worker.pid}/schedstat").read_text().split()[1])

    before_ns = waited_ns()
    rival = spawn(*one_cpu, *load("burn 60000"))
    tell(worker)
    heard(worker)
    rival.kill()
    assert agent.fresh()["counters"][CPU_WAIT] == pytest.approx(waited_ns() - before_ns, rel=0.02)
    assert waited_ns() - before_ns > 50 * MS
