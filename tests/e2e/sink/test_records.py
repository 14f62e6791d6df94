"""/v1/runs and /v1/usage, and the records of runs that they are answered from."""

import random
import sqlite3
from contextlib import closing

import pytest

from sink_server import SinkServer
from support import proctally, wait_for
from written_reports import SECOND, write_document
from written_runs import DAY, HOUR, MONTH_AGO_MS, ask, attempt, running, runs


def execute(sink, sql):
    with closing(sqlite3.connect(sink.data / "sink.db", timeout=60)) as database, database:
        return database.execute(sql).fetchall()


def unrecorded(sink):
    return execute(sink, "SELECT count(*) FROM unrecorded_runs")[0][0]


def cut(reports):
    """The rule of docs/runs.md, for attempts whose starts all differ. Newest first."""
    parts = []
    for one in sorted(reports, key=lambda one: one["started_ms"]):
        part = parts[-1] if parts else []
        idle_ms = one["started_ms"] - max((float("inf") if other["state"] == "running" else other["time_ms"]
                                           for other in part), default=0)
        own = [other for other in part if other["worker"] == one["worker"]]
        if idle_ms >= HOUR * 1000 or (idle_ms >= 0 and own and own[-1]["exit"] == {"code": 0}):
            parts.append([])
        parts[-1].append(one)
    return parts[::-1]


@pytest.mark.parametrize("seed", range(3))
def test_the_runs_are_right_after_every_push_in_whatever_order_attempts_arrive(sink, tmp_path, seed):
    chance, start, finals = random.Random(seed), 0, []
    for _ in range(60):
        start += chance.choice([10, 150, 150, HOUR + 50, 2 * HOUR])
        finals.append(attempt(start, worker=chance.choice("abc"), code=chance.choice([0, 0, 1]),
                              cpu=chance.randrange(100)))
    # Most arrive about in order, and some have waited in a spool.
    arrivals = [(index + chance.choice([0, 2, 3, 40]), one) for index, one in enumerate(finals)]
    arrivals += [(index + 0.5, running(one)) for index, one in enumerate(finals) if chance.random() < 0.1]
    pushes, latest = [one for _, one in sorted(arrivals, key=lambda pair: pair[0])], {}
    while pushes:
        count = chance.randint(1, 4)
        batch, pushes = pushes[:count], pushes[count:]
        sink.push(*batch)
        for one in batch:
            latest[one["attempt"]] = max(latest.get(one["attempt"], one), one, key=lambda one: one["seq"])
        expected = [(part[0]["started_ms"], len(part), sum(one["counters"]["cpu_ns"] for one in part))
                    for part in cut(latest.values())]
        for listed in sink.pages("/v1/runs", "runs", limit=9), sink.jobs(part="latest", limit=9):
            assert [(run["started_ms"], run["attempts"], run["totals"]["counters"]["cpu_ns"])
                    for run in listed] == expected
    assert runs(sink.url) == runs(write_document(tmp_path / "all.json", *finals))
    for back, part in enumerate(cut(finals)):
        pulled = sink.pages("/v1/pull", "reports", job=f"etl~{back}", limit=1)
        assert sorted(one["attempt"] for one in pulled) == sorted(one["attempt"] for one in part)


def test_a_large_run_and_a_lost_one_get_their_records_from_upkeep(tmp_path):
    with SinkServer(tmp_path, "--lost-after", "1s") as sink:
        workers = [attempt(0, run_id="large", worker=f"w{number}") for number in range(80)]
        lost = {**running(attempt(DAY, run_id="lost")), "report_interval_ms": 1}
        for some in workers[:70], workers[70:], [lost]:
            sink.push(*some)
        wait_for(lambda: runs(sink.url)[0]["state"] == "lost", "the worker to be lost")
        summed = runs(sink.url)
        wait_for(lambda: unrecorded(sink) == 0, "upkeep")
        assert runs(sink.url) == summed and summed[1]["totals"]["counters"]["cpu_ns"] == 80 * 50 * SECOND
        sink.push({**lost, "seq": 2, "report_interval_ms": 10**7})
        assert [run["state"] for run in runs(sink.url)] == ["running", "exited"]


