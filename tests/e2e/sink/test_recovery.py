"""After a flood, the sink serves again by itself. No idle timeout comes to its help here."""

import json
import os
import resource
import select
import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest

from sink_server import report
from support import wait_for

from .test_limits import dial, unread_bytes

HALF_A_PUSH = b"POST /v1/push HTTP/1.1\r\nContent-Length: 999\r\n\r\n{"
UNFINISHED = pytest.mark.parametrize("text", [b"", b"GET /hea", HALF_A_PUSH], ids=["silent", "line", "body"])


@contextmanager
def stopped(sink):
    sink.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, sink.process.pid, os.WSTOPPED)
    yield
    sink.process.send_signal(signal.SIGCONT)


def descriptors(sink):
    return len(os.listdir(f"/proc/{sink.process.pid}/fd"))


def test_connections_that_all_close_at_once_leave_room(start_sink):
    sink = start_sink("--max-connections", "10", "--idle-timeout", "1h")
    before = descriptors(sink)
    clients = [dial(sink) for _ in range(80)]
    wait_for(lambda: descriptors(sink) >= before + 74)
    with stopped(sink):
        for client in clients:
            client.close()
    sink.push(report())


@UNFINISHED
def test_a_backlog_of_closed_connections_leaves_room(start_sink, text):
    sink = start_sink("--max-connections", "10", "--idle-timeout", "1h")
    with stopped(sink):
        for _ in range(100):
            dial(sink, text).close()
    sink.push(report())
    wait_for(lambda: sink.metrics()["proctally_sink_connections"] == 1)


@UNFINISHED
def test_a_flood_that_stays_open_does_not_silence_the_sink(start_sink, text):
    sink = start_sink("--max-connections", "10", "--idle-timeout", "1h")
    with ExitStack() as clients:
        for _ in range(200):
            clients.enter_context(dial(sink, text))
        assert sink.request("GET", "/healthz").status == 429
    wait_for(lambda: sink.request("GET", "/healthz").status == 200)


def test_running_out_of_descriptors_passes(start_sink):
    sink = start_sink("--idle-timeout", "1h")
    usual = resource.prlimit(sink.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(sink.process.pid, resource.RLIMIT_NOFILE, (descriptors(sink) + 5, usual[1]))
    with ExitStack() as clients:
        for _ in range(20):
            clients.enter_context(dial(sink))
        wait_for(lambda: "cannot accept" in sink.log())
        resource.prlimit(sink.process.pid, resource.RLIMIT_NOFILE, usual)
        sink.push(report())


def test_a_client_that_drips_is_closed_and_a_steady_one_is_not(start_sink):
    sink = start_sink("--idle-timeout", "1s")
    endless = b"POST /v1/push HTTP/1.1\r\nContent-Length: 8000000\r\n\r\n"
    with dial(sink, endless) as steady, dial(sink, endless) as body, dial(sink, b"GET /") as line:
        dripping = {body, line}

        def all_closed():
            steady.sendall(b" " * 4096)
            dripping.difference_update(select.select(dripping, [], [], 0)[0])
            for client in dripping:
                client.send(b"x")
            return not dripping

        wait_for(all_closed, pause=0.05)
        assert not select.select([steady], [], [], 0)[0]


def test_pushes_whose_clients_have_left_are_not_worked_off(sink):
    """Together they are seconds of work, which would stand before every later push."""
    body = json.dumps({"reports": [report(f"w{number}", run_id="RUN") for number in range(10000)]}).encode()
    head = b"POST /v1/push HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body)
    with ExitStack() as clients:
        for number in range(60):
            clients.enter_context(dial(sink, head + body.replace(b"RUN", b"%03d" % number)))
        wait_for(lambda: unread_bytes(sink) < 20000)  # the first answers stay unread
    sink.push(report())
    attempts = [run["attempts"] for run in sink.jobs()]
    assert attempts[0] == 1 and set(attempts[1:]) == {10000} and len(attempts) < 60


def test_a_reader_of_the_file_holds_up_no_push(sink):
    sink.push(report("before"))
    with closing(sqlite3.connect(sink.data / "sink.db", isolation_level=None)) as outsider:
        outsider.execute("BEGIN")
        outsider.execute("SELECT * FROM runs").fetchall()
        sink.push(report("during"))
    assert len(sink.reports()) == 2
