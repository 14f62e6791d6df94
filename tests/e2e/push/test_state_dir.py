"""The state directory and the dump file."""

import json
import os
import re
import shutil
import stat
import subprocess
import threading
from pathlib import Path
import time

import pytest

import released
from agents import EVERY_50MS, PATIENTLY, Running, dump, flush, journaled, run
from receivers import HeldPort, ScriptedServer, accept
from sink_server import SinkServer
from support import AGENT, ROOT, needs_root, proctally, read_reports, wait_for
from workers import children_of

SAMPLE = ROOT / "tests/data/state-1"


def test_an_agent_that_does_not_push_loads_no_http_client(tmp_path, spawn):
    def loaded(*options, sink=None):
        """What is mapped in `run` and in its children, once a report has gone out."""
        with Running(*options) as agent:
            wait_for(sink.reports if sink else lambda: read_reports(tmp_path / "dump"))
            pids = agent.process.pid, *children_of(agent.process.pid)
            return "".join(Path(f"/proc/{pid}/maps").read_text() for pid in pids)

    local = loaded("--dump", tmp_path / "dump")
    assert not [name for name in ("libcurl", "libssl", "libsnappy", "libstdc++") if name in local]
    with SinkServer(tmp_path) as sink:
        pushing = loaded("--sink", sink.url, *PATIENTLY, sink=sink)
    assert "libcurl" in pushing and "libsnappy" not in pushing


def test_a_journal_dates_its_reports_by_the_boot_and_the_monotonic_clock(tmp_path):
    before_ms = time.monotonic_ns() // 1_000_000
    run()
    [journal] = tmp_path.glob("state/proctally/*/reports/*")
    boot, written_ms = json.loads(journal.read_text().splitlines()[-1].split(" ", 1)[1])["written"]
    assert boot == Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    assert before_ms <= written_ms <= time.monotonic_ns() // 1_000_000


def test_files_are_private_but_for_a_textfile(tmp_path):
    with HeldPort() as dead:
        run("--sink", dead.url, "--flush-timeout", "0", "--dump", tmp_path / "dump.json", umask=0)
    run("--dump", tmp_path / "dump.prom", umask=0)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes.pop("dump.prom") == 0o644
    assert "destination" in modes and set(modes.values()) == {0o600, 0o700}


def test_a_dump_to_a_pipe_is_one_document_and_replaces_nothing(tmp_path, spawn):
    os.mkfifo(tmp_path / "pipe")
    reader = spawn("cat", tmp_path / "pipe", stdout=subprocess.PIPE)
    assert run("--dump", tmp_path / "pipe", *EVERY_50MS, command=("sleep", "0.2")) == []
    assert json.load(reader.stdout)["reports"][0]["state"] == "exited"
    assert (tmp_path / "pipe").is_fifo()


def test_a_dump_that_cannot_be_written_costs_one_warning(tmp_path):
    [warning] = run("--dump", tmp_path / "no/dump", *EVERY_50MS, command=("sleep", "0.2"))
    assert "no/dump: No such file" in warning
    assert dump()["reports"][0]["state"] == "exited"


