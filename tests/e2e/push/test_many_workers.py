"""An agent with so many workers that the idle ones only send heartbeats."""

import json
import shutil
import subprocess
import time

import pytest

import released
from agents import PATIENTLY, Running, flush, journaled, spooled
from sink_server import SinkServer
from support import proctally, read_reports, wait_for

IDLE = 309
WOKEN = 10
WOKEN_BYTES = 4000
WORKERS = IDLE + WOKEN + 1
PACED = 65  # the fewest workers with which the checkpoint is not saved in every round
INTERVALS = ("--interval", "200ms", "--report-interval", "200ms")
HEARTBEAT_MS = 1000  # 320 workers are 5 times 64, so an idle one reports in every fifth round


@pytest.fixture
def start_cat(spawn, tmp_path):
    """Starts a `cat` that the agent of `watching` selects, and that is idle until it is written to."""
    (tmp_path / "cat").symlink_to(shutil.which("cat"))
    return lambda: spawn(tmp_path / "cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def watching(tmp_path, sink):
    return Running("--match", f"^{tmp_path}/cat", "--no-bpf", *INTERVALS, *PATIENTLY, "--sink", sink.url,
                   "--dump", tmp_path / "dump.json", verb="watch")


def echo(cat, size=1):
    cat.stdin.write(b"x" * size)
    assert len(cat.stdout.read(size)) == size


def now_ms():
    return time.time_ns() // 1_000_000


def written(report):
    return report["counters"]["io_write_bytes"]


def by_worker(reports):
    return {report["worker"]: report for report in reports}


def totals(reports):
    """Of each worker's last report."""
    return {report["worker"]: (report["seq"], report["counters"]) for report in reports}


def wait_until_all_report(sink, after_ms):
    def latest():
        reports = sink.reports()
        return len(reports) == WORKERS and all(report["time_ms"] > after_ms for report in reports) and reports

    return wait_for(latest, "a report of every worker", pause=0.3)


@pytest.mark.parametrize("wrapper, reader", [
    pytest.param((), proctally, id="this version"),
    pytest.param(released.SINK_WRAPPER, released.proctally, id="the release", marks=released.needs_release),
])
def test_idle_workers_stay_alive_and_a_woken_one_reports_at_once(wrapper, reader, start_cat, tmp_path):
    def read(*source):
        return json.loads(reader("dump", *source, "--job", "etl", "--format", "json").stdout)["reports"]

    busy, *woken = (start_cat() for _ in range(1 + WOKEN))
    for _ in range(IDLE):
        start_cat().stdout.close()

    with SinkServer(tmp_path, wrapper=wrapper) as sink, watching(tmp_path, sink) as agent:
        # A worker is lost when its seq stands still for three of the intervals that its reports name.
        first = by_worker(wait_until_all_report(sink, 0))
        since_ms = now_ms()
        wait_until_all_report(sink, since_ms)
        for reports in sink.reports(), read(sink.url), read():
            assert len(reports) == WORKERS
            for report in reports:
                assert (report["state"], report["report_interval_ms"]) == ("running", HEARTBEAT_MS)
                assert report["seq"] > first[report["worker"]]["seq"] and report["time_ms"] > since_ms

        # The busy worker reports in every round, so its reports count the rounds.
        for cat in woken:
            echo(cat, WOKEN_BYTES)
        woken_ms = now_ms()

        def rounds_ms():
            echo(busy)
            reports = journaled(tmp_path) if now_ms() > woken_ms + HEARTBEAT_MS else []
            times_ms = [report["time_ms"] for report in reports
                        if 0 < written(report) < WOKEN_BYTES and report["time_ms"] > woken_ms]
            return len(times_ms) >= 3 and times_ms

        # The first of those rounds may have begun before the workers woke.
        third_round_ms = wait_for(rounds_ms, "three rounds")[2]
        told = {report["worker"] for report in journaled(tmp_path)
                if written(report) == WOKEN_BYTES and report["time_ms"] < third_round_ms}
        assert len(told) == WOKEN

        agent.process.terminate()
        assert agent.finish() == []
        last = by_worker(journaled(tmp_path))
        assert [report["state"] for report in last.values()] == ["detached"] * WORKERS
        assert totals(sink.reports()) == totals(read_reports(tmp_path / "dump.json")) == totals(last.values())
        assert spooled(tmp_path) == []


@pytest.mark.parametrize("deleted", ["*/spool", "*"], ids=["the spool", "the host's folder"])
def test_heartbeats_are_spooled_again_after_a_deletion_and_outlive_a_kill(deleted, start_cat, tmp_path):
    for _ in range(WORKERS):
        start_cat().stdout.close()
    with SinkServer(tmp_path) as sink, watching(tmp_path, sink) as agent:
        wait_until_all_report(sink, 0)
        wait_until_all_report(sink, now_ms())
        sink.kill()
        [folder] = tmp_path.glob(f"state/proctally/{deleted}")
        folder.rename(tmp_path / "gone")

        def removed():
            shutil.rmtree(tmp_path / "gone", ignore_errors=True)  # the agent may still be adding to it
            return not (tmp_path / "gone").exists()

        wait_for(removed)
        wait_for(lambda: len(spooled(tmp_path)) == len(totals(journaled(tmp_path))) == WORKERS, pause=0.3)
        agent.kill()

        sink.start()
        flush()
        assert totals(sink.reports()) == totals(journaled(tmp_path))


@pytest.mark.parametrize("journals", ["kept", "deleted"])
def test_a_restart_from_a_checkpoint_that_lags_many_workers_counts_each_byte_once(
    journals, start_cat, tmp_path
):
    def wait_until_written(size):
        wait_for(lambda: sum(map(written, sink.reports())) >= size, f"{size} bytes", pause=0.1)

    def wait_until_running(count):
        since_ms = now_ms()
        wait_for(lambda: count == sum(report["state"] == "running" and report["time_ms"] > since_ms
                                      for report in sink.reports()), f"{count} workers", pause=0.1)

    early, *_ = (start_cat() for _ in range(PACED))
    with SinkServer(tmp_path) as sink:
        with watching(tmp_path, sink) as agent:
            wait_until_running(PACED)
            agent.process.terminate()
            agent.finish()
        [checkpoint] = tmp_path.glob("state/proctally/*/watch/*.json")
        saved = checkpoint.read_bytes()

        with watching(tmp_path, sink):
            wait_until_running(PACED)
            late = start_cat()
            echo(early, 1000)
            echo(late, 200)
            wait_until_written(1200)
        checkpoint.write_bytes(saved)
        if journals == "deleted":
            shutil.rmtree(checkpoint.parent.with_name("reports"))
        echo(early, 30)

        with watching(tmp_path, sink) as agent:
            wait_until_running(PACED + 1)
            echo(late, 4)
            wait_until_written(1234)
            agent.process.terminate()
            agent.finish()
        reports = sink.reports()
    assert sorted(filter(None, map(written, reports))) == [4, 200, 1030]
    assert sorted(report["state"] for report in reports) == ["detached"] * (PACED + 1) + ["running"]


def test_idle_workers_keep_their_totals_through_a_kill_of_the_agent(start_cat, tmp_path):
    cats = [start_cat() for _ in range(WORKERS)]

    def all_are_saved():
        [path] = tmp_path.glob("state/proctally/*/watch/*.json")
        saved = [attempt["report"] for attempt in json.loads(path.read_text())["attempts"]]
        return [written(report) for report in saved] == [WOKEN_BYTES] * WORKERS

    with SinkServer(tmp_path) as sink:
        with watching(tmp_path, sink) as agent:
            wait_until_all_report(sink, 0)
            for cat in cats:
                echo(cat, WOKEN_BYTES)
            wait_for(all_are_saved, "a checkpoint of every worker", pause=0.3)
            before = by_worker(wait_until_all_report(sink, now_ms()))
            agent.kill()
        for cat in cats:
            echo(cat)
        restarted_ms = now_ms()
        with watching(tmp_path, sink):
            after = wait_until_all_report(sink, restarted_ms)
    for report in after:
        earlier = before[report["worker"]]
        assert (report["attempt"], written(report)) == (earlier["attempt"], WOKEN_BYTES + 1)
        assert report["peaks"]["rss_peak_bytes"] >= earlier["peaks"]["rss_peak_bytes"] > 0
