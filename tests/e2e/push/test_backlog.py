"""A large spool costs each `run` no more than a small one, and is delivered all the same."""

import os
import re
import subprocess

import pytest

from agents import PATIENTLY, Running, flush, multiply_spooled, run, spooled
from receivers import HeldPort, Prometheus, Pushgateway, ScriptedServer, accept
from sink_server import SinkServer
from support import AGENT, read_reports, wait_for

BACKLOG = 1000
PART = 16


def leave_backlog(tmp_path, *options, count=BACKLOG):
    run(*options, "--worker", "first", "--flush-timeout", "0")
    multiply_spooled(tmp_path / "state/proctally", count - 1)


def attempts_touched(tmp_path, *options):
    """How many attempts a `run` names in its system calls."""
    trace = tmp_path / "trace"
    if subprocess.run(["strace", "-o", trace, "true"]).returncode != 0:
        pytest.skip("tracing is not allowed here")
    subprocess.run(["strace", "-f", "--seccomp-bpf", "-e", "trace=%file", "-o", trace,
                    AGENT, "run", "--quiet", *options, "--", "true"], check=True)
    return len(set(re.findall(r'(?:"|reports/)([0-9a-f]{16}-[0-9a-f]{16})"', trace.read_text())))


@pytest.mark.parametrize("option", ["--sink", "--remote-write", "--pushgateway"])
def test_a_run_that_cannot_push_leaves_a_large_backlog_unread(option, tmp_path):
    with HeldPort() as dead:
        leave_backlog(tmp_path, option, dead.url)
        assert 1 <= attempts_touched(tmp_path, option, dead.url, "--flush-timeout", "300ms") <= PART + 1
    assert len(spooled(tmp_path)) == BACKLOG + 1


def test_a_short_run_delivers_a_part_of_the_backlog_and_a_long_one_the_rest(tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.kill()
        leave_backlog(tmp_path, "--sink", sink.url)
        sink.start()
        touched = attempts_touched(tmp_path, "--sink", sink.url, "--job", "own", *PATIENTLY)
        assert [found["state"] for found in sink.reports("own")] == ["exited"]
        delivered = len(sink.reports())
        assert 2 <= delivered < BACKLOG and touched <= delivered + PART
        with Running("--sink", sink.url, "--report-interval", "1h", *PATIENTLY) as agent:
            wait_for(lambda: len(spooled(tmp_path)) == 1)
            assert agent.finish() == []
        assert [found["state"] for found in sink.reports()] == ["exited"] * (BACKLOG + 1)
    assert list(tmp_path.glob("state/proctally/*/spool/*")) == []


def test_a_short_run_delivers_the_whole_of_a_small_backlog(tmp_path):
    with ScriptedServer(lambda request: (503, b"")) as server:
        leave_backlog(tmp_path, "--sink", server.url, count=PART - 1)
        server.answer = accept
        assert run("--sink", server.url, *PATIENTLY, command=("true",)) == []
    assert spooled(tmp_path) == []


def test_refused_reports_are_read_by_one_agent_only_and_stay_for_flush(tmp_path):
    with ScriptedServer(lambda request: (503, b"")) as server:
        leave_backlog(tmp_path, "--sink", server.url, count=40)
        server.answer = lambda request: (409, b"")
        assert "left 40 reports" in flush(status=1)
        server.answer = accept
        assert run("--sink", server.url, *PATIENTLY) == []
        assert attempts_touched(tmp_path, "--sink", server.url, *PATIENTLY) == 1
        assert "delivered 40 reports" in flush()


def test_a_backlog_of_many_parts_reaches_prometheus_and_the_pushgateway_in_order(tmp_path):
    with Prometheus(tmp_path / "a") as prometheus, Pushgateway(tmp_path / "b") as gateway:
        options = ("--remote-write", prometheus.url + "/api/v1/write", "--pushgateway", gateway.url,
                   "--worker", "w", "--dump", tmp_path / "dump")
        for _ in range(2 * PART + 3):
            run(*options, "--flush-timeout", "0")
        for age, journal in enumerate(sorted(tmp_path.glob("state/proctally/*/reports/*"), key=started_ms)):
            os.utime(journal, (age, age))  # file times can be too coarse to order such short runs
        prometheus.start()
        gateway.start()
        assert run(*options, *PATIENTLY) == [], "Prometheus refuses a sample that is out of order"
        assert prometheus.value("count_over_time(proctally_cpu_seconds_total[1h])") >= 2 * PART + 4
        [group] = gateway.groups()
    [sample] = group["proctally_cpu_seconds_total"]["metrics"]
    assert float(sample["value"]) == read_reports(tmp_path / "dump")[0]["counters"]["cpu_ns"] / 1e9
    assert spooled(tmp_path) == []


def started_ms(journal):
    return int(re.search(r'"started_ms":(\d+)', journal.read_text())[1])
