"""What is acknowledged is on disk; versions; retention."""

import http.client
import itertools
import json
import random
import re
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pytest

import released
from sink_server import report
from support import MIB, ROOT, SINK, needs_root, read_reports, wait_for

SAMPLES = ROOT / "tests/data/sink"


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def bulky(worker, **fields):
    """About 16 KiB in the store."""
    return report(worker, labels={f"x{number}": "v" * 1000 for number in range(16)}, **fields)


def finished_calls(trace):
    """(line where it began, line where it ended, text) of each call in the output of strace -f."""
    unfinished = {}
    for number, line in enumerate(trace.splitlines()):
        thread, text = line.split(None, 1)
        began, start = unfinished.pop(thread, (number, ""))
        if text.endswith("<unfinished ...>"):
            unfinished[thread] = number, text
        else:
            yield began, number, start + text


def test_each_200_follows_a_sync_of_that_report(start_sink, tmp_path):
    trace = tmp_path / "trace"
    if subprocess.run(["strace", "-o", trace, "true"]).returncode != 0:
        pytest.skip("tracing is not allowed here")
    calls = "trace=pwrite64,fsync,fdatasync,recvfrom,sendto,sendmsg,writev"
    sink = start_sink(wrapper=["strace", "-D", "-f", "-y", "-s", "5000", "-e", calls, "-o", trace])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: sink.push(report(f"mark{number}x")), range(64)))
    sink.stop()
    wait_for(lambda: re.search(rf"^{sink.process.pid} +\+\+\+ exited", trace.read_text(), re.MULTILINE))

    asked, written, syncs, answers = {}, {}, [], {}
    for began, ended, text in finished_calls(trace.read_text()):
        marks, socket = re.findall(r"mark\d+x", text), re.search(r"socket:\[\d+", text)
        if text.startswith("recvfrom") and marks:
            asked[socket[0]] = marks[0]
        elif text.startswith("pwrite64") and "sink.db-wal>" in text:
            written = dict.fromkeys(marks, ended) | written
        elif re.match(r"f(data)?sync\(.*sink\.db-wal>.* = 0$", text):
            syncs.append((began, ended))
        elif "HTTP/1.1 200" in text:
            answers[asked[socket[0]]] = began
    assert len(answers) == 64
    for mark, answered in answers.items():
        assert any(written[mark] < began and ended < answered for began, ended in syncs), mark


def test_pushes_that_wait_together_share_a_commit(sink):
    connections = [sink.connect() for _ in range(100)]
    sink.process.send_signal(signal.SIGSTOP)
    for number, connection in enumerate(connections):
        connection.request("POST", "/v1/push", json.dumps({"reports": [report(f"w{number}")]}).encode())
    sink.process.send_signal(signal.SIGCONT)
    assert {connection.getresponse().status for connection in connections} == {200}
    assert sink.metrics()["proctally_sink_commits_total"] < 50


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_nothing_acknowledged_is_missing_after_a_sudden_end(sink, end):
    chance, acknowledged, sent = random.Random(1), {}, itertools.count()

    def push_until_refused(worker):
        try:
            while True:
                seq = next(sent)
                body = json.dumps({"reports": [report(worker, seq=seq, counters={"cpu_ns": seq})]})
                if sink.request("POST", "/v1/push", body).status == 200:
                    acknowledged[worker] = seq
        except (OSError, http.client.HTTPException):
            pass

    for _ in range(5):
        goal = next(sent) + chance.randrange(20, 100)
        with ThreadPoolExecutor(6) as pool:
            pushers = pool.map(push_until_refused, "abcdef")
            try:
                wait_for(lambda: max(acknowledged.copy().values(), default=0) > goal)
            finally:
                getattr(sink, end)()
            list(pushers)
        sink.start()
        kept = {one["worker"]: one["counters"]["cpu_ns"] for one in sink.reports()}
        assert all(kept[worker] >= seq for worker, seq in acknowledged.items())
        assert sink.totals()["counters"]["cpu_ns"] == sum(kept.values())


