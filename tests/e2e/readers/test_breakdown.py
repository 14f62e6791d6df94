"""`proctally dump --by` and `--verbose`."""

import csv
import io
import json
import re

import pytest

from sink_server import SinkServer
from support import MIB, proctally
from written_reports import SECOND, report, write_document

KINDS = ["worker", "program", "step", "scheme"]
BLAME = "the static program busybox was not seen"


def fs(name, scheme, source):
    return f'fs_{name}{{scheme="{scheme}",source="{source}"}}'


def wall(**seconds):
    return {f'wall_ns{{state="{state}"}}': amount * SECOND for state, amount in seconds.items()}


def program(name, cpu_s, **fields):
    return {"program": name, "cpu_ns": cpu_s * SECOND, **fields}


def step(command, start_s, length_s, **fields):
    return {"command": command, "start_ms": start_s * 1000, "elapsed_ms": length_s * 1000, **fields}


def reports():
    """w1 is killed and run again. w2 still runs, and encloses `inner`."""
    outer = report(
        "w2", 24, state="running", approximate={fs("read_bytes", "unknown", "libc"): BLAME},
        counters={"cpu_ns": 9 * SECOND, fs("read_bytes", "nfs4", "libc"): 3 * MIB,
                  fs("read_ns", "nfs4", "libc"): 2 * SECOND, fs("metadata_ops", "nfs4", "libc"): 1200,
                  fs("metadata_ns", "nfs4", "libc"): SECOND, fs("mapped_bytes", "nfs4", "libc"): 7 * MIB,
                  fs("read_bytes", "unknown", "libc"): MIB},
        programs=[program("cc1", 9, processes=2, rss_peak_bytes=5 * MIB, running=1, rss_bytes=MIB)],
        steps=[step("make", 12, 12, running=True)])
    return [
        report("w1", 6, exit={"signal": 9}, counters={"cpu_ns": SECOND, **wall(running=1, lock=5)},
               programs=[program("cc1", 1, processes=1, rss_peak_bytes=9 * MIB)]),
        report("w1", 24, host="north", peaks={"footprint_peak_bytes": 8 * MIB},
               approximate={"footprint_peak_bytes": "a spike was estimated"}, unavailable={"jvm": "no file"},
               counters={"cpu_ns": 4 * SECOND, **wall(running=5, network=19),
                         fs("read_bytes", "hdfs", "hadoop"): 6 * MIB,
                         fs("read_bytes", "nfs4", "kernel"): 6 * MIB},
               programs=[program("sort", 3, processes=1), program("(others)", 1)],
               steps=[step("curl", 0, 18, exit={"code": 7}), step("sort", 18, 6, cpu_ns=3 * SECOND)]),
        outer,
        report("inner", 3, within=outer["attempt"], counters={"cpu_ns": 2 * SECOND},
               programs=[program("cc1", 2)]),
    ]


@pytest.fixture
def job(tmp_path):
    return write_document(tmp_path / "job.json", *reports())


def rows(source, by, *options):
    return json.loads(proctally("dump", source, "--by", by, "--format", "json", *options).stdout)["rows"]


def table(source, by):
    return [re.split(r"  +", line) for line in proctally("dump", source, "--by", by).stdout.splitlines()]


def test_a_worker_sums_its_attempts_and_an_enclosed_one_says_so(job):
    inner, w1, w2 = rows(job, "worker")
    waits = w1.pop("wall_ns")
    assert w1 == {"worker": "w1", "host": "north", "state": "exited", "exit": {"code": 0}, "attempts": 2,
                  "elapsed_ms": 30_000, "cpu_ns": 5 * SECOND, "footprint_peak_bytes": 8 * MIB,
                  "approximate": "footprint_peak_bytes"}
    assert {state: ns // SECOND for state, ns in waits.items() if ns} == {
        "running": 6, "network": 19, "lock": 5}
    assert inner["enclosed"] and "enclosed" not in w2 and "wall_ns" not in w2
    assert table(job, "worker")[2][-2:] == ["sort", "20% running, 63% network, 17% lock"]


def test_programs_are_summed_over_the_run_and_add_up_to_its_total(job):
    found = rows(job, "program")
    assert found == [program("cc1", 10, processes=3, rss_peak_bytes=9 * MIB, running=1, rss_bytes=MIB),
                     program("sort", 3, processes=1), program("(others)", 1)]
    totals = json.loads(proctally("dump", job, "--format", "json").stdout)["totals"]
    assert sum(row["cpu_ns"] for row in found) == totals["counters"]["cpu_ns"]
    assert table(job, "program")[1] == ["cc1", "3", "10.0 s", "71.4%", "9.00 MiB", "-", "-"]
    assert [row["program"] for row in rows(job, "program", "--worker", "w2")] == ["cc1"]


def test_steps_have_their_worker_their_end_and_a_timeline(job):
    found = rows(job, "step")
    assert [(row["worker"], row["command"], row.get("exit"), row.get("running")) for row in found] == [
        ("w1", "curl", {"code": 7}, None), ("w1", "sort", None, None), ("w2", "make", None, True)]
    assert [line[-2:] for line in table(job, "step")[1:]] == [
        ["#" * 18 + "." * 6, "exit 7"], ["." * 18 + "#" * 6, "-"], ["." * 12 + "#" * 12, "running"]]


