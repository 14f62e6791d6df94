"""What the end-to-end tests and the benchmarks share."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("PROCTALLY_TEST_BUILD", "build")
AGENT = BUILD / "proctally"
SINK = BUILD / "proctally-sink"
WORKLOADS = BUILD / "workloads"
PYTHON = "/usr/bin/python3"
MIB = 1 << 20

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def wait_for(condition, what="the condition", timeout=60, pause=0.02):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def proctally(*arguments, status=0, **options):
    """Runs the agent to its end and checks its exit status, unless `status` is None."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    result = subprocess.run([AGENT, *map(str, arguments)], **options)
    assert status is None or result.returncode == status, f"exit {result.returncode}: {result.stderr}"
    return result


def read_reports(path):
    """The reports in a dump file; none if it has not been written yet."""
    try:
        return json.loads(Path(path).read_text())["reports"]
    except FileNotFoundError:
        return []
