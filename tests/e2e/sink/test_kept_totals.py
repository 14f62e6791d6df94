"""The totals of a large run, which the sink keeps as reports arrive. tests/unit has the random comparison."""

import released
from sink_server import report
from support import wait_for

from .test_damage import named, spoil
from .test_store import query

WORKERS = 50


def figures(number, seq=1, **fields):
    maps = {"counters": {"cpu_ns": 100 * seq + number}, "gauges": {"rss_bytes": seq}}
    return report(f"w{number}", seq=seq, **maps, **fields)


def cpu_ns(seq):
    return sum(100 * seq + number for number in range(WORKERS))


def wait_until_kept(sink, state=0):
    """Until the run's totals are stored, with sums for attempts in that state."""
    sql = f"SELECT 1 FROM run_summaries JOIN run_sums USING (run) WHERE state = {state}"
    wait_for(lambda: query(sink.data / "sink.db", sql + " AND run_summaries.packed != x''"), "kept totals")


def test_totals_outlast_a_kill_and_are_read_without_the_attempts(sink):
    sink.push(*map(figures, range(WORKERS)))
    wait_until_kept(sink)
    states = ["exited"] * 10 + ["running"] * (WORKERS - 10)
    sink.push(*(figures(number, 2, state=state) for number, state in enumerate(states)))
    sink.restart()
    whole, listed = sink.totals(), sink.jobs()
    assert (whole["counters"], whole["gauges"]) == ({"cpu_ns": cpu_ns(2)}, {"rss_bytes": 80})
    assert listed[0]["totals"] == whole and listed[0]["workers"]["exited"] == 10

    spoil(sink, "UPDATE attempts SET numbers = x'0202' WHERE worker = 'w20'")
    assert (sink.totals(), sink.jobs()) == (whole, listed)
    page = sink.get("/v1/pull", job="etl")
    assert named(page) == ["w20"] and page["totals"]["counters"] == {"cpu_ns": cpu_ns(2) - 220}
    sink.push(figures(20, 3))
    assert sink.totals()["counters"] == {"cpu_ns": cpu_ns(2) + 100}
    wait_until_kept(sink)
    assert sink.totals()["counters"] == {"cpu_ns": cpu_ns(2) + 100}


def test_damaged_totals_are_not_believed(sink):
    sink.push(*map(figures, range(WORKERS)))
    wait_until_kept(sink)
    spoil(sink, "UPDATE run_sums SET packed = x'6402000002000200'")
    assert sink.totals()["counters"] == {"cpu_ns": cpu_ns(1)}


def test_a_lost_worker_leaves_the_kept_gauges(start_sink):
    sink = start_sink("--lost-after", "1s")
    sink.push(figures(0), *(figures(number, report_interval_ms=10**6) for number in range(1, WORKERS)))
    wait_until_kept(sink, state=3)
    totals = sink.totals()
    assert totals["gauges"] == {"rss_bytes": WORKERS - 1} and "lost" in totals["approximate"]["cpu_ns"]
    assert sink.jobs()[0]["workers"]["lost"] == 1


@released.needs_release
def test_a_large_run_from_the_released_sink_gets_its_totals(start_sink):
    sink = start_sink(wrapper=released.SINK_WRAPPER)
    sink.push(*map(figures, range(WORKERS)))
    before = sink.totals()
    sink.wrapper = ()
    sink.restart()
    wait_until_kept(sink)
    assert sink.totals() == before