def start_on_small_disk(start_sink, tmp_path, *options):
    """Returns the sink, and a path to its data directory, which holds 8 MiB."""
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("cannot make a mount namespace")
    data = tmp_path / "sink-data"
    data.mkdir()
    script = 'mount -t tmpfs -o size=8m none "$0" && exec "$@"'
    sink = start_sink(*options, wrapper=["unshare", "--mount", "sh", "-c", script, data])
    return sink, Path(f"/proc/{sink.process.pid}/root{data}")


@needs_root
def test_a_store_that_fills_its_disk_still_drops_old_runs(start_sink, tmp_path):
    sink, _ = start_on_small_disk(start_sink, tmp_path, "--retention", "3s")

    def push_a_run(run_id):
        reports = [bulky(f"w{number}", run_id=run_id, state="exited") for number in range(20)]
        return sink.request("POST", "/v1/push", json.dumps({"reports": reports})).status

    assert 503 in [push_a_run(str(number)) for number in range(40)]
    wait_for(lambda: sink.jobs() == [], "retention")
    assert push_a_run("later") == 200


@needs_root
def test_a_sink_starts_again_on_a_disk_that_filled_while_it_was_down(start_sink, tmp_path):
    holder, inside = start_on_small_disk(start_sink, tmp_path)
    beside = ["nsenter", f"--mount=/proc/{holder.process.pid}/ns/mnt"]
    sink = start_sink("--data", holder.data / "second", wrapper=beside)
    sink.push(report())
    sink.stop()
    with pytest.raises(OSError, match="No space"):
        (inside / "filler").write_bytes(bytes(8 * MIB))
    sink.start()
    assert len(sink.reports()) == 1
    sink.push(report(seq=2), status=503)


@needs_root
def test_a_full_disk_gives_503_and_passes(start_sink, tmp_path):
    sink, inside = start_on_small_disk(start_sink, tmp_path)
    (inside / "filler").write_bytes(bytes(7 * MIB))

    acknowledged, refusals = set(), []
    for number in range(60):
        pair = [f"{number}a", f"{number}b"]
        reply = sink.request("POST", "/v1/push", json.dumps({"reports": list(map(bulky, pair))}))
        if reply.status == 200:
            acknowledged.update(pair)
        else:
            refusals.append((reply.status, "full" in reply.json()["error"], reply.headers["Retry-After"]))
    assert acknowledged and set(refusals) == {(503, True, "5")}
    assert {one["worker"] for one in sink.reports()} == acknowledged
    assert sink.log().count("cannot write") == 1

    (inside / "filler").unlink()
    sink.push(bulky("later", state="exited"))
    assert {one["worker"] for one in sink.reports()} == acknowledged | {"later"}
    sink.process.send_signal(signal.SIGSTOP)
    copy = shutil.copytree(inside, tmp_path / "copy") / "sink.db"
    assert query(copy, "PRAGMA integrity_check") == [("ok",)]
    assert query(copy, "SELECT count(*) FROM attempts") == [(len(acknowledged) + 1,)]


def load_sample(tmp_path, more="", version=3):
    (tmp_path / "sink-data").mkdir()
    with closing(sqlite3.connect(tmp_path / "sink-data/sink.db")) as database:
        database.executescript((SAMPLES / f"store-{version}.sql").read_text() + more)
    return tmp_path / "sink-data"


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_a_store_of_each_version_still_reads(start_sink, tmp_path, version):
    load_sample(tmp_path, version=version)
    sink = start_sink("--retention", "0")
    expected = json.loads((SAMPLES / "document-1.json").read_text())["reports"]
    assert sink.reports() == expected and sink.jobs(latest=1) == sink.jobs()
    (line,) = sink.get("/v1/history", job="etl", worker="w0", key="rss_bytes")["lines"]
    assert line["points"] == [[1798200080000, 80000, 4096], [1798200085000, 85000, 887095296]]
    again = [{**one, "seq": 99} for one in expected]
    sink.push(*again)
    sink.restart()
    assert sink.reports() == again