@needs_root
@pytest.mark.parametrize("mount, cause", [
    ("ro", "Read-only"), ("size=4k", "No space"), ("size=16k", "No space"), ("nr_inodes=5", "No space"),
])
def test_a_full_or_read_only_state_directory_costs_one_warning_and_no_push(mount, cause, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs a mount namespace")
    (tmp_path / "disk").mkdir()
    mounted = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o {mount} none disk && exec "$@"', "sh"]
    worker = ["sh", "-c", """until grep -qs '"seq":[1-9][0-9]' dump; do sleep 0.05; done; exit 7"""]
    with SinkServer(tmp_path) as sink:
        agent = [AGENT, "run", "--quiet", "--job", "etl", "--state-dir", "disk", "--sink", sink.url,
                 "--dump", "dump", *PATIENTLY, *EVERY_50MS, "--"]
        result = subprocess.run(mounted + agent + worker, cwd=tmp_path, capture_output=True, text=True,
                                timeout=120)
        [warning] = result.stderr.splitlines()
        assert result.returncode == 7 and cause in warning
        assert sink.reports() == read_reports(tmp_path / "dump")


def test_a_full_spool_drops_its_oldest_reports_and_says_how_many(tmp_path):
    with HeldPort() as dead:
        warnings = "".join(
            "".join(run("--worker", i, "--sink", dead.url, "--state-limit", "1MiB", "--flush-timeout", "0"))
            for i in range(36))
    dropped = sum(map(int, re.findall(r"its (\d+) oldest final reports are dropped", warnings)))
    assert 4 <= dropped <= 8, "1 MiB holds 32 journals, and pruning leaves 28"
    with SinkServer(tmp_path) as sink:
        flush("--sink", sink.url)
        assert sorted(int(found["worker"]) for found in sink.reports()) == list(range(dropped, 36))
    assert list(tmp_path.glob("state/proctally/*/spool/*")) == []


def test_a_state_directory_that_is_deleted_comes_back_with_its_spool(tmp_path):
    options = ("--report-interval", "1h", "--flush-timeout", "0")
    with ScriptedServer(lambda request: (503, b"")) as busy, Running("--sink", busy.url, *options) as agent:
        wait_for(lambda: busy.requests)  # by now the agent has made all its files
        shutil.rmtree(tmp_path / "state")
        assert len(agent.finish()) == 1
    with SinkServer(tmp_path) as sink:
        flush("--sink", sink.url)
        assert sink.reports()[0]["state"] == "exited"


def test_a_state_directory_of_format_1_is_read_and_flushed(tmp_path):
    state = shutil.copytree(SAMPLE, tmp_path / "sample")
    reports = {found["worker"]: found for found in dump(state, "--job", "etl")["reports"]}
    assert {worker: (found["state"], found["counters"]["cpu_ns"]) for worker, found in reports.items()} == {
        "done": ("exited", 3000), "killed": ("lost", 500)}
    assert dump(state / "node7") == dump(state)
    with SinkServer(tmp_path) as sink:
        assert "delivered 2 reports" in flush("--state-dir", state, "--sink", sink.url)
        assert sink.reports() == [reports["done"]]


@released.needs_release
@pytest.mark.parametrize("writer, reader", [(proctally, released.proctally), (released.proctally, proctally)],
                         ids=["the release reads ours", "we read the release's"])
def test_the_release_and_this_version_read_and_flush_what_the_other_wrote(writer, reader, tmp_path):
    def take_only_the_first(request):
        return accept(request) if len(server.requests) == 1 else (503, b"")

    with ScriptedServer(take_only_the_first) as server:
        def first_is_taken():
            wait_for(lambda: len(server.requests) > 1)
            (tmp_path / "taken").touch()

        threading.Thread(target=first_is_taken).start()
        writer("run", "--job", "etl", "--sink", server.url, "--flush-timeout", "0", *EVERY_50MS, "--",
               "sh", "-c", "until [ -e taken ]; do sleep 0.02; done", cwd=tmp_path)
    written = journaled(tmp_path)
    result = reader("dump", "--format", "json")
    [found] = json.loads(result.stdout)["reports"]
    assert (found["counters"], result.stderr) == (written[-1]["counters"], "")
    with ScriptedServer(accept) as moved:
        reader("flush", "--sink", moved.url, *PATIENTLY)
    sent = [own["seq"] for request in moved.requests for own in request.reports]
    assert (sent[0], sent[-1]) == (written[len(server.requests[0].reports)]["seq"], written[-1]["seq"])


def test_a_newer_state_directory_is_refused_untouched(tmp_path):
    run()
    [marker] = tmp_path.glob("state/proctally/*/format")
    marker.write_text("2\n")
    before = {path: path.stat().st_mtime_ns for path in marker.parent.rglob("*")}
    [warning] = run()
    assert "newer proctally" in warning
    assert "newer proctally" in proctally("dump", status=1).stderr
    assert "newer proctally" in flush(status=1)
    assert {path: path.stat().st_mtime_ns for path in marker.parent.rglob("*")} == before
