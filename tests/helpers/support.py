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

# The beginnings of the variables that show a scheduler or a launcher. The tests may themselves run under one,
# which must not name their runs and workers. SLURM_CONF only says where a cluster is.
SCHEDULER_VARIABLES = (
    "SLURM_JOB", "SLURM_PROCID", "SLURM_STEP", "SLURM_ARRAY", "SLURM_MEM", "SLURM_CPUS", "SLURM_TASKS",
    "SLURM_NODEID", "CONTAINER_ID", "PBS_", "LSB_", "SGE_", "JOB_COMPLETION_INDEX", "GITHUB_", "CI_",
    "RANK", "TORCHELASTIC_", "OMPI_COMM_", "PMIX_", "PMI_", "MPI_LOCAL",
)
for inherited in [name for name in os.environ if name.startswith(SCHEDULER_VARIABLES)]:
    del os.environ[inherited]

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