def test_a_start_in_the_future_does_not_stay_first(sink):
    for job, ids in ("named", ["future", "real"]), ("bare", ["", ""]):
        sink.push(attempt(400 * DAY, job=job, run_id=ids[0], cpu=1))
        sink.push(attempt(0, job=job, run_id=ids[1], cpu=2))
        assert [run["usage"]["cpu_ns"] // SECOND for run in runs(sink.url, "--job", job)] == [2, 1]
        assert sink.totals(job, part="latest")["counters"]["cpu_ns"] == 2 * SECOND


def test_a_summary_outlives_its_run_and_has_a_retention_of_its_own(start_sink):
    sink = start_sink()
    nights = [attempt(night * DAY, labels={"team": "ads"}) for night in range(3)]
    sink.push(*nights, *(attempt(0, job="wide", run_id="1", worker=f"w{number}") for number in range(40)))
    sink.push(attempt(0, job="wide", run_id="1", worker="last"))
    before, usage = runs(sink.url), ask("usage", sink.url, "--by", "team")
    sink.options = ("--retention", "1ms")
    sink.restart()
    wait_for(lambda: sink.jobs() == [], "retention")
    assert runs(sink.url) == [{**run, "summary_only": True} for run in before]
    assert ask("usage", sink.url, "--by", "team") == usage
    assert "only a summary of etl@" in proctally("dump", sink.url, "--job", "etl~1", status=1).stderr

    sink.options = ()
    sink.restart()
    sink.push(nights[2], attempt(3 * DAY, 500))
    assert [run.get("summary_only") for run in runs(sink.url, "--job", "etl")] == [None, None, True, True]
    assert "FAILS" in proctally("diff", sink.url, "etl", "--baseline", "3", status=1).stdout
    assert "2 of those runs are left out" in proctally("size", sink.url, "--job", "etl", "--last", "9").stderr

    sink.options = ("--summary-retention", "1ms")
    sink.restart()
    wait_for(lambda: len(runs(sink.url)) == 2, "the old summaries to go")
    assert execute(sink, "SELECT count(*) FROM run_records") == [(2,)]


def test_summaries_do_not_crowd_runs_out_of_a_full_store(start_sink):
    sink = start_sink("--retention-size", "1MiB")
    for first in range(0, 3000, 300):
        sink.push(*(attempt(number, run_id=str(number)) for number in range(first, first + 300)))
    used = "SELECT (page_count - freelist_count) * 4096 FROM pragma_page_count, pragma_freelist_count"
    wait_for(lambda: execute(sink, used)[0][0] <= 1 << 20, "retention")
    kept = sink.pages("/v1/runs", "runs", limit=1000)
    assert [int(run["run_id"]) for run in kept] == list(range(2999, 2999 - len(kept), -1))
    assert 0 < sum("summary_only" in run for run in kept) < len(kept) / 2


def test_pages_search_and_sorting(sink):
    sink.push(*(attempt(n // 2, job=f"Job{n % 3}", run_id=f"é/{n}", cpu=n, host=f"n{n}")
                for n in range(1200)))
    every = [run["ref"] for run in runs(sink.url)]
    assert len(set(every)) == 1200 and [run["ref"] for run in runs(sink.url, "--last", "700")] == every[:700]
    first = sink.get("/v1/runs", limit=5)
    sink.push(attempt(DAY, job="newer"))
    assert [run["ref"] for run in sink.get("/v1/runs", limit=5, cursor=first["next"])["runs"]] == every[5:10]
    assert [run["ref"] for run in sink.get("/v1/runs", last=2, offset=4)["runs"]] == every[3:5]
    assert len(sink.pages("/v1/runs", "runs", search="joB1", since="31d")) == 400
    assert sink.get("/v1/runs", search="/1199", key="cpu_ns")["runs"][0]["totals"]["peaks"] == {}
    assert sink.get("/v1/runs", until_ms=MONTH_AGO_MS + 1, limit=0)["runs"] == []
    hosts = sink.pages("/v1/usage", "rows", by="host", sort="cpu", job="Job0", limit=150)
    assert [row["name"] for row in hosts] == [f"n{number}" for number in range(1197, -1, -3)]


@pytest.mark.parametrize("parameter, value", [
    ("cursor", "r1.2.zz"), ("cursor", "7-1"), ("label", "team"), ("label", ["a=1", "a=2"]), ("state", "well"),
    ("sort", "size"), ("since", "7"), ("offset", "-1"), ("part", "first"), ("array_id", "1"),
])
def test_a_bad_parameter_is_named(sink, parameter, value):
    assert parameter in sink.get("/v1/runs", status=400, **{parameter: value})["error"]


def test_both_routes_need_the_read_token(tmp_path):
    (tmp_path / "token").write_text("a-token-of-some-length")
    with SinkServer(tmp_path, "--read-token-file", tmp_path / "token") as sink:
        assert [sink.request("GET", path).status for path in ("/v1/runs", "/v1/usage")] == [401, 401]


@pytest.mark.parametrize("damage", [
    "run_outlines SET packed = CAST(packed || x'00' AS BLOB) WHERE run_id = 'b'",
    "run_records SET json = CAST(replace(json, '7000000000', '8000000000') AS BLOB)",
])
def test_a_damaged_record_is_left_out_and_said_to_be(sink, damage):
    sink.push(attempt(0, run_id="a"), attempt(1, run_id="b", cpu=7))
    execute(sink, f"UPDATE {damage}")
    assert [run["run_id"] for run in runs(sink.url)] == ["a"] and sink.get("/v1/runs")["incomplete"]
    assert "damaged" in proctally("runs", sink.url).stderr
