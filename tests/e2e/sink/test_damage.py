"""Bytes of the store that are not what the sink wrote."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from sink_server import report
from support import proctally, wait_for

from .test_store import query

CPU_NS = {"a": 1000, "b": 20000, "c": 300000}
TRIES = 100


def final(worker, **fields):
    maps = {"counters": {"cpu_ns": CPU_NS[worker]}, "peaks": {"rss_peak_bytes": 7}}
    return report(worker, **{"state": "exited", "seq": 5, **maps, **fields})


def spoil(sink, sql):
    sink.stop()
    query(sink.data / "sink.db", sql)
    sink.start()


def named(reply):
    return [one["worker"] for one in reply.get("damaged", [])]


@pytest.mark.parametrize(
    "change",
    ["numbers = x'0202'", "seq = 999", "within = 'a-1'", "deadline_ms = 1", "layout = 99", "details = x''"],
)
def test_a_damaged_report_is_named_left_out_and_healed(sink, change):
    sink.push(*map(final, "abc"), final("a", job="other"))
    whole = sink.get("/v1/pull", job="etl")
    spoil(sink, f"UPDATE attempts SET {change} WHERE worker = 'b'")

    page = sink.get("/v1/pull", job="etl")
    assert page["damaged"] == [{"job": "etl", "run_id": "", "worker": "b", "attempt": "b-1"}]
    assert [one["counters"] for one in page["reports"]] == [{"cpu_ns": 1000}, {}, {"cpu_ns": 300000}]
    assert page["totals"]["counters"] == {"cpu_ns": 301000}
    assert set(page["totals"]["approximate"]) == {"cpu_ns", "rss_peak_bytes"}
    assert [one["worker"] for one in sink.reports(limit=1)] == list("abc")
    jobs = sink.get("/v1/jobs")
    assert named(jobs) == ["b"] and ["approximate" in run["totals"] for run in jobs["jobs"]] == [False, True]
    assert named(sink.get("/page/view", job="etl")) == ["b"]

    sink.push(final("b", seq=4, counters={"cpu_ns": 1}))
    assert named(sink.get("/v1/pull", job="etl")) == ["b"], "an older report must not pass for the last"
    sink.push(final("b"))
    assert sink.get("/v1/pull", job="etl") == whole


def test_dump_marks_the_totals_that_lack_a_damaged_report(sink):
    sink.push(*map(final, "abc"))
    spoil(sink, "UPDATE attempts SET numbers = x'0202' WHERE worker = 'b'")
    totals = json.loads(proctally("dump", sink.url, "--job", "etl", "--format", "json").stdout)["totals"]
    assert totals["counters"] == {"cpu_ns": 301000} and '"b" is damaged' in totals["approximate"]["cpu_ns"]


def test_a_scrape_leaves_out_a_worker_whose_sum_would_fall(sink):
    sink.push(final("a"), *(final("b", attempt=attempt) for attempt in "123"))
    spoil(sink, "UPDATE attempts SET numbers = x'0202' WHERE attempt = '2'")
    samples = sink.metrics()
    shown = [key for key in samples if "proctally_cpu" in key]
    assert shown == ['proctally_cpu_seconds_total{job="etl",worker="a"}']
    assert samples["proctally_sink_damaged_reads_total"] == 1 and 'worker "b"' in sink.log()


def test_one_push_heals_a_layout_for_all_who_share_it(sink):
    sink.push(*map(final, "abc"))
    whole = sink.get("/v1/pull", job="etl")
    sink.stop()
    store = sink.data / "sink.db"
    store.write_bytes(store.read_bytes().replace(b"cpu_ns", b"gpu_ns"))
    sink.start()
    page = sink.get("/v1/pull", job="etl")
    assert named(page) == list("abc") and page["totals"]["counters"] == {}
    sink.push(final("c"))
    assert sink.get("/v1/pull", job="etl") == whole


def test_a_damaged_point_is_left_out_of_its_history(sink):
    sink.push(*(final("a", seq=seq, elapsed_ms=seq, counters={"cpu_ns": seq}) for seq in range(3)))
    spoil(sink, "UPDATE history SET numbers = x'7e0e' WHERE seq = 1")
    history = sink.get("/v1/history", job="etl", key="cpu_ns")
    assert named(history) == ["a"] and [point[2] for point in history["lines"][0]["points"]] == [0, 2]


def test_reports_are_not_believed_under_a_damaged_job_name(sink):
    sink.push(final("a"))
    spoil(sink, "UPDATE runs SET job = 'etm'")
    assert named(sink.get("/v1/jobs")) == ["a"] and sink.totals("etm")["counters"] == {}


def rows_of(store, table):
    """The range of the file in which the rows of a table of one page lie."""
    with closing(sqlite3.connect(store)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (table,))
        [(size,)] = database.execute("PRAGMA page_size")
    start = (page - 1) * size
    return range(start + int.from_bytes(store.read_bytes()[start + 5:start + 7], "big"), start + size)


def test_no_garbled_byte_of_a_report_gives_a_wrong_total_or_stops_the_rest(sink):
    sink.push(*map(final, "abc"))
    whole = sink.get("/v1/pull", job="etl")
    sink.stop()
    store, chance, noticed = sink.data / "sink.db", random.Random(1), 0
    sound = store.read_bytes()
    for offset in chance.sample([*rows_of(store, "attempts"), *rows_of(store, "layouts")], TRIES):
        garbled = bytearray(sound)
        garbled[offset] ^= chance.randrange(1, 256)
        store.write_bytes(garbled)
        sink.start()
        page = sink.get("/v1/pull", job="etl")
        sink.metrics()
        sink.stop()
        if page == whole:
            continue
        noticed += 1
        served = [one for one in page["reports"] if one["counters"]]
        assert page["damaged"] and all(one in whole["reports"] for one in served), offset
        assert page["totals"]["counters"].get("cpu_ns", 0) == sum(CPU_NS[one["worker"]] for one in served)
        assert set(page["totals"]["counters"]) <= set(page["totals"].get("approximate", []))
    assert noticed > TRIES / 2


def test_a_corrupt_page_stops_neither_other_pushes_nor_retention(start_sink):
    sink = start_sink()
    workers = [f"w{number:03}" for number in range(300)]
    sink.push(*(report(worker, state="exited", host="QZJXKVW" * (worker == "w150")) for worker in workers))
    # Deleting a row rewrites the pages beside it, so this run keeps the next one away from the corrupt page.
    sink.push(*(report(worker, job="other", state="exited") for worker in workers))
    sink.stop()
    store = bytearray((sink.data / "sink.db").read_bytes())
    store[store.rindex(b"QZJXKVW") // 4096 * 4096] = 0xFF  # the type of the page
    (sink.data / "sink.db").write_bytes(store)
    sink.start()
    page = sink.get("/v1/pull", job="etl")
    assert [one["worker"] for one in page["reports"]] == workers
    assert "w150" in named(page) and len(page["damaged"]) < 150

    sink.push(report("w150", seq=2), status=503)
    sink.push(report(job="new", state="exited"))
    sink.options += ("--retention", "1ms")
    sink.restart()
    wait_for(lambda: not sink.jobs(job="new"), "retention")
