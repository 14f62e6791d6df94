"""Wrong wall clocks: the sink's, and those of its agents."""

import time

import pytest

from receivers import Prometheus
from sink_server import report
from stepped_clock import DAY, SteppedClock
from support import wait_for

from .test_store import load_sample, query


@pytest.fixture
def clock(tmp_path):
    return SteppedClock(tmp_path / "clock")


def now_ms(days=0):
    return int((time.time() + days * DAY) * 1000)


def await_retention(sink):
    """The size of the store is taken in the same transaction, so a change shows that retention has run."""
    for _ in range(2):
        size = sink.metrics()["proctally_sink_store_bytes"]
        sink.push(report(str(size), job="filler", labels={f"x{number}": "v" * 1000 for number in range(16)}))
        wait_for(lambda: sink.metrics()["proctally_sink_store_bytes"] > size, "retention")


def is_scraped(sink):
    return any('job="etl"' in key for key in sink.metrics())


def test_a_step_forward_deletes_hides_and_loses_nothing(start_sink, clock):
    sink = start_sink(wrapper=clock.wrapper)
    sink.push(report(run_id="done", state="exited"), report(run_id="live"))
    clock.set(40 * DAY)
    await_retention(sink)
    assert is_scraped(sink)
    assert {run["run_id"]: run["workers"]["lost"] for run in sink.jobs(job="etl")} == {"live": 0, "done": 0}


@pytest.mark.parametrize("first, second", [(0, 40), (-40, 0)])
def test_a_start_with_a_wrong_clock_deletes_nothing(start_sink, clock, first, second):
    clock.set(first * DAY)
    sink = start_sink(wrapper=clock.wrapper)
    sink.push(report(state="exited"))
    clock.set(second * DAY)
    sink.restart()
    await_retention(sink)
    assert is_scraped(sink)


@pytest.mark.parametrize("stored, present", [(0, 40), (40, 0)])
def test_an_upgrade_with_a_wrong_clock_deletes_nothing(start_sink, tmp_path, clock, stored, present):
    other = f"INSERT INTO runs VALUES (NULL, 'other', '', 0, 0, {now_ms(stored)})"
    ended = f"UPDATE runs SET received_ms = {now_ms()}; UPDATE attempts SET deadline_ms = 0;"
    load_sample(tmp_path, ended + other, version=2)
    clock.set(present * DAY)
    sink = start_sink(wrapper=clock.wrapper)
    await_retention(sink)
    assert len(sink.reports()) == 3


def test_runs_expire_after_a_step_back(start_sink, clock):
    sink = start_sink("--retention", "1s", "--metrics-window", "1s", wrapper=clock.wrapper)
    sink.push(report(run_id="done", state="exited"), report(run_id="live"))
    clock.set(-40 * DAY)
    wait_for(lambda: len(sink.jobs()) == 1 and not is_scraped(sink))


def test_a_runs_age_is_kept_across_a_restart(start_sink):
    sink = start_sink("--metrics-window", "500ms")
    sink.push(report(state="exited"))
    wait_for(lambda: not is_scraped(sink))
    sink.stop()
    sink.start()
    assert not is_scraped(sink)


def test_a_damaged_uptime_deletes_nothing(sink):
    sink.push(report(state="exited"))
    sink.stop()
    query(sink.data / "sink.db", "UPDATE clock SET uptime_ms = uptime_ms + (1 << 40)")
    sink.start()
    await_retention(sink)
    assert is_scraped(sink) and "clock was damaged" in sink.log()


def latest(sink):
    return sink.get("/v1/pull", job="etl", limit=0)["run_id"]


def test_a_start_in_the_future_does_not_stay_the_latest(start_sink, clock):
    sink = start_sink(wrapper=clock.wrapper)
    sink.push(report(run_id="future", started_ms=now_ms(1)))
    assert latest(sink) == "future"
    sink.push(report(run_id="real", started_ms=now_ms()))
    sink.push(report(run_id="future", started_ms=now_ms(1), seq=2))
    sink.push(report(run_id="late", started_ms=now_ms(-1)))
    assert latest(sink) == "real"
    clock.set(2 * DAY)
    assert latest(sink) == "real"


@pytest.mark.parametrize("sink_days, agent_days", [(-40, 0), (40, 0), (40, 40)])
def test_each_new_run_is_the_latest_through_a_wrong_clock(start_sink, clock, sink_days, agent_days):
    sink = start_sink(wrapper=clock.wrapper)
    for run_id, wrong in ("d", 0), ("c", 1), ("b", 1), ("a", 0):
        clock.set(wrong * sink_days * DAY)
        sink.push(report(run_id=run_id, started_ms=now_ms(wrong * agent_days) - ord(run_id)))
        assert latest(sink) == run_id


def test_forwarded_samples_keep_their_time_through_a_short_step(start_sink, clock, tmp_path):
    with Prometheus(tmp_path / "peer").start() as database:
        options = ("--remote-write", database.url + "/api/v1/write", "--remote-write-interval", "2s")
        sink = start_sink(*options, wrapper=clock.wrapper)
        wait_for(lambda: database.query("proctally_sink_pushes_total"))
        clock.set(40 * DAY)
        sink.push(report(state="exited", counters={"cpu_ns": 10**9}))
        wait_for(lambda: database.value("proctally_cpu_seconds_total") == 1)


def test_what_was_forwarded_under_a_wrong_clock_is_sent_again(start_sink, clock, tmp_path):
    with Prometheus(tmp_path / "peer").start() as database:
        clock.set(-40 * DAY)
        options = ("--remote-write", database.url + "/api/v1/write", "--remote-write-interval", "50ms")
        sink = start_sink(*options, wrapper=clock.wrapper)
        sink.push(report(state="exited", counters={"cpu_ns": 10**9}))
        wait_for(lambda: database.query("proctally_cpu_seconds_total", time=time.time() - 40 * DAY + 60))
        clock.set(0)
        wait_for(lambda: database.value("proctally_cpu_seconds_total") == 1)
