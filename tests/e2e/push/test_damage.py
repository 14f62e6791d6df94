"""A state directory that is damaged or hangs: nothing false is delivered, and nothing sound is held back."""

import json
import os
import re
import shutil

import pytest

from agents import EVERY_50MS, PATIENTLY, Running, dump, flush, fnv, journaled, run, spooled
from receivers import ScriptedServer, accept
from sink_server import SinkServer
from support import ROOT, proctally, read_reports, wait_for


@pytest.fixture
def sink(tmp_path):
    with SinkServer(tmp_path) as server:
        yield server


@pytest.fixture
def host(sink, tmp_path):
    """The host's folder, after a run of several reports that all missed the sink."""
    sink.kill()
    with Running("--sink", sink.url, "--flush-timeout", "0", *EVERY_50MS) as agent:
        wait_for(lambda: len(journaled(tmp_path)) >= 2)
        agent.finish()
    sink.start()
    [folder] = tmp_path.glob("state/proctally/*")
    return folder


def states(sink):
    return [found["state"] for found in sink.reports()]


@pytest.mark.parametrize("content", [b"", bytes(2), None], ids=["empty", "zero-filled", "missing"])
def test_a_lost_format_file_hides_nothing(content, host, sink):
    (host / "format").unlink()
    if content is not None:
        (host / "format").write_bytes(content)
    flush()
    assert sink.reports() == dump()["reports"] and states(sink) == ["exited"]
    assert run() == [] and (host / "format").read_text() == "1\n"


def test_a_host_that_cannot_be_read_keeps_no_other_from_being_flushed(host, sink):
    for name in ("a", "z"):
        host.with_name(name).mkdir()
        (host.with_name(name) / "format").write_text("?\n")
    assert "if it is damaged, remove it" in flush(status=1)
    assert states(sink) == ["exited"]


@pytest.mark.parametrize("damage", [
    lambda line: re.sub(rb'(?<="cpu_ns":)\d', lambda digit: b"8" if digit[0] == b"9" else b"9", line, 1),
    lambda line: b"9" + line[1:] if line[:1] != b"9" else b"8" + line[1:],
    lambda line: bytes(len(line)),
    lambda line: line[:-1] + b"x",
], ids=["a digit", "its seq", "zero-filled", "its line break"])
def test_a_damaged_report_is_named_and_never_believed(damage, host, sink, tmp_path):
    *_, sound, _ = journaled(tmp_path)
    [journal] = host.glob("reports/*")
    *earlier, last = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(earlier) + damage(last))
    warning = f"{journal}: the report at byte {len(b''.join(earlier))} is damaged"
    result = proctally("dump", "--format", "json")
    assert result.stderr.count(warning) == flush().count(warning) == 1
    for [found] in (json.loads(result.stdout)["reports"], sink.reports()):
        assert (found["seq"], found["counters"]) == (sound["seq"], sound["counters"])


@pytest.mark.parametrize("damage", [
    lambda text: b"", lambda text: text[:7], lambda text: bytes(len(text)), lambda text: b"999" + text[3:],
    lambda text: b"%20d\n" % 999,
], ids=["empty", "truncated", "zero-filled", "too high", "too high and without a checksum"])
def test_a_damaged_cursor_loses_no_last_report(damage, host, sink, tmp_path):
    [cursor] = spooled(tmp_path)
    cursor.write_bytes(damage(cursor.read_bytes()))
    flush()
    assert states(sink) == ["exited"] and spooled(tmp_path) == []


@pytest.mark.parametrize("damage", ["empty", "zero-filled", "missing", "another port"])
def test_a_damaged_destination_is_not_followed_and_its_reports_can_still_be_delivered(damage, host, sink):
    [record] = host.glob("spool/*/destination")
    with ScriptedServer(accept) as stranger:
        text = record.read_text()
        record.unlink()
        if damage != "missing":
            record.write_text({"empty": "", "zero-filled": "\0" * len(text),
                               "another port": text.replace(sink.url, stranger.url)}[damage])
        assert f"{record} is damaged" in flush(status=1)
        assert stranger.requests == []
    flush("--sink", sink.url)
    assert states(sink) == ["exited"] and list(host.glob("spool/*")) == []


def test_a_reserved_header_that_an_older_agent_spooled_is_not_sent(tmp_path):
    state = shutil.copytree(ROOT / "tests/data/state-1", tmp_path / "state/proctally")
    [spool] = state.glob("*/spool/*")
    with ScriptedServer(lambda request: (204, b"")) as server:
        headers = {"Content-Type": "text/plain", "X-Scope-OrgID": "ads"}
        record = {"receiver": "remote_write", "url": server.url, "headers": headers}
        (spool / "destination").write_text(json.dumps(record))
        lines = ["remote_write", server.url + "/", "", *map(": ".join, headers.items())]
        spool.rename(spool.with_name("%016x-0" % fnv("\n".join(lines).encode())))
        flush()
    sent = server.requests[0].headers
    assert (sent.get_all("Content-Type"), sent["X-Scope-OrgID"]) == (["application/x-protobuf"], "ads")


def test_reports_are_pushed_in_order_while_the_state_directory_hangs_and_after(tmp_path):
    with ScriptedServer(accept) as server, Running("--sink", server.url, "--dump", tmp_path / "dump",
                                                   *EVERY_50MS, *PATIENTLY) as agent:
        wait_for(lambda: server.requests)
        [marker] = tmp_path.glob("state/proctally/*/format")
        os.mkfifo(tmp_path / "fifo")  # opening it blocks, as any call does on a lost NFS server
        os.link(tmp_path / "fifo", tmp_path / "same fifo")
        os.replace(tmp_path / "same fifo", marker)
        assert "does not respond" in agent.first_warning()
        pushed = len(server.requests)
        wait_for(lambda: len(server.requests) >= pushed + 3)
        marker.unlink()
        (tmp_path / "fifo").write_text("1\n")
        agent.finish()
    seqs = [own["seq"] for request in server.requests for own in request.reports]
    assert seqs == sorted(set(seqs))
    last = {name: value for name, value in server.requests[-1].reports[-1].items() if name != "samples"}
    assert last == journaled(tmp_path)[-1] == read_reports(tmp_path / "dump")[0]


def test_a_final_report_reaches_the_sink_while_the_state_directory_hangs(sink, tmp_path):
    run()
    [marker] = tmp_path.glob("state/proctally/*/format")
    marker.unlink()
    os.mkfifo(marker)
    with Running("--sink", sink.url, "--flush-timeout", "10s", command=("true",)):
        wait_for(lambda: states(sink) == ["exited"], timeout=30)
