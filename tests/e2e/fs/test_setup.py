"""What --trace-fs needs, and what it says when it lacks that."""

import os
import re
import subprocess

import pytest

from fs_support import BOTH_WAYS, SIZE, ZERO_TO_NULL, traffic_of
from library_support import run
from support import AGENT, ROOT, needs_root, proctally, read_reports
from workers import require_tracer


def trace_with(tmp_path, capabilities, *options):
    """Returns the report and the warnings of a root that has only these capabilities."""
    dump = tmp_path / "dump.json"
    agent = ("setpriv", f"--bounding-set={capabilities}", AGENT, "run", "--trace-fs", "--dump", dump)
    command = [*agent, *options, "--quiet", "--", *ZERO_TO_NULL]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return read_reports(dump)[0], result.stderr


def test_without_the_flag_the_report_says_to_add_it(tmp_path):
    report, result = run(tmp_path, "true")
    assert report["unavailable"]["fs"] == "tracing is off; add --trace-fs"
    assert result.stderr == ""


@needs_root
def test_without_the_privilege_the_worker_runs_with_total_io(tmp_path):
    report, warnings = trace_with(tmp_path, "-bpf,-perfmon,-sys_admin", "--fs-source=kernel")
    assert re.search("grant CAP_BPF and CAP_PERFMON|install clang", report["unavailable"]["fs"])
    assert report["counters"]["io_write_bytes"] == SIZE
    assert traffic_of(report) == {}
    assert warnings.count("not split by filesystem") == 1


@needs_root
def test_the_two_capabilities_are_enough(tmp_path):
    require_tracer()
    assert traffic_of(trace_with(tmp_path, "-all,+bpf,+perfmon")[0]) == {"device": BOTH_WAYS}


def test_a_name_for_what_is_not_a_mount_gets_a_warning(tmp_path):
    require_tracer()
    _, result = run(tmp_path, "true", options=("--trace-fs", f"--scheme={tmp_path}=s3", "--scheme=/=root"))
    assert f"{tmp_path} is not a mount point" in result.stderr


@pytest.mark.parametrize(
    "entry, complaint",
    [
        ("mnt/lake=s3", "must be an absolute path"),
        ("/mnt/../lake=s3", 'without ".."'),
        ("/mnt/lake=", "needs a scheme's name"),
        ("/a" * 17 + "=s3", "16 folders deep"),
    ],
)
def test_a_bad_name_for_a_mount_is_refused(entry, complaint):
    assert complaint in proctally("check", "--scheme", entry, status=2).stderr


@pytest.mark.parametrize("header, column", [("asm/unistd_64.h", 1), ("asm-generic/unistd.h", 2)])
def test_the_call_numbers_are_those_of_the_kernel_headers(header, column):
    if column == 1 and os.uname().machine != "x86_64":
        pytest.skip("the header for x86-64 is not installed here")
    source = f"""#include <{header}>
        #include "kernel/bpf/fs_calls.h"
        #define CHECK(name, column1, column2, role) _Static_assert(__NR_##name == column{column}, #name);
        FS_CALLS(CHECK)"""
    subprocess.run(["cc", "-fsyntax-only", "-I", ROOT, "-xc", "-"], input=source, text=True, check=True)


def test_check_says_that_run_can_split_io_without_the_tracer():
    assert re.search("--trace-fs +available under run, by the", proctally("check", "--no-bpf").stdout)
