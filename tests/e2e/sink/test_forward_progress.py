"""The file in which a sink keeps how far it has forwarded."""

import subprocess
import time

import pytest

from receivers import HeldPort, Prometheus, ScriptedServer
from sink_server import report
from support import ROOT, SINK, wait_for

from .test_store import load_sample, query

SAMPLE = (ROOT / "tests/data/sink/forwarded-2").read_text()  # of a store that has run for a day
HOUR_MS = 3600_000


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


def forwards(sink, progress, name):
    """Does a start with that progress forward the name?"""
    (sink.data / "forwarded").write_text(progress)
    with ScriptedServer(lambda request: (200, b"")) as receiver:
        sink.options = ("--retention", "0", "--remote-write", receiver.url, "--remote-write-interval", "20ms")
        sink.start()
        wait_for(lambda: len(receiver.requests) >= 2, "a whole round")
        sink.stop()
    # Snappy leaves the first use of a name as it is.
    return name in receiver.requests[0].body


def test_progress_of_format_1_holds_for_an_upgraded_store(start_sink, tmp_path):
    now_ms = int(time.time()) * 1000
    older = f"UPDATE runs SET received_ms = {now_ms - 2 * HOUR_MS}, run_id = 'QZJXKVW';"
    newer = f"INSERT INTO runs VALUES (NULL, 'other', '', 0, 0, {now_ms})"
    load_sample(tmp_path, older + newer, version=2)
    sink = start_sink()
    sink.stop()
    assert not forwards(sink, f"1 {now_ms - HOUR_MS}\n", b"QZJXKVW")
    assert forwards(sink, f"1 {now_ms - 3 * HOUR_MS}\n", b"QZJXKVW")
    format, time_ms, _ = (sink.data / "forwarded").read_text().split()
    assert format == "2" and int(time_ms) >= now_ms


def age_store(sink, hours):
    sink.stop()
    query(sink.data / "sink.db", f"UPDATE clock SET uptime_ms = {hours * HOUR_MS}, checksum = NULL")


@pytest.mark.parametrize(
    "progress, again",
    [(SAMPLE, False), ("7" + SAMPLE[1:], False), (SAMPLE.replace(" 8", " 9", 1), True), ("", True)],
    ids=["sound", "format", "time", "empty"],
)
def test_progress_that_is_damaged_forwards_every_run_again(sink, progress, again):
    sink.push(report("QZJXKVW", state="exited"))
    age_store(sink, 48)
    assert forwards(sink, progress, b"QZJXKVW") == again
    assert ("is damaged" in sink.log()) == again


def test_progress_ahead_of_a_restored_store_skips_no_run(sink):
    sink.push(report("QZJXKVW", state="exited"))
    sink.stop()
    assert forwards(sink, SAMPLE, b"QZJXKVW")


def test_a_backlog_of_several_batches_is_forwarded_at_once_and_whole(sink, tmp_path):
    for job in "ab":
        sink.push(*(report(job=job, run_id=str(number), state="exited") for number in range(6000)))
    with Prometheus(tmp_path / "peer").start() as database:
        sink.options = ("--remote-write", database.url + "/api/v1/write", "--remote-write-interval", "1h")
        sink.restart()
        wait_for(lambda: database.value("sum(proctally_worker_attempts)") == 12000, pause=0.2)


def test_newer_progress_is_refused_untouched(sink):
    sink.stop()
    progress = sink.data / "forwarded"
    progress.write_text("3 later\n")
    with HeldPort() as nobody:
        command = [SINK, "--listen", "127.0.0.1:0", "--data", sink.data, "--remote-write", nobody.url]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "from a newer proctally-sink" in result.stderr
    assert progress.read_text() == "3 later\n"


def test_a_header_that_remote_write_reserves_is_refused_by_name(tmp_path):
    (tmp_path / "sink.yaml").write_text("remote_write_http: {headers: {Content-Encoding: gzip}}")
    command = [SINK, "--config", "sink.yaml", "--listen", "127.0.0.1:0", "--data", "data"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0 and "reserves the header Content-Encoding" in result.stderr
