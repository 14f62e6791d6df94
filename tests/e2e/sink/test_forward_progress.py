"""The file in which a sink keeps how far it has forwarded."""

import subprocess

from receivers import HeldPort, ScriptedServer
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


def test_newer_progress_is_refused_untouched(sink):
    sink.stop()
    progress = sink.data / "forwarded"
    progress.write_text("2 later\n")
    with HeldPort() as nobody:
        command = [SINK, "--listen", "127.0.0.1:0", "--data", sink.data, "--remote-write", nobody.url]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "from a newer proctally-sink" in result.stderr
    assert progress.read_text() == "2 later\n"