@pytest.mark.parametrize("version", [1, 4])
def test_an_older_stores_runs_are_listed_before_and_after_they_have_records(start_sink, tmp_path, version):
    data = load_sample(tmp_path, version=version)
    sink = start_sink("--retention", "0", "--lost-after", "1s")
    sink.push(report("w2", attempt="c", run_id=sink.jobs(job="etl")[0]["run_id"], seq=2, state="detached"))
    (run,) = sink.get("/v1/runs", job="etl")["runs"]
    wait_for(lambda: query(data / "sink.db", "SELECT * FROM unrecorded_runs") == [], "the record")
    assert sink.get("/v1/runs", job="etl")["runs"] == [run]
    assert (run["attempts"], run["totals"]["counters"]) == (3, sink.totals()["counters"])


def test_the_programs_samples_and_summaries_of_version_4_still_read(start_sink, tmp_path):
    load_sample(tmp_path, version=4)
    sink = start_sink("--retention", "0")
    (pushed,) = json.loads((SAMPLES / "document-1-steps.json").read_text())["reports"]
    (pulled,) = sink.reports("train")
    for name in "command", "scheduler", "programs", "steps", "memory_peak":
        assert pulled[name] == pushed[name]
    assert "999999999" in json.dumps(sink.get("/v1/history", job="train", key="rss_bytes"))
    kept, dropped = sink.get("/v1/runs", job="train")["runs"]
    assert kept["steps"] == dropped["steps"] == pushed["steps"] and dropped["summary_only"]
    assert sink.get("/v1/usage", by="user", job="train")["rows"] == [{
        "name": "ann", "runs": 2, "runs_with_request": 2, "cpu_ns": 120 * 10**9,
        "requested_cpu_ns": 340 * 10**9,
        "unused_cpu_ns": 220 * 10**9, "memory_byte_seconds": 14000, "cpu_ns_by_period": ANY,
    }]


@pytest.mark.parametrize("version", [3, 4, 5])
def test_the_front_page_counts_each_job_of_an_older_store_once(start_sink, tmp_path, version):
    load_sample(tmp_path, version=version)
    sink = start_sink("--retention", "0")
    sink.push(report(job="new", state="exited"))
    page = sink.get("/page/jobs")
    assert sorted(row["job"] for row in page["rows"]) == sorted({run["job"] for run in sink.jobs()})
    assert page["matched"] == sum(page["states"].values()) == len(page["rows"])


def refusal(data):
    command = [SINK, "--listen", "127.0.0.1:0", "--data", data]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    return result.stderr


@pytest.mark.parametrize(
    "change, cause",
    [
        ("PRAGMA user_version = 6; PRAGMA journal_mode = WAL", "version 6, newer"),
        ("PRAGMA application_id = 0", "not a sink's store"),
    ],
)
def test_a_newer_or_foreign_store_is_refused_untouched(tmp_path, change, cause):
    data = load_sample(tmp_path, change)
    before = {path: path.read_bytes() for path in data.iterdir()}
    assert cause in refusal(data)
    assert {path: path.read_bytes() for path in data.iterdir()} == before


def test_an_unreadable_report_from_before_checksums_is_named(start_sink, tmp_path):
    load_sample(tmp_path, "UPDATE attempts SET numbers = x'ff' WHERE worker = 'w0'", version=2)
    sink = start_sink("--retention", "0")
    assert [one["worker"] for one in sink.get("/v1/pull", job="etl")["damaged"]] == ["w0"]
    assert sink.totals(worker="w2")["gauges"] == {"rss_bytes": 1}


