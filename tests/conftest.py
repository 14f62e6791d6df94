import os
import subprocess
from pathlib import Path

import pytest

from support import SCHEDULER_VARIABLES

INHERITED = ("PROCTALLY_", "OTEL_", "JVM_PID", "JAVA_TOOL_OPTIONS", *SCHEDULER_VARIABLES)


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    """Gives each test its own state directory, and none of the caller's settings."""
    for name in list(os.environ):
        if name.startswith(INHERITED) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def spawn():
    """Popen, for a process that is killed when the test ends."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    yield start
    for process in reversed(started):
        process.kill()
        process.wait()


def pytest_collection_finish(session):
    """Tells `make test TESTS=...` what to build for the chosen tests."""
    if path := os.environ.get("PROCTALLY_TEST_GOALS"):
        goals = {mark.args[0] for item in session.items for mark in item.iter_markers("needs")}
        Path(path).write_text(" ".join(sorted(goals)))


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if reason := mark.kwargs.get("skip"):
            pytest.skip(reason)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
