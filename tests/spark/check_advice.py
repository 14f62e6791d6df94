"""Spark starts with what `proctally size` advises for a small job. `make test-spark` names this file."""

import json
import os
import re

import pytest

from spark.launch import ENVIRONMENT
from support import MIB, proctally

SMALL_JOB = """
from pyspark import SparkContext
assert SparkContext().parallelize(range(1000), 2).sum() == 499500
"""


def submit(folder, run_id, *options, status=0):
    (folder / "small.py").write_text(SMALL_JOB)
    path = f"{ENVIRONMENT}/bin:{os.environ['PATH']}"
    variables = {**os.environ, "PATH": path, "SPARK_LOCAL_IP": "127.0.0.1"}
    return proctally("run", "--job", "small", "--run-id", run_id, "--state-dir", folder / "state", "--",
                     "spark-submit", "--master", "local[2]", "--conf", "spark.ui.enabled=false", *options,
                     "small.py", env=variables, cwd=folder, timeout=600, status=status)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    submit(folder, "first")
    return folder


def size(folder, form, run_id="first"):
    return proctally("size", folder / "state", "--job", f"small@{run_id}", "--format", form).stdout


def test_sparks_start_is_not_taken_for_a_leak(folder):
    dump = json.loads(proctally("dump", folder / "state", "--job", "small@first", "--format", "json").stdout)
    # On a busy host, it may truly spend most of its time waiting for a CPU.
    assert [finding["text"] for finding in dump["findings"] if finding["cause"] != "cpu_starved"] == []


def test_spark_refuses_a_heap_of_just_what_the_job_used(folder):
    used_mib = json.loads(size(folder, "json"))["jvm_heap_bytes"]["used"] / MIB
    refusal = submit(folder, "refused", "--driver-memory", f"{used_mib * 1.2:.0f}m", status=1)
    assert "INVALID_DRIVER_MEMORY" in refusal.stdout + refusal.stderr


@pytest.mark.parametrize("collector", ["G1", "Parallel"])
def test_spark_runs_with_the_advised_settings_and_within_the_advised_memory(folder, collector):
    """In local mode Spark checks the executor's memory too. The Parallel collector leaves the least heap."""
    table = size(folder, "table")
    print("\n" + table)
    heap = re.search(r"^Give Spark: (\d+m),", table, re.MULTILINE)[1]
    pasted = size(folder, "spark").replace("\\\n", " ").split()
    choice = f"--driver-java-options=-XX:+Use{collector}GC"
    submit(folder, collector, "--driver-memory", heap, choice, *pasted)
    first, again = (json.loads(size(folder, "json", run))["memory_bytes"] for run in ("first", collector))
    assert again["used"] < first["request"]
