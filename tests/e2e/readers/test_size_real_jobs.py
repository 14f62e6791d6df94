"""What `size` and the findings say of real jobs whose RSS, or whose use of the CPU, would mislead them."""

import json
import os
import subprocess
import tempfile

import pytest

from support import AGENT, MIB, PYTHON, WORKLOADS, proctally, read_reports, wait_for


def read(command):
    return json.loads(proctally(command, "--job", "j", "--format", "json").stdout)


@pytest.fixture
def measure(tmp_path, spawn):
    """Runs a shape of memory_shapes, and holds it until the agent has sampled it a dozen times more."""
    dump = tmp_path / "d.json"

    def intervals():
        summaries = [each.get("summaries", {}) for each in read_reports(dump)]
        return sum(each["cpu_cores"]["count"] for each in summaries if "cpu_cores" in each)

    def run(shape, mib, request):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as on_disk:
            agent = spawn(AGENT, "run", "--job", "j", "--dump", dump, "--request", f"memory={request}MiB",
                          "--interval", "100ms", "--report-interval", "100ms", "--",
                          WORKLOADS / "memory_shapes", shape, mib, cwd=on_disk, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            assert agent.stdout.readline() == "ready\n"
            before = intervals()
            wait_for(lambda: intervals() >= before + 12, "a dozen samples")
            return agent.communicate("\n")[1]
    return run


@pytest.mark.parametrize("shape, mib, footprint_mib, most_mib", [
    ("readers", 200, 200, 280),
    ("mapped", 300, 0, 48),
    ("tmpfs-open", 600, 600, 760),
    ("stream", 300, 0, 16),
])
def test_memory_is_advised_by_the_footprint(measure, shape, mib, footprint_mib, most_mib):
    summary = measure(shape, mib, request=most_mib)
    advice = read("size")
    assert footprint_mib * MIB < advice["request"]["host:memory"] <= most_mib * MIB
    assert advice["memory_bytes"]["used"] / MIB == pytest.approx(footprint_mib, rel=0.05, abs=8)
    assert not advice["thin"]
    assert "peak footprint" in summary and "Finding" not in summary
    assert read("dump")["findings"] == []


def test_a_file_on_tmpfs_counts_against_the_request(measure):
    assert "over the 32.0 MiB requested" in measure("tmpfs-open", 64, request=32)
    [finding] = read("dump")["findings"]
    assert (finding["kind"], finding["cause"]) == ("over_request", "memory")


def test_a_starved_make_is_advised_the_cores_that_it_asked_for(tmp_path, spawn):
    """Two recipes at a time are always ready to run, on one core that two other processes hold too."""
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    (tmp_path / "burn.py").write_text("import time\nwhile time.process_time() < 0.25: pass")
    (tmp_path / "Makefile").write_text(f"all: a b c d\na b c d:\n\t@{PYTHON} -S burn.py\n")
    for _ in range(2):
        spawn(*pinned, "sh", "-c", "while :; do :; done")
    proctally("run", "--job", "j", "--interval", "100ms", "--", *pinned, "env", "-u", "MAKEFLAGS", "make",
              "-j2", cwd=tmp_path)
    [worker] = read("dump")["reports"]
    assert worker["counters"]["cpu_ns"] / worker["elapsed_ms"] / 1e6 < 0.8
    assert 1.4 < read("size")["cores"]["used"] < 2.4
    assert "--cpus-per-task=1\n" not in proctally("size", "--job", "j", "--format", "slurm").stdout
