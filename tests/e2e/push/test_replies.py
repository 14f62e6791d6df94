"""Whatever a server answers, a request ends within its limits of size and time."""

import contextlib
import json
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from agents import Running, dump, flush, multiply_spooled, run, spooled
from receivers import HeldPort, RawServer, ScriptedServer, accept
from sink_server import SinkServer, report
from stepped_clock import DAY, SteppedClock
from support import MIB, ROOT, proctally, wait_for

OK = b"HTTP/1.1 200 OK\r\n"


def without_end(opening, piece, pause_s=0, sent=None):
    """A server that repeats `piece` until the client hangs up. Adds the length of each to the list `sent`."""

    def serve(connection):
        connection.recv(65536)
        connection.sendall(opening)
        while True:
            connection.sendall(piece)
            if sent is not None:
                sent.append(len(piece))
            time.sleep(pause_s)

    return RawServer(serve)


@pytest.mark.parametrize("opening, piece, cause", [
    (OK + b"\r\n", b" " * 65536, "the answer is over"),
    (OK + b"Content-Length: 99999999999\r\n\r\n", b" " * 65536, "the answer is over"),
    (OK, b"X-Padding: " + b"x" * 1000 + b"\r\n", "headers are over 256 KiB"),
    (b"", b"HTTP/1.1 102 Processing\r\n\r\n" * 100, "headers are over 256 KiB"),
], ids=["body", "stated length", "headers", "interim answers"])
def test_a_reply_without_end_is_cut_off_and_loses_nothing(opening, piece, cause, tmp_path):
    sent = []
    with without_end(opening, piece, sent=sent) as server:
        assert cause in proctally("dump", server.url, status=1).stderr
        assert sum(sent) < 200 * MIB, "128 MiB, and what the sockets hold"
        with Running("--sink", server.url) as agent:
            assert cause in agent.first_warning()
    assert len(spooled(tmp_path)) == 1


def read_a_reply_that_drips(folder):
    with without_end(OK + b"\r\n", b"  ", 0.5) as server:
        assert "too slow" in proctally("dump", server.url, status=1, timeout=60).stderr


def push_to_headers_that_drip(folder):
    with without_end(OK, b"X-Padding: x\r\n", 0.5) as server, \
            Running("--remote-write", server.url, "--state-dir", folder) as agent:
        assert "slow" in agent.first_warning()


def forward_to_a_reply_that_drips(folder):
    with without_end(OK + b"\r\n", b"  ", 0.5) as server, \
            SinkServer(folder, "--remote-write", server.url) as sink:
        wait_for(lambda: "too slow" in sink.log(), "the sink to give up", pause=0.5)


def read_a_large_reply_over_a_slow_link(folder):
    body = json.dumps({"format": 1, "reports": [report(f"w{i}") for i in range(8000)]}).encode()

    def serve(connection):
        connection.recv(65536)
        connection.sendall(OK + b"Content-Length: %d\r\n\r\n" % len(body))
        step = len(body) // 36 + 1
        for at in range(0, len(body), step):
            time.sleep(0.5)
            connection.sendall(body[at:at + step])

    with RawServer(serve) as server:
        assert len(dump(server.url, "--job", "etl")["reports"]) == 8000


def push_a_large_request_over_a_slow_link(folder):
    """The sockets take in the whole request, so to the agent the link looks silent."""
    with HeldPort() as dead:
        run("--sink", dead.url, "--state-dir", folder, "--flush-timeout", "0")
    multiply_spooled(folder, 19)
    ended = threading.Event()

    def answer(request):
        if len(request.reports) > len(server.requests[0].reports) // 2 + 1:
            ended.wait()
        return accept(request)

    with ScriptedServer(answer) as server, contextlib.ExitStack() as stack:
        stack.callback(ended.set)
        assert "delivered" in flush("--state-dir", folder, "--sink", server.url)
    assert len({own["attempt"] for request in server.requests[1:] for own in request.reports}) == 20


def test_a_reply_that_drips_is_given_up_and_a_slow_link_still_works(tmp_path):
    """Each case takes over 15 s of waiting, so they run together."""
    cases = (read_a_reply_that_drips, push_to_headers_that_drip, forward_to_a_reply_that_drips,
             read_a_large_reply_over_a_slow_link, push_a_large_request_over_a_slow_link)
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(lambda case: case(tmp_path / case.__name__), cases))


@pytest.mark.parametrize("offset_s", [-40 * DAY, 40 * DAY])
def test_a_date_in_retry_after_is_read_on_the_servers_clock(offset_s, tmp_path):
    shutil.copytree(ROOT / "tests/data/state-1", tmp_path / "state/proctally")
    times = []

    def answer(request):
        times.append(time.monotonic())
        now = time.time()
        dates = {"Date": formatdate(now, usegmt=True), "Retry-After": formatdate(now + 1, usegmt=True)}
        return (503, b"", dates) if len(times) == 1 else accept(request)

    with ScriptedServer(answer) as server:
        flush("--sink", server.url, env=os.environ | SteppedClock(tmp_path / "clock", offset_s).environment)
    assert times[1] - times[0] >= 1
