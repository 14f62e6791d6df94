"""The finding that a worker's time went in small reads, small writes or metadata calls."""

import json
import os

import pytest

from libc_support import ENDS_WITH_AGENT
from support import PYTHON, proctally, wait_for
from written_reports import SECOND, report, write_document

STAT_FOR_EVER = "import os\nwhile True: os.access('a/' * 20 + '../' * 20 + 'missing', os.F_OK)"


def storms(document):
    findings = json.loads(proctally("dump", document, "--format", "json").stdout)["findings"]
    return {each["cause"]: each["text"] for each in findings if each["kind"] == "io_storm"}


@pytest.mark.parametrize(
    "command, cause, words",
    [
        (("dd", "if=sparse", "of=/dev/null", "ibs=1", "obs=1M"), "small_reads", "reads on"),
        ((PYTHON, "-c", STAT_FOR_EVER), "metadata", "metadata calls on"),
    ],
    ids=["reads", "metadata"],
)
def test_a_real_storm_is_found(launch, tmp_path, command, cause, words):
    os.makedirs(tmp_path / ("a/" * 20))
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(1 << 30)
    agent = launch("--trace-fs", "--fs-source=libc", "--", *ENDS_WITH_AGENT, *command, cwd=tmp_path)
    agent.wait()
    found = wait_for(lambda: storms(agent.dump), "the finding", timeout=120, pause=0.2)
    assert list(found) == [cause] and words in found[cause]


def calls(kind, seconds, ops=1_000_000, size=100, scheme="nfs4"):
    labels = f'{{scheme="{scheme}",source="libc"}}'
    counters = {f"fs_{kind}_ops{labels}": ops, f"fs_{kind}_ns{labels}": int(seconds * SECOND)}
    return counters if kind == "metadata" else counters | {f"fs_{kind}_bytes{labels}": ops * size}


@pytest.mark.parametrize(
    "seconds, counters, expected",
    [
        (100, calls("read", 60), {"small_reads": "in 1,000,000 reads on nfs4, of 100 B on"}),
        (100, calls("write", 40) | calls("read", 35), {"small_writes": "spent 40% of its time"}),
        (100, calls("metadata", 50) | calls("read", 45, size=1 << 20), {"metadata": "spent 50% of its time"}),
        (100, calls("read", 6000), {"small_reads": "spent 100% of its time"}),
        (100, calls("read", 20), {}),
        (100, calls("read", 90, size=65536), {}),
        (100, calls("read", 90, ops=50), {}),
        (100, calls("read", 90, scheme="socket"), {}),
        (100, calls("read", 64) | {"cpu_ns": 6400 * SECOND}, {}),
        (100, calls("metadata", 64) | calls("read", 6000, size=1 << 20), {}),
        (0.5, calls("metadata", 0.4), {}),
    ],
    ids="reads longest metadata threads minor large few socket busy-threads waiting-threads brief".split(),
)
def test_only_a_storm_that_took_the_time_is_found(tmp_path, seconds, counters, expected):
    found = storms(write_document(tmp_path / "job.json", report("w", seconds, counters=counters)))
    assert found.keys() == expected.keys()
    assert all(words in found[cause] for cause, words in expected.items())


def test_of_many_workers_with_a_storm_only_the_longest_is_named(tmp_path):
    workers = (report(f"w{n}", counters=calls("read", time)) for n, time in enumerate((40, 1, 70, 50, 45)))
    output = proctally("dump", write_document(tmp_path / "job.json", *workers), "--format", "json").stdout
    (finding,) = json.loads(output)["findings"]
    assert finding["worker"] == "w2" and "the longest of 4 workers" in finding["text"]
