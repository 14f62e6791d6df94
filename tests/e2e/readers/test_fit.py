"""`proctally fit`."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support import AGENT, proctally, wait_for

UNEVEN = "gpu/0:memory=16GiB,gpu/1:memory=4GiB"
EVEN = "gpu/0:memory=16GiB,gpu/1:memory=16GiB"


def fit(need, *options):
    result = proctally("fit", "--need", need, "--format", "json", *options, status=None)
    answer = json.loads(result.stdout)
    assert answer["fits"] == (answer["copies"] > 0) == (result.returncode == 0) and result.returncode < 2
    return answer


@pytest.mark.parametrize("capacity, used, need, copies, limit", [
    (UNEVEN, "", "gpu:memory=8GiB", 2, "gpu:memory"),
    (UNEVEN, "", "gpu:memory=18GiB", 0, "gpu:memory"),
    (UNEVEN, "", "gpu/1:memory=8GiB", 0, "gpu/1:memory"),
    (UNEVEN, "gpu:memory=4GiB", "gpu:memory=16GiB", 0, "gpu:memory"),
    (UNEVEN, "gpu:memory=5GiB", "gpu:memory=1GiB", 11, "gpu:memory"),
    (UNEVEN, "", "gpu/0:memory=6GiB,gpu:memory=4GiB", 2, "gpu/0:memory"),
    (UNEVEN, "", "gpu:cores=1", 0, "gpu:cores"),
    (EVEN, "", "gpu:memory=8GiB", 4, "gpu:memory"),
    ("gpu/0:memory=9,gpu/1:cores=9", "", "gpu:memory=1,gpu:cores=1", 0, "gpu:cores"),
    (EVEN + ",cpu=8,memory=64g", "cpu=500m", "gpu:memory=1g,cpu=2.5,memory=4g", 3, "host:cpu"),
    ("memory=9223372036854775807", "", "memory=1", 2**63 - 1, "host:memory"),
])
def test_copies_and_what_runs_out(capacity, used, need, copies, limit):
    answer = fit(need, "--capacity", capacity, "--used", used)
    assert (answer["copies"], answer["limited_by"]) == (copies, limit)


@pytest.mark.parametrize("options, message", [
    (["--need", "tpu:memory=1"], '--need: unknown device "tpu"'),
    (["--need", "gpu/2:memory=1"], 'unknown instance "gpu/2"'),
    (["--need", "gpu:memory=1,gpu:memory=2"], "gpu:memory appears twice"),
    (["--need", "gpu:memory=1", "--used", "tpu:memory=1"], '--used: unknown device "tpu"'),
    (["--need", "cpu=1", "--capacity", "cpu=1,host:cpu=2"], "--capacity: host:cpu appears twice"),
    (["--need", "t:a=1,t/0:a=1", "--capacity", "t:a=4"], "t:a appears twice"),
    (["--need", "gpu:a=1", "--capacity", "gpu/1:a=1,gpu:b=1"], "gpu:b needs an instance"),
    (["--need", "gpu=1"], "DEVICE[/NUMBER]:KIND"),
    (["--need", "gpu:memory=-1"], "negative"),
    (["--need", "gpu:memory=0"], "nothing"),
    ([], "--need"),
])
def test_a_bad_spec_is_refused_by_name(options, message):
    assert message in proctally("fit", "--capacity", UNEVEN, *options, status=2).stderr


def test_sizes_from_kubernetes_keep_their_meaning_or_are_questioned():
    for size, count in ("262144k", 262144 * 1024), ("123Mi", 123 << 20), ("129e6", 129_000_000):
        assert fit(f"memory={size}", "--used", "")["need"] == {"host:memory": count}
    pasted = "memory=128974848000m"
    for result in (proctally("fit", "--need", pasted, status=2),
                   proctally("run", "--request", pasted, "--", "true", status=125)):
        assert "would be 120 PiB" in result.stderr and result.stderr.endswith("write 128974848\n")


def test_the_table_says_the_verdict_first():
    text = proctally("fit", "--need", "gpu:memory=8GiB", "--capacity", UNEVEN).stdout
    assert text.startswith("Fits: 2 copies; gpu:memory runs out first.") and "gpu/1:memory  4.00 GiB" in text


def test_the_capacity_is_this_hosts_by_default():
    capacity = fit("cpu=1m")["capacity"]
    total_kib = int(Path("/proc/meminfo").read_text().split()[1])
    assert 0 < capacity["host:cpu"] <= 1000 * len(os.sched_getaffinity(0))
    assert 0 < capacity["host:memory"] <= 1024 * total_kib


def test_running_workers_take_their_requests_until_they_end(spawn):
    def copies():
        return fit("gpu:memory=1GiB", "--capacity", UNEVEN)["copies"]

    workers = [
        spawn(AGENT, "run", "--quiet", "--job", "train", "--run-id", run, "--request", request, "--", "cat",
              stdin=-1)
        for run, request in [("old", "gpu:memory=3GiB,cpu=1"), ("new", "gpu/0:memory=2GiB")]
    ]
    wait_for(lambda: copies() == (16 - 3 - 2) + (4 - 3), "both requests")
    strace = ["strace", "-e", "trace=openat"]
    if subprocess.run([*strace, "true"], capture_output=True).returncode == 0:
        trace = subprocess.run([*strace, AGENT, "fit", "--need", "cpu=1m"], capture_output=True).stderr
        assert trace.count(b"/reports/") == 2, "each journal is read once, however many runs are live"
    for worker in workers:
        worker.communicate()
    assert copies() == 20


def test_a_run_within_another_jobs_request_takes_nothing_more(spawn):
    def wrap(job, *options):
        return [AGENT, "run", "--quiet", "--job", job, *options, "--"]

    worker = spawn(*wrap("outer", "--request", "gpu/0:memory=8GiB"), *wrap("middle"),
                   *wrap("inner", "--request", "gpu/0:memory=2GiB"), "cat", stdin=-1)
    wait_for(lambda: proctally("dump").stdout.count("1 running") == 3, "all three")
    assert fit("gpu:memory=1GiB", "--capacity", UNEVEN)["used"]["gpu/0:memory"] == 8 << 30
    worker.communicate()
