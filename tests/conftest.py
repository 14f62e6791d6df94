import os
import subprocess

import pytest

INHERITED = ("PROCTALLY_", "SLURM_", "RANK", "CONTAINER_ID", "JVM_PID", "JAVA_TOOL_OPTIONS")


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


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