def test_sources_of_the_same_bytes_are_never_added(job):
    assert rows(job, "scheme") == [
        {"scheme": "hdfs", "source": "hadoop", "fs_read_bytes": 6 * MIB},
        {"scheme": "nfs4", "source": "kernel", "fs_read_bytes": 6 * MIB},
        {"scheme": "nfs4", "source": "libc", "fs_read_bytes": 3 * MIB, "fs_read_ns": 2 * SECOND,
         "fs_metadata_ops": 1200, "fs_metadata_ns": SECOND, "fs_mapped_bytes": 7 * MIB},
        {"scheme": "unknown", "source": "libc", "fs_read_bytes": MIB, "approximate": "fs_read_bytes"}]
    assert table(job, "scheme")[1:] == [
        ["hdfs", "hadoop", "100.0%", "6.00 MiB", "-", "-", "-", "-"],
        ["nfs4", "kernel", "100.0%", "6.00 MiB", "-", "-", "-", "-"],
        ["nfs4", "libc", "75.0%", "3.00 MiB", "2.00 s", "1,200", "1.00 s", "7.00 MiB"],
        ["unknown", "libc", "25.0%", "~1.00 MiB", "-", "-", "-", "-"]]


@pytest.mark.parametrize("by", KINDS)
def test_csv_holds_what_json_does(job, by):
    def flatten(row):
        for name, value in row.items():
            if isinstance(value, dict):
                yield from ((f"{name}_{inner}", str(each)) for inner, each in value.items())
            else:
                yield name, "true" if value is True else str(value)

    lines = csv.DictReader(io.StringIO(proctally("dump", job, "--by", by, "--format", "csv").stdout))
    assert [{name: cell for name, cell in line.items() if cell} for line in lines] == [
        dict(flatten(row)) for row in rows(job, by)]


def test_a_sink_gives_the_rows_that_a_file_does(job, tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(*json.loads(job.read_text())["reports"])
        for by in KINDS:
            assert rows(sink.url, by, "--job", "etl") == rows(job, by)


def test_a_run_without_such_rows_says_why_and_prints_none(tmp_path):
    path = write_document(tmp_path / "d.json", report("w", unavailable={"fs": "add --trace-fs"}))
    for by in KINDS[1:]:
        result = proctally("dump", path, "--by", by)
        assert result.stdout == "" and f"has no {by}s" in result.stderr and rows(path, by) == []
    assert "add --trace-fs" in result.stderr
    assert "no reports" in proctally("dump", "--by", "worker").stderr


def test_what_cannot_be_split_is_refused(job, tmp_path):
    assert "table, json or csv" in proctally("dump", job, "--by=step", "--format=hadoop", status=2).stderr
    assert 'did you mean "program"' in proctally("dump", job, "--by", "programs", status=2).stderr
    two = write_document(tmp_path / "two.json", report("w"), report("w", job="other"))
    assert "--job: etl, other" in proctally("dump", two, "--by", "worker", status=1).stderr


def test_verbose_gives_each_reason_with_the_workers_that_have_it(tmp_path):
    path = write_document(
        tmp_path / "d.json", report("w0", unavailable={"io": "not ours"}),
        report("w1", unavailable={"io": "ended too soon"},
               approximate={f"app:{name}": "cut" for name in "abcde"}))
    text = proctally("dump", path, "--verbose").stdout
    assert re.search(r"io, in 1 of 2 attempts \(w0\):\s+not ours", text)
    assert re.search(r"io, in 1 of 2 attempts \(w1\):\s+ended too soon", text)
    assert "app:a, app:b, app:c, app:d, app:e" in text and "--verbose" not in text


def test_a_table_that_leaves_programs_out_still_adds_up(tmp_path):
    path = write_document(tmp_path / "d.json", report(
        "w", counters={"cpu_ns": 55 * SECOND}, programs=[program(f"p{n}", n) for n in range(1, 11)]))
    assert re.search(r"^p4 .*\n\(3 more rows\) +- +6.00 s", proctally("dump", path).stdout, re.MULTILINE)
    assert "\np1 " in proctally("dump", path, "-v").stdout


def test_the_sums_of_an_approximate_list_are_marked(tmp_path):
    path = write_document(tmp_path / "d.json", report(
        "w", approximate={"steps": "their ends were missed"}, programs=[program("curl", 1)],
        steps=[step("curl", 0, 5, io_write_bytes=0)]))
    assert rows(path, "step")[0]["approximate"] == "io_write_bytes" and "~0 B" in table(path, "step")[1]
    assert "approximate" not in rows(path, "program")[0]
    write_document(path, report("w", approximate={"programs_io": "likewise"}, counters={"io_read_bytes": 7},
                                programs=[program("curl", 1, io_read_bytes=7)]))
    assert rows(path, "program")[0]["approximate"] == "io_read_bytes" and "~7 B" in table(path, "program")[1]
