"""`proctally diff`."""

import json
import signal

import pytest

from support import MIB, proctally
from written_reports import SECOND, report, write_document

HDFS = 'fs_read_bytes{scheme="hdfs",source="hadoop"}'


@pytest.fixture
def runs(tmp_path):
    return write_document(
        tmp_path / "runs.json",
        report("w1", run_id="a", counters={"cpu_ns": 6 * SECOND, HDFS: 100, "oom_kills": 0, "app:gone": 1}),
        report("w2", run_id="a", counters={"cpu_ns": 4 * SECOND}),
        report("w1", run_id="b", counters={"cpu_ns": 11 * SECOND, HDFS: 150, "oom_kills": 1}),
    )


@pytest.mark.parametrize("limit, status, words", [
    ("cpu_ns=10%", 0, "within 10%"),
    ("cpu_ns=9.9%", 1, "FAILS: above 9.9%"),
    ("fs_read_bytes=20%", 1, "+50.0%"),
    ('fs_read_bytes{source="hadoop",scheme="hdfs"}=50%', 0, "within 50%"),
    ("oom_kills=1000%", 1, "from 0"),
    ("cpu_nz=10%", 2, "did you mean cpu_ns?"),
    ("app:gone=10%", 2, "only one of the runs"),
    ("cpu_ns=10", 2, "20%"),
])
def test_limits(runs, limit, status, words):
    result = proctally("diff", runs, "etl@a", "etl@b", "--fail-above", limit, status=status)
    assert words in result.stdout + result.stderr


def test_json_leaves_out_an_absent_side(runs):
    keys = json.loads(proctally("diff", runs, "etl@a", "etl@b", "--format", "json").stdout)["keys"]
    assert [keys["cpu_ns"][name] for name in ("a", "b", "percent")] == [10 * SECOND, 11 * SECOND, 10]
    assert keys["workers"]["percent"] == -50 and not {"b", "percent"} & set(keys["app:gone"])


def test_a_missing_run_is_an_error_and_not_a_verdict(runs):
    assert "etl@c" in proctally("diff", runs, "etl@a", "etl@c", status=2).stderr
    assert "cannot read gone.json" in proctally("diff", "gone.json", runs, status=2).stderr
    assert "two runs" in proctally("diff", "etl", status=2).stderr
    assert "two runs" in proctally("diff", "http://127.0.0.1:1", "etl", status=2).stderr


def test_columns_line_up_after_wide_characters(tmp_path):
    path = write_document(tmp_path / "d.json", report("w", counters={'app:a{k="名"}': 1, 'app:b{k="xx"}': 1}))
    table = proctally("diff", path, "etl", "etl", env={"LC_ALL": "C"}).stdout
    wide, plain = (line.split("}")[1] for line in table.splitlines() if line.startswith("app:"))
    assert wide == plain


def test_real_runs_from_the_state_directory_and_from_files(tmp_path):
    for name, mib in ("old", 20), ("new", 30):
        proctally("run", "--job", "copy", "--run-id", name, "--dump", tmp_path / f"{name}.json", "--",
                  "dd", "if=/dev/zero", "of=/dev/null", f"bs={MIB}", f"count={mib}")
    proctally("diff", "copy@old", "copy@new", "--fail-above", "io_write_bytes=49%", status=1)
    proctally("diff", "copy@new", "copy@old", "--fail-above", "io_write_bytes=0%")
    proctally("diff", tmp_path / "old.json", tmp_path / "new.json", "--fail-above", "io_write_bytes=51%")


def test_the_table_leads_with_what_fails_and_tells_two_files_of_one_job_apart(tmp_path):
    for name, cpu_ns in ("main", 10**9), ("branch", 2 * 10**9):
        write_document(tmp_path / f"{name}.json", report("w", job="bench", counters={"cpu_ns": cpu_ns}))
    arguments = ["diff", "main.json", "branch.json", "--fail-above", "cpu=10%"]
    assert proctally(*arguments, cwd=tmp_path, status=1).stdout.splitlines()[:4] == [
        "FAILS: cpu_ns is up 100.0%", "", "A: bench, from main.json", "B: bench, from branch.json"]
    verdict = json.loads(proctally(*arguments, "--format", "json", cwd=tmp_path, status=1).stdout)
    assert (verdict["a"], verdict["b"]) == ("bench", "bench")


def test_a_run_that_crashed_early_fails_and_the_crash_is_named(tmp_path):
    work = 'dd if=/dev/zero of=/dev/null bs=1M count="$0"; [ "$0" = 200 ] || kill -SEGV $$'
    for name, mib, status in ("good", 200, 0), ("crashed", 1, -signal.SIGSEGV):
        proctally("run", "--job", "j", "--run-id", name, "--", "sh", "-c", work, mib, status=status)
    for limits in [], ["--fail-above", "io_write_bytes=10%"]:
        table = proctally("diff", "j@good", "j@crashed", *limits, status=1).stdout
        assert table.startswith("FAILS") and "SIGSEGV" in table.splitlines()[0]
    verdict = json.loads(proctally("diff", "j@good", "j@crashed", "--format", "json", status=1).stdout)
    assert not verdict["passes"] and "SIGSEGV" in verdict["crash"]
    assert "1 of 1 workers failed" in proctally("diff", "j@crashed", "j@good").stderr


def test_a_crash_that_was_retried_is_compared_like_any_run(tmp_path):
    path = write_document(tmp_path / "d.json", report("w", run_id="a"),
                          report("w", run_id="b", exit={"code": 1}), report("w", run_id="b"))
    proctally("diff", path, "etl@a", "etl@b")


@pytest.mark.parametrize("code, status", [(3, 0), (4, 1)])
def test_an_exit_code_that_the_first_run_had_too_is_no_crash(tmp_path, code, status):
    path = write_document(tmp_path / "d.json", report("w", run_id="a", exit={"code": 3}),
                          report("w", run_id="b", exit={"code": code}))
    proctally("diff", path, "etl@a", "etl@b", status=status)


@pytest.mark.parametrize("word, before, key", [
    ("cpu", "new", "cpu_ns"),
    ("elapsed", "new", "elapsed_ns"),
    ("memory", "new", "footprint_peak_bytes"),
    ("memory", "old", "rss_peak_bytes"),
])
def test_plain_words_stand_for_keys(tmp_path, word, before, key):
    def sized(run_id, scale, *peaks):
        return report("w", scale, run_id=run_id, counters={"cpu_ns": scale},
                      peaks=dict.fromkeys(peaks, scale))

    both = "rss_peak_bytes", "footprint_peak_bytes"
    path = write_document(tmp_path / "d.json", sized("old", 10, both[0]), sized("new", 10, *both),
                          sized("after", 12, *both))
    result = proctally("diff", path, f"etl@{before}", "etl@after", "--fail-above", f"{word}=19%",
                       "--format", "json", status=1)
    changes = json.loads(result.stdout)["keys"]
    assert [name for name, change in changes.items() if change.get("fails")] == [key]
