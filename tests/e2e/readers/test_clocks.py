"""Readers of a state directory or a dump file, when a wall clock is wrong or has been stepped."""

import json
import os
import re
import time
from pathlib import Path

from agents import dump, run
from stepped_clock import DAY, SteppedClock
from support import proctally, wait_for
from written_journals import write_journals
from written_reports import SECOND, report, write_document


def stepped(tmp_path, offset_s):
    return {**os.environ, **SteppedClock(tmp_path / f"clock{offset_s}", offset_s).environment}


def latest_run(*source, **options):
    [found] = json.loads(proctally("dump", *source, "--format", "json", **options).stdout)["reports"]
    return found["run_id"]


def test_a_run_that_started_in_the_future_is_the_latest_only_until_the_next(tmp_path):
    run("--run-id", "c-before")
    run("--run-id", "b-future", command=("sleep", "0.05"), env=stepped(tmp_path, 40 * DAY))
    assert latest_run() == "b-future"
    run("--run-id", "a-after")
    for offset_s in 0, -400 * DAY, 400 * DAY:
        assert latest_run(env=stepped(tmp_path, offset_s)) == "a-after"


def test_a_run_is_not_the_latest_although_its_file_is_from_the_future_too(tmp_path):
    run("--run-id", "future", env=stepped(tmp_path, 40 * DAY))
    [journal] = tmp_path.glob("state/proctally/*/reports/*")
    os.utime(journal, (time.time() + 40 * DAY,) * 2)
    run("--run-id", "after")
    assert latest_run() == latest_run(env=stepped(tmp_path, 400 * DAY)) == "after"


def test_a_start_in_the_future_is_neither_the_latest_run_nor_the_latest_attempt_of_a_file(tmp_path):
    future = {"started_ms": int(time.time() + 40 * DAY) * 1000, "exit": {"code": 1}}
    path = tmp_path / "d.json"
    write_document(path, report("w", run_id="future", **future), report("w", run_id="real"))
    assert latest_run(path) == "real"
    write_document(path, report("w", **future), report("w"))
    assert re.search(r"^etl +w +exit 0 ", proctally("top", path).stdout, re.MULTILINE)


def test_a_dead_worker_whose_last_report_is_from_the_future_is_lost(tmp_path):
    dead = report("w", state="running", time_ms=int(time.time() + 40 * DAY) * 1000, report_interval_ms=5000)
    for source, pattern in ((write_journals(tmp_path / "kept", dead), "kept/host/reports/*"),
                            (write_document(tmp_path / "d.json", dead), "d.json")):
        [file] = tmp_path.glob(pattern)
        # The file has the true time if only the worker's host was wrong.
        for offset_s, state in (0, "running"), (-120, "lost"), (40 * DAY, "lost"):
            os.utime(file, (time.time() + offset_s,) * 2)
            assert dump(source)["reports"][0]["state"] == state


def test_silence_on_this_host_is_measured_by_the_monotonic_clock(tmp_path):
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    wait_for(lambda: time.monotonic() > 31, "an uptime in which a report can be 31 s old")

    def written(worker, seconds_ago, interval_s, boot=boot):
        stamp = [boot, int((time.monotonic() - seconds_ago) * 1000)]
        return report(worker, state="running", report_interval_ms=interval_s * 1000, written=stamp,
                      counters={})

    source = write_journals(tmp_path / "kept", written("dead", 31, 5),
                            written("elsewhere", 31, 3600, "other"), written("live", 0, 3600))
    for offset_s, elsewhere in (0, "running"), (40 * DAY, "lost"), (-40 * DAY, "lost"):
        text = proctally("dump", source, "--format", "json", env=stepped(tmp_path, offset_s)).stdout
        assert [each["state"] for each in json.loads(text)["reports"]] == ["lost", elsewhere, "running"]


def test_a_counter_that_falls_gives_no_negative_rate(tmp_path):
    first, second = (report("w", 10 * seq, attempt="a", seq=seq, state="running", counters={"cpu_ns": cpu_ns})
                     for seq, cpu_ns in ((1, 9 * SECOND), (2, SECOND)))
    source = write_journals(tmp_path / "kept", first)
    with open(next(source.glob("host/reports/*")), "a") as journal:
        journal.write(f"2 {json.dumps(second)}\n")
    assert re.search(r"^etl +w +running +- ", proctally("top", source).stdout, re.MULTILINE)
