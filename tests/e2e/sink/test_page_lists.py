"""The order and the pages of the web page's lists, against /v1/runs."""

import random
import sqlite3
from contextlib import closing

import pytest

from sink_server import SinkServer
from support import wait_for
from written_runs import HOUR, attempt, running

FIGURES = {
    "reported": lambda run: (1, run["started_ms"]) if run["state"] == "running" else (0, run["time_ms"]),
    "started": lambda run: run["started_ms"],
    "elapsed": lambda run: run["elapsed_ms"],
    "cpu_ns": lambda run: run["totals"]["counters"].get("cpu_ns"),
}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """One job of many runs, and many jobs of a few, with ties, absent figures and arrays."""
    chance, reports = random.Random(1), []
    for number in chance.sample(range(900), 900):
        job = "etl" if number % 2 else f"job{number % 260}"
        array = {"scheduler": {"name": "slurm", "array_id": str(number // 30)}} if number % 30 < 4 else {}
        report = attempt(number * HOUR, chance.randrange(1, 9) * HOUR, job=job, run_id=f"r{number}",
                         cpu=chance.randrange(20), code=int(chance.random() < 0.1), **array)
        if chance.random() < 0.1:
            report["counters"] = {}
        if chance.random() < 0.05:
            report = {**running(report), "time_ms": report["time_ms"]}
        reports.append(report)
    with SinkServer(tmp_path_factory.mktemp("lists")) as sink:
        sink.push(*reports)
        yield sink, sink.pages("/v1/runs", "runs", limit=1000, changes=0)


def refs_over_pages(sink, path, **parameters):
    pages = -(-sink.get(path, **parameters)["matched"] // 50)
    rows = [row for page in range(1, pages + 1) for row in sink.get(path, page=page, **parameters)["rows"]]
    return [f"{row['job']}@{row['name']}" for row in rows]


def refs_in_order(runs, order):
    """Ties stay newest first, and absent figures come last."""
    figure = FIGURES[order.lstrip("-")]
    known = sorted((run for run in runs if figure(run) is not None), key=figure, reverse=order[0] == "-")
    return [run["ref"] for run in known + [run for run in runs if figure(run) is None]]


@pytest.mark.parametrize("order", [sign + name for name in FIGURES for sign in ("", "-")])
def test_pages_hold_every_row_once_and_in_order(filled, order):
    sink, runs = filled
    of_etl = [run for run in runs if run["job"] == "etl"]
    assert refs_over_pages(sink, "/page/runs", job="etl", order=order) == refs_in_order(of_etl, order)

    chosen = {}
    for run in sorted(runs, key=lambda run: run["state"] != "running"):
        chosen.setdefault(run["job"], run["ref"])
    expected = refs_in_order([run for run in runs if run["ref"] in chosen.values()], order)
    assert refs_over_pages(sink, "/page/jobs", order=order) == expected
    # With a filter, the sink goes through all runs instead of seeking each job.
    assert refs_over_pages(sink, "/page/jobs", order=order, since_ms=1) == expected


def assert_front_pages_equal_a_scan(sink):
    """With a filter, the sink goes through all runs instead of using what it keeps for each job."""
    for narrowing in {}, {"page": 2}, {"page": 99}, {"state": "failed"}, {"state": "exited", "page": 2}:
        kept, scanned = (sink.get("/page/jobs", **narrowing, **more) for more in ({}, {"since_ms": 1}))
        for member in "page", "matched", "states", "rows":
            assert kept[member] == scanned[member]


def test_the_front_page_follows_runs_that_come_late_start_again_and_are_dropped(start_sink):
    chance, sink = random.Random(2), start_sink()

    def some_report():
        job, run = chance.randrange(200), chance.randrange(4)
        array = {"scheduler": {"name": "slurm", "array_id": "1"}} if job % 20 == 0 and run > 1 else {}
        report = attempt(chance.randrange(9) * HOUR, chance.randrange(1, 4) * HOUR, job=f"job{job}",
                         run_id=str(run or ""), code=int(chance.random() < 0.3), **array)
        return running(report) if chance.random() < 0.03 else report

    for _ in range(4):
        sink.push(*(some_report() for _ in range(200)))
        assert_front_pages_equal_a_scan(sink)
    sink.options = ("--retention", "1ms", "--summary-retention", "1ms")
    sink.restart()
    wait_for(lambda: all(run["state"] == "running" for run in sink.get("/page/jobs", since_ms=1)["rows"]) and
             sink.get("/page/jobs", since_ms=1)["states"]["exited"] == 0, "retention")
    sink.options = ()
    sink.restart()
    sink.push(*(some_report() for _ in range(200)))
    assert_front_pages_equal_a_scan(sink)


def test_running_jobs_keep_their_places_as_they_report(sink):
    reports = [running(attempt(number, job=f"job{number}")) for number in range(3)]
    sink.push(*reports)
    for report in reports:
        sink.push({**report, "seq": 2, "time_ms": reports[-1]["time_ms"] + 10 - reports.index(report)})
        assert [row["job"] for row in sink.get("/page/jobs")["rows"]] == ["job2", "job1", "job0"]


def test_jobs_that_tie_keep_their_order_across_the_front_pages(sink):
    sink.push(*(attempt(0, job=f"job{number}", run_id="1", code=number % 2) for number in range(120)))
    assert_front_pages_equal_a_scan(sink)


def test_the_front_page_reads_no_run_of_a_job_that_it_only_counts(sink):
    sink.push(*(attempt(number, job=f"job{number}", code=number % 2) for number in range(60)))
    with closing(sqlite3.connect(sink.data / "sink.db", timeout=60)) as database, database:
        database.execute("UPDATE run_outlines SET checksum = 0 WHERE job GLOB 'job?'")
    first, second = sink.get("/page/jobs"), sink.get("/page/jobs", page=2)
    assert (first["matched"], first["states"]["failed"], first.get("incomplete")) == (60, 30, None)
    assert second["incomplete"] and len(second["rows"]) == 50


def test_a_bad_order_or_a_missing_name_is_refused(filled):
    sink, _ = filled
    for path in "/page/jobs", "/page/runs", "/page/usage":
        assert 'cannot be sorted by "-"' in sink.get(path, 400, job="etl", order="-")["error"]
    for path in "/page/runs", "/page/neighbours", "/page/comparison":
        assert sink.get(path, 400)["error"] == '"job" is missing'


def test_every_list_needs_the_token(tmp_path):
    (tmp_path / "token").write_text("secret\n")
    with SinkServer(tmp_path, "--token-file", tmp_path / "token") as sink:
        for name in "jobs", "runs", "neighbours", "comparison", "usage":
            assert sink.request("GET", f"/page/{name}?job=etl&b=1").status == 401
