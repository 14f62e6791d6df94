"""Fixtures for the tests of `run` and `watch`."""

import functools
import json
import os
import uuid
from pathlib import Path

import pytest

from support import wait_for
from workers import FAST, Agent, heard, require_tracer, wait_until_asleep


@pytest.fixture(params=[[], ["--no-bpf"]], ids=["tracer", "sampled"])
def source(request):
    """The options that choose each of the sources of totals in turn."""
    if not request.param:
        require_tracer()
    return request.param


@pytest.fixture
def launch(spawn, tmp_path):
    """Starts `proctally run`, sampling and reporting often."""
    return functools.partial(Agent, spawn, tmp_path, "run", *FAST)


@pytest.fixture
def watch(spawn, tmp_path):
    """Starts `proctally watch` likewise. A `config` is written to agent.yaml and given to it."""

    def start(*arguments, config=None, **options):
        if config:
            (tmp_path / "agent.yaml").write_text(json.dumps(config))
            arguments += ("--config", tmp_path / "agent.yaml")
        return Agent(spawn, tmp_path, "watch", *FAST, *arguments, **options)

    return start


@pytest.fixture
def attach(spawn, tmp_path):
    """Watches a worker from the moment that it has said "ready" and gone to sleep."""

    def start(worker, *options):
        if "--no-bpf" not in options:
            require_tracer()
        assert heard(worker) == "ready"
        wait_until_asleep(worker.pid)
        agent = Agent(spawn, tmp_path, "watch", "--pid", worker.pid, *options)
        agent.wait()
        return agent

    return start


@pytest.fixture
def tag():
    """A word that is in the command line of no other test's processes."""
    return uuid.uuid4().hex


@pytest.fixture
def cgroup():
    """A group of this test's own in the v2 hierarchy."""
    mounts = [
        line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line
    ]
    if not mounts or not os.access(mounts[0], os.W_OK):
        pytest.skip("needs a writable cgroup v2 hierarchy")
    group = Path(mounts[0]) / f"proctally-test-{os.getpid()}"
    group.mkdir()
    yield group
    (group / "cgroup.kill").write_text("1")
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    group.rmdir()
