"""The file in which a sink keeps how far it has forwarded."""

import sqlite3
import subprocess
import time
from contextlib import closing

from receivers import HeldPort, ScriptedServer
from sink_server import report
from support import ROOT, SINK, wait_for


def test_progress_of_format_1_is_kept_until_a_receiver_answers(sink, start_sink):
    sink.stop()
    progress, sample = sink.data / "forwarded", (ROOT / "tests/data/sink/forwarded-1").read_text()
    progress.write_text(sample)
    with ScriptedServer(lambda request: (503, b"")) as receiver:
        sink = start_sink("--remote-write", receiver.url)
        wait_for(lambda: receiver.requests, "a round")
        sink.stop()
    # A file that the sink could not read would by now hold the time of its start.
    assert progress.read_text() == sample


def test_a_start_forwards_the_runs_that_came_after_its_progress(sink):
    def forwards_the_run(progress_ms):
        progress.write_text(f"1 {progress_ms}\n")
        with ScriptedServer(lambda request: (200, b"")) as receiver:
            sink.options = ("--remote-write", receiver.url, "--remote-write-interval", "20ms")
            sink.start()
            wait_for(lambda: len(receiver.requests) >= 2, "a whole round")
            sink.stop()
        # Snappy leaves the first use of a name as it is.
        return b"QZJXKVW" in receiver.requests[0].body

    sink.push(report("QZJXKVW", state="exited", counters={"cpu_ns": 1}))
    sink.stop()
    progress, now_ms, hour_ms = sink.data / "forwarded", int(time.time()) * 1000, 3600_000
    with closing(sqlite3.connect(sink.data / "sink.db")) as store, store:
        store.execute("UPDATE runs SET received_ms = ?", (now_ms - 2 * hour_ms,))
    assert not forwards_the_run(now_ms - hour_ms)
    assert forwards_the_run(now_ms - 3 * hour_ms)
    assert int(progress.read_text().removeprefix("1 ")) >= now_ms


def test_newer_progress_is_refused_untouched(sink):
    sink.stop()
    progress = sink.data / "forwarded"
    progress.write_text("2 later\n")
    with HeldPort() as nobody:
        command = [SINK, "--listen", "127.0.0.1:0", "--data", sink.data, "--remote-write", nobody.url]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "from a newer proctally-sink" in result.stderr
    assert progress.read_text() == "2 later\n"
