"""The job on real Spark. `make test-spark` names this file; `make test` does not find it."""

import os
from pathlib import Path

import pytest

from spark.launch import run_job
from support import proctally, wait_for


@pytest.fixture(scope="module")
def group():
    """A cgroup of the job's own, or None. Nothing else sees the children that PySpark's daemon discards."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)]
    if not roots:
        yield None
        return
    folder = roots[0] / f"proctally-test-spark-{os.getpid()}"
    folder.mkdir()
    yield folder
    wait_for(lambda: "populated 0" in (folder / "cgroup.events").read_text(), "the job to end")
    folder.rmdir()


@pytest.fixture(scope="module")
def job(tmp_path_factory, group):
    wrapper = ("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group) if group else ()
    job = run_job(tmp_path_factory.mktemp("spark"), "--probe", "jvm", "--trace-fs", wrapper=wrapper)
    print("\n" + job.log.rpartition("proctally: job ")[2])
    return job


def test_each_hadoop_counter_equals_what_the_job_read_at_its_end(job):
    lines = proctally("dump", job.dump, "--format", "hadoop").stdout
    print("\n" + lines)
    printed = {name: int(value) for name, value in (line.split("=") for line in lines.splitlines())}
    for name in (
        "CPU_MILLISECONDS",
        "PHYSICAL_MEMORY_BYTES",
        "VIRTUAL_MEMORY_BYTES",
        "GC_TIME_MILLIS",
        "COMMITTED_HEAP_BYTES",
    ):
        assert printed.pop(name) > 0
    assert printed == job.inside["hadoop"]
    assert printed["WEBHDFS_BYTES_WRITTEN"] == job.uploaded > 0
    assert min(printed[name] for name in ("FILE_BYTES_READ", "WEBHDFS_BYTES_READ", "WEBHDFS_WRITE_OPS")) > 0


def test_cpu_is_within_two_percent_of_the_cgroup(job, group):
    if not group:
        pytest.skip("needs to make a cgroup in the v2 hierarchy")
    usage = dict(line.split() for line in (group / "cpu.stat").read_text().splitlines())
    counted, truth = job.report["counters"]["cpu_ns"] / 1e9, int(usage["usage_usec"]) / 1e6
    print(f"\nCPU: {counted:.3f} s counted, {truth:.3f} s in the cgroup")
    assert counted == pytest.approx(truth, rel=0.02)


def test_the_kernel_saw_at_least_what_hadoop_wrote(job):
    if "fs" in job.report.get("unavailable", {}):
        pytest.skip(job.report["unavailable"]["fs"])
    written = {
        key.split('"')[1]: value
        for key, value in job.report["counters"].items()
        if key.startswith("fs_write_bytes{") and 'source="kernel"' in key
    }
    assert written.pop("socket") > job.uploaded
    on_files = sum(value for scheme, value in written.items() if scheme not in ("pipe", "device"))
    assert on_files >= job.inside["hadoop"]["FILE_BYTES_WRITTEN"]
