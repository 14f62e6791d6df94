"""The five formats of `proctally dump`."""

import csv
import io
import json
import os
import pty
import re
import subprocess
import unicodedata

import pytest

from sink_server import SinkServer
from support import AGENT, MIB, proctally
from written_reports import SECOND, report, write_document

FORMATS = ["table", "json", "csv", "prometheus", "hadoop"]
HOSTILE = ['a) "b" \\', "line\nbreak", "<script>x</script>", "=1+1", "@x,y", "\x1b[2J\x9b\r\u202e", "größe 名"]
HDFS = '{scheme="hdfs",source="hadoop"}'


def dump(path, form, *options):
    return proctally("dump", path, "--format", form, *options, text=False).stdout.decode()


def promtool(text):
    result = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    series = [line.rsplit(" ", 1) for line in text.split("\n") if line and not line.startswith("#")]
    assert len(dict(series)) == len(series), "a series appears twice"
    return {name: float(value) for name, value in series}


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


@pytest.fixture
def job(tmp_path):
    """w2 fails and is run again; w10 still runs."""
    return write_document(
        tmp_path / "job.json",
        report("w2", exit={"code": 3}, counters={"cpu_ns": 2 * SECOND, "fs_read_bytes" + HDFS: 5},
               gauges={"rss_bytes": 900 * MIB}, peaks={"rss_peak_bytes": 901 * MIB}),
        report("w2", labels={"team": "ads"}, request={"host:cpu": 1500},
               counters={"cpu_ns": 3 * SECOND, "fs_read_bytes" + HDFS: 7, "fs_large_read_ops" + HDFS: 0,
                         'fs_read_bytes{scheme="ext4",source="kernel"}': 99,
                         'gc_pause_ns{runtime="jvm"}': 12_500_000},
               gauges={"rss_bytes": 100 * MIB, 'heap_committed_bytes{runtime="jvm"}': 64,
                       'heap_committed_bytes{runtime="native"}': 1},
               peaks={"rss_peak_bytes": 101 * MIB}),
        report("w10", state="running", counters={"cpu_ns": SECOND // 2, "app:rows_total": 2**63 - 2},
               gauges={"rss_bytes": 10 * MIB}, summaries={"app:wait_seconds": {"count": 4, "sum": 1.5}},
               unavailable={"io": "not our process"}, approximate={"cpu_ns": "children were missed"}),
    )


@pytest.fixture
def hostile(tmp_path):
    return write_document(tmp_path / "hostile.json", *(
        report(name, job="\x1b]0;j\x07", run_id="-2+3", host=name, labels={"team": name}, exit={"signal": 9},
               counters={f'fs_read_bytes{{scheme={quoted(name)},source="hadoop"}}': 1, "cpu_ns": 1,
                         f"cache_misses{{cache={quoted(name)}}}": 1, f"app:x_total{{k={quoted(name)}}}": 1},
               request={"host:cpu": 1}, exceeded={"host:cpu": name}, help={"app:x_total": name},
               peaks={"rss_peak_bytes": 1}, unavailable={name: name}, approximate={"cpu_ns": name})
        for name in HOSTILE))


def assert_inert(text):
    assert not [c for c in text if c != "\n" and (unicodedata.category(c) == "Cc" or c == "\u202e")]


def test_the_table_shows_units_marks_and_reasons(job):
    text = dump(job, "table")
    assert text.startswith("Job etl: 2 workers, 3 attempts, 1 running;")
    rows = [re.split(r"\s{2,}", line) for line in text.splitlines()[3:6]]
    assert rows[0] == ["w2", "exit 3", "1m 40s", "2.00 s", "0.02", "901 MiB", "-", "-", "-", "-"]
    assert rows[2][:6] == ["w10", "running", "1m 40s", "~500 ms", "~0.01", "-"]
    for line in ["CPU      ~5.50 s", "Now      RSS 10.0 MiB", "hdfs (hadoop): read 12 B",
                 "io: in 1 of 3 attempts, not our process",
                 "~cpu_ns: children were missed", "app:rows_total: 9,223,372,036,854,775,806",
                 "w2 failed with exit 3 (attempt 1 of 2)"]:
        assert line in text


def test_a_cache_is_one_line_over_its_tiers(tmp_path):
    path = write_document(tmp_path / "d.json", report("w", counters={
        'cache_hits{cache="rows",tier="disk"}': 1, 'cache_hits{cache="rows",level="2",tier="memory"}': 5,
        'cache_misses{cache="rows"}': 2, 'cache_saved_ns{cache="rows"}': 3 * SECOND,
        'cache_missed_ns{cache="rows"}': SECOND // 4, 'cache_misses{cache="idle"}': 0,
    }, gauges={'cache_size_bytes{cache="rows",tier="disk"}': MIB,
               'cache_size_bytes{cache="rows",tier="memory"}': MIB}))
    text = dump(path, "table")
    assert "rows: hit rate 75.0% (6 of 8), size 2.00 MiB, saved 3.00 s, missed 250 ms\n" in text
    assert "idle: no lookups\n" in text and "cache_" not in text


def test_json_has_totals_and_reads_back_as_a_source(job):
    text = dump(job, "json")
    totals = json.loads(text)["totals"]
    assert totals["counters"]["cpu_ns"] == 5.5 * SECOND and totals["counters"]["app:rows_total"] == 2**63 - 2
    assert proctally("dump", "-", "--format", "json", input=text).stdout == text


def test_whole_numbers_written_as_floats_read_as_the_plain_ones(tmp_path):
    summary = {"count": 3, "sum": 1.5, "sketch": [[-2, 1], [700, 2]]}
    plain = write_document(tmp_path / "plain.json", report("w", summaries={"app:wait": summary}))
    (tmp_path / "floats.json").write_text(json.dumps(json.loads(plain.read_text(), parse_int=float)))
    assert dump(tmp_path / "floats.json", "json") == dump(plain, "json")


def test_csv_has_a_row_a_number_and_no_zero_for_what_is_absent(job):
    rows = {row["key"]: row for row in csv.DictReader(io.StringIO(dump(job, "csv", "--worker", "w10")))}
    assert {row["worker"] for row in rows.values()} == {"w10"}
    assert (rows["cpu_ns"]["value"], rows["cpu_ns"]["note"]) == ("500000000", "children were missed")
    assert list(rows["io"].values())[-4:] == ["unavailable", "io", "", "not our process"]
    assert rows["app:rows_total"]["value"] == str(2**63 - 2)
    assert rows["app:wait_seconds_sum"]["value"] == "1.5"


def test_prometheus_text_sums_a_workers_attempts(job):
    series = promtool(dump(job, "prometheus"))
    w2, w10 = '{job="etl",team="ads",worker="w2"}', '{job="etl",worker="w10"}'
    assert series["proctally_cpu_seconds_total" + w2] == 5
    assert series["proctally_rss_bytes" + w2] == 100 * MIB
    assert series["proctally_rss_peak_bytes" + w2] == 901 * MIB
    assert series["proctally_worker_request_cores" + w2] == 1.5
    assert (series["proctally_worker_running" + w2], series["proctally_worker_running" + w10]) == (0, 1)
    assert series["wait_seconds_count" + w10] == 4 and "rows_total" + w10 in series


def test_prometheus_text_is_valid_when_names_and_labels_collide(tmp_path):
    summary = {"count": 1, "sum": 2}
    reports = [
        report("a", labels={"source": "kafka", "worker_source": "x"}, summaries={"app:q": summary},
               counters={"cpu_ns": SECOND, "cpu_seconds": 2, "app:proctally_cpu_seconds_total": 3, "app:n": 4,
                         'app:n{source="kafka"}': 5, "app:n_x": 6, "app:9": 7, 'app:h_bucket{le="+Inf"}': 8}),
        report("b", gauges={"app:n": 9, "app:q_count": 10, "worker_running": 11, "app:": 12},
               peaks={"app:n": 13}, summaries={"app:n": summary}),
    ]
    series = promtool(dump(write_document(tmp_path / "d.json", *reports), "prometheus"))
    assert set(range(1, 14)) <= set(series.values())
    assert series['proctally_cpu_seconds_total{job="etl",source="kafka",worker="a",worker_source="x"}'] == 1
    assert series['proctally_worker_running{job="etl",worker="b"}'] == 0


def test_hadoop_counters_use_hadoops_schemes_and_the_last_gauges(job):
    assert dump(job, "hadoop").splitlines() == [
        "CPU_MILLISECONDS=5500", f"PHYSICAL_MEMORY_BYTES={110 * MIB}", "GC_TIME_MILLIS=12",
        "COMMITTED_HEAP_BYTES=64", "HDFS_BYTES_READ=12", "HDFS_LARGE_READ_OPS=0"]


def test_hadoop_counters_are_for_one_job_and_count_a_nested_worker_once(tmp_path):
    outer = report("outer", counters={"cpu_ns": SECOND}, gauges={"rss_bytes": 5})
    inner = report("inner", within=outer["attempt"], counters={"cpu_ns": SECOND}, gauges={"rss_bytes": 4})
    path = write_document(tmp_path / "d.json", outer, inner, report("w", job="other"))
    assert dump(path, "hadoop", "--job", "etl") == "CPU_MILLISECONDS=1000\nPHYSICAL_MEMORY_BYTES=5\n"
    assert "--job: etl, other" in proctally("dump", path, "--format", "hadoop", status=1).stderr


def test_hostile_names_are_valid_and_inert_in_every_format(hostile):
    assert {each["worker"] for each in json.loads(dump(hostile, "json"))["reports"]} == set(HOSTILE)
    assert sum(name.startswith("x_total") for name in promtool(dump(hostile, "prometheus"))) == len(HOSTILE)
    assert all(re.fullmatch(r"\w+=\d+", line, re.ASCII) for line in dump(hostile, "hadoop").splitlines())
    for text in dump(hostile, "table"), dump(hostile, "csv"), proctally("size", hostile).stdout:
        assert_inert(text)
    rows = list(csv.reader(io.StringIO(dump(hostile, "csv"))))
    assert {len(row) for row in rows} == {11}
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    assert {"'=1+1", "'@x,y", 'a) "b" \\', "größe 名"} <= {row[2] for row in rows}


@pytest.mark.parametrize("form", FORMATS)
def test_no_control_character_reaches_a_terminal(hostile, form, spawn):
    ours, theirs = pty.openpty()
    process = spawn(AGENT, "dump", hostile, "--format", form, stdout=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(65536)
    assert process.wait() == 0 and shown
    assert_inert(shown.decode().replace("\r\n", "\n"))


def test_a_truncated_or_foreign_dump_gets_a_clear_error(job, tmp_path):
    whole, path = job.read_bytes(), tmp_path / "bad.json"
    foreign = [b"\x7fELF\0\0", b"[1]", b'{"name": "x"}', b"cpu 1\n", b"[" * 100_000,
               b'{"format": 2, "reports": []}', b'{"format": 1, "reports": [{"job": 1}]}']
    for content in [whole[:length] for length in range(0, len(whole), 97)] + foreign:
        path.write_bytes(content)
        result = proctally("dump", path, status=1)
        assert result.stdout == "" and "bad.json" in result.stderr and result.stderr.count("\n") == 1


def test_mistakes_and_an_empty_source_are_told_apart(job):
    assert 'did you mean "json"' in proctally("dump", job, "--format", "jsno", status=2).stderr
    assert '"nope"' in proctally("dump", job, "--job", "nope", status=1).stderr
    assert '"nope"' in proctally("dump", job, "--worker", "nope", status=1).stderr
    assert json.loads(proctally("dump", "--format", "json").stdout)["reports"] == []
    with open("/dev/full", "w") as full:
        result = proctally("dump", job, status=1, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("source", ["me:secret@sink", "htp://me:sec/ret@sink:80", "sink:80/?token=secret"])
def test_a_url_without_its_scheme_is_refused_and_its_secret_not_repeated(source):
    message = proctally("dump", source, status=1).stderr
    assert "sink" in message and "starts with http://" in message and "sec" not in message


def test_a_job_in_the_place_of_the_source_gets_a_hint(tmp_path):
    assert "write --job etl@monday" in proctally("dump", "etl@monday", status=1, cwd=tmp_path).stderr


def test_a_rank_does_not_read_as_a_count_of_workers(tmp_path):
    path = write_document(tmp_path / "d.json", report("3", exit={"code": 1}, peaks={"rss_peak_bytes": 4096}))
    assert "worker 3 failed with exit 1" in proctally("dump", path).stdout
    assert "peak RSS, of worker 3" in proctally("size", path).stdout


def test_an_empty_sink_is_not_named_with_its_password(tmp_path):
    with SinkServer(tmp_path) as sink:
        for command in "dump", "top":
            message = proctally(command, sink.url.replace("//", "//me:secret@")).stderr
            assert "no reports" in message and "secret" not in message


def test_the_summary_of_a_run_is_short_and_inert():
    name = b"\x1b[2J\xff\n"
    result = proctally("run", "--worker", os.fsdecode(name), "--", "sh", "-c", "sleep 0.1; exit 3", status=3)
    assert re.match(r"proctally: job sh@\S+, worker \?\[2J\?\?: exit 3 after", result.stderr)
    assert "peak footprint" in result.stderr and result.stderr.count("\n") <= 10 and result.stdout == ""
    assert_inert(result.stderr)
    promtool(proctally("dump", "--format", "prometheus").stdout)