@released.needs_release
def test_the_released_programs_work_with_this_sink_and_its_upgraded_store(start_sink, tmp_path):
    def run(run_id):
        options = ("--state-dir", tmp_path / "state", "--dump", tmp_path / run_id, "--flush-timeout", "60s")
        options += ("--sink", sink.url, "--job", "etl", "--run-id", run_id)
        released.proctally("run", *options, "--", "true")
        return read_reports(tmp_path / run_id)

    sink = start_sink(wrapper=released.SINK_WRAPPER)
    before = run("before")
    history = sink.get("/v1/history", job="etl")
    sink.wrapper = ()
    sink.restart()
    assert sink.get("/v1/history", job="etl") == history
    after = run("after")
    for job, expected in ("etl@before", before), ("etl", after):
        dumped = released.proctally("dump", sink.url, "--job", job, "--format", "json").stdout
        assert json.loads(dumped)["reports"] == expected


def test_the_store_is_private_and_has_one_sink(sink):
    sink.push(report())
    assert {path.stat().st_mode & 0o077 for path in [sink.data, *sink.data.iterdir()]} == {0}
    assert "another sink" in refusal(sink.data)


def test_a_backup_of_a_running_sink_restores(sink, tmp_path):
    sink.push(report("before"))
    query(sink.data / "sink.db", f"VACUUM INTO '{tmp_path}/backup.db'")
    sink.push(report("after"))
    sink.stop()
    (tmp_path / "backup.db").replace(sink.data / "sink.db")
    sink.start()
    assert [one["worker"] for one in sink.reports()] == ["before"]


def test_old_runs_go_whole_unless_they_still_run(start_sink):
    sink = start_sink("--retention", "1s")
    sink.push(report(run_id="live"), report("done", run_id="live", state="exited"))
    sink.push(*(report(f"w{number}", run_id="old", state="exited") for number in range(5000)))
    counts = "SELECT count(*) FROM runs UNION ALL SELECT count(*) FROM layouts"
    counts += " UNION ALL SELECT count(*) FROM attempts UNION ALL SELECT count(*) FROM history"

    def gone():
        assert {run["attempts"] for run in sink.jobs()} <= {2, 5000}
        return query(sink.data / "sink.db", counts) == [(1,), (1,), (2,), (2,)]

    wait_for(gone)
    assert [run["run_id"] for run in sink.jobs()] == ["live"]


def test_thousands_of_runs_go_quickly_and_a_running_one_stays(start_sink):
    """One run a commit, with its sync, would take minutes."""
    sink = start_sink("--retention", "1s")
    sink.push(report(run_id="live"))
    for job in "ab":
        sink.push(*(report(job=job, run_id=str(number), state="exited") for number in range(10000)))
    wait_for(lambda: len(sink.get("/v1/jobs", limit=2)["jobs"]) == 1, "retention")
    assert [run["run_id"] for run in sink.jobs()] == ["live"]


def test_keys_that_keep_changing_are_thinned_with_their_history(sink):
    def step(worker, seq):
        return report(worker, seq=seq, elapsed_ms=seq * 5000, gauges={f'app:loss{{step="{seq}"}}': seq})

    sink.push(step("stopped", 7), *(step(worker, seq) for seq in range(2000) for worker in "ab"))
    lines = sink.get("/v1/history", job="etl")["lines"]
    assert all(line["key"] == f'app:loss{{step="{line["points"][0][2]}"}}' for line in lines)
    assert [line["points"][0][2] for line in lines if line["worker"] == "stopped"] == [7]
    [(layouts,)] = query(sink.data / "sink.db", "SELECT count(*) FROM layouts")
    assert layouts == len({line["key"] for line in lines}) < 500


def test_the_oldest_runs_make_room(start_sink):
    sink = start_sink("--retention-size", "1200KiB")
    for run in range(6):
        sink.push(*(bulky(f"w{number}", run_id=str(run), state="exited") for number in range(28)))
    wait_for(lambda: [run["run_id"] for run in sink.jobs()] == ["5", "4"])

    sink.push(*(bulky(f"w{number}", run_id="huge", state="exited") for number in range(100)))
    wait_for(lambda: "over --retention-size" in sink.log())
    assert [(run["run_id"], run["attempts"]) for run in sink.jobs()] == [("huge", 100)]
