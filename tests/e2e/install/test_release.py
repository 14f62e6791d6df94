"""The programs of release 0.1.0 beside this build: each writes what the other then reads."""

import json
import os
import signal

import pytest

import released
from agents import PATIENTLY, WORK, dump, flush, journaled, run, sum_counters
from receivers import HeldPort, ScriptedServer
from sink_server import SinkServer
from support import PYTHON, proctally, read_reports, wait_for
from workers import FAST, PIPES, Agent, heard, tagged, tell

pytestmark = released.needs_release

# Uses each kind of series, says that it is ready, and ends when its input does.
PUBLISHER = """
import sys, proctally
proctally.Counter("rows", {"table": "clicks"}, help="Rows loaded.").add(1200)
proctally.Gauge("queue").set(2.5)
waits = proctally.Summary("wait_seconds")
for value in 1, 2, 4:
    waits.observe(value)
proctally.Scheme("s3").read(4096)
print("ready", open("/proc/self/maps").read().count(sys.argv[1]) > 0, flush=True)
sys.stdin.read()
"""
PUBLISH = ("env", f"PYTHONPATH={released.PYTHONPATH}", PYTHON, "-c", PUBLISHER, released.FOLDER.resolve())


def released_run(*options, command=PUBLISH):
    released.proctally("run", "--quiet", "--job", "etl", "--label", "team=ads", "--request", "cpu=1", *FAST,
                       *options, "--", *command, input="")


def released_dump(*arguments):
    return json.loads(released.proctally("dump", *arguments, "--format", "json").stdout)


def as_released(report):
    """The release ignores the fields that came after it."""
    later = ("command", "programs", "steps", "memory_peak", "scheduler")
    return {name: value for name, value in report.items() if name not in later}


def released_sink(folder, *options):
    return SinkServer(folder, *options, wrapper=released.SINK_WRAPPER)


def upgrade(sink):
    sink.wrapper = ()
    sink.start()


def assert_published(report):
    assert report["counters"]['app:rows{table="clicks"}'] == 1200
    assert report["help"]["app:rows"] == "Rows loaded."
    assert report["counters"]['fs_read_bytes{scheme="s3",source="app"}'] == 4096
    waits = report["summaries"]["app:wait_seconds"]
    assert (waits["count"], waits["sum"], waits["quantiles"]["0.5"]) == (3, 7, pytest.approx(2, rel=0.01))


def test_a_released_dump_file_opens_whole(tmp_path):
    path = tmp_path / "d.json"
    released_run("--dump", path)
    [report] = dump(path)["reports"]
    assert [report] == read_reports(path)
    assert_published(report)
    for form in "csv", "prometheus", "hadoop":
        arguments = ("dump", path, "--format", form)
        assert set(released.proctally(*arguments).stdout.split("\n")) <= set(
            proctally(*arguments).stdout.split("\n"))


def test_a_released_state_directory_opens_whole_and_its_spool_is_delivered(tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.stop()
        for worker in "w0", "w1":
            released_run("--worker", worker, "--sink", sink.url, "--flush-timeout", "0")
        stored = released_dump("--job", "etl")["reports"]
        assert len(stored) == 2 and dump("--job", "etl")["reports"] == stored
        sink.start()
        flush()
        assert sink.reports() == stored
        [line] = sink.get("/v1/history", job="etl", worker="w0", key="cpu_ns")["lines"]
        written = [each["time_ms"] for each in journaled(tmp_path) if each["worker"] == "w0"]
        assert [point[0] for point in line["points"]] == written


def test_the_release_reads_and_flushes_this_builds_state_directory_and_dump_file(tmp_path):
    path = tmp_path / "d.json"
    with released_sink(tmp_path) as sink:
        sink.stop()
        run("--dump", path, "--sink", sink.url, "--flush-timeout", "0", command=PUBLISH, input="")
        [report] = read_reports(path)
        assert_published(report)
        assert released_dump(path)["reports"] == released_dump()["reports"] == [as_released(report)]
        sink.start()
        released.proctally("flush", *PATIENTLY)
        assert sink.reports() == [as_released(report)]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_released_checkpoint_is_resumed(tmp_path, spawn, watch, tag, number):
    worker = tagged(spawn, tag, "hear write 1000 say a hear write 200 say b hear write 30 say c hear")
    options = ("--no-bpf", "--match", tag, f"--job={tag}")

    def step():
        tell(worker)
        heard(worker)

    old = Agent(spawn, tmp_path, "watch", *FAST, *options, program=released.AGENT)
    old.fresh()
    step()
    before = old.fresh()
    wait_for(lambda: journaled(tmp_path) and list(tmp_path.glob("state/**/watch/*.json")))
    old.process.send_signal(number)
    old.process.wait()
    step()

    new = watch(*options)
    new.wait()
    step()
    after = new.fresh()
    assert (after["attempt"], after["started_ms"]) == (before["attempt"], before["started_ms"])
    assert after["seq"] > before["seq"] and after["counters"]["io_write_bytes"] == 1230 + len("a\nb\nc\n")
    new.stop()
    assert [each["attempt"] for each in dump("--job", tag)["reports"]] == [before["attempt"]]


def test_the_shared_file_of_the_released_library_is_read(launch):
    agent = launch("--", *PUBLISH, **PIPES)
    assert heard(agent.process) == "ready True", "the worker must have loaded the released library"
    live = agent.fresh()
    assert_published(live)
    assert live["gauges"]["app:queue"] == 2.5
    agent.process.stdin.close()
    assert_published(agent.finish()[0])


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_released_store_opens_whole_and_takes_more(tmp_path, ending):
    def everything():
        runs = [{"job": entry["job"], "run_id": entry["run_id"]} for entry in sink.jobs()]
        return sink.jobs(), sink.totals(), [
            (sink.reports(**each), sink.totals(**each), sink.pages("/v1/history", "lines", **each))
            for each in runs]

    with released_sink(tmp_path) as sink:
        for run_id, worker in ("monday", "w0"), ("tuesday", "w0"), ("tuesday", "w1"):
            released_run("--run-id", run_id, "--worker", worker, "--sink", sink.url, *PATIENTLY)
        before = everything()
        assert [entry["attempts"] for entry in before[0]] == [2, 1]
        getattr(sink, ending)()
        upgrade(sink)
        assert os.path.realpath(f"/proc/{sink.process.pid}/exe") != str(released.SINK.resolve())
        assert everything() == before
        assert [each["run_id"] for each in dump(sink.url)["reports"]] == ["tuesday", "tuesday"]
        run("--run-id", "tuesday", "--worker", "w2", "--sink", sink.url, *PATIENTLY)
        assert sink.totals()["counters"] == sum_counters(dump("--job", "etl@tuesday")["reports"])


def test_released_forwarding_progress_is_kept_and_what_it_owed_is_sent(tmp_path):
    # Snappy leaves the first use of a name as it is.
    name = "QZJXKVW"
    often = ("--remote-write-interval", "20ms")
    with HeldPort() as nobody, released_sink(tmp_path, "--remote-write", nobody.url, *often) as sink:
        progress = sink.data / "forwarded"
        wait_for(progress.exists)
        released_run("--worker", name, "--sink", sink.url, *PATIENTLY, command=WORK)
        sink.stop()
        saved, statuses = progress.read_text(), [503]
        with ScriptedServer(lambda request: (statuses[-1], b"")) as receiver:
            sink.options = ("--remote-write", receiver.url, *often)
            upgrade(sink)
            wait_for(lambda: receiver.requests, "a round")
            sink.stop()
            assert progress.read_text() == saved
            statuses.append(200)
            receiver.requests.clear()
            sink.start()
            wait_for(lambda: any(name.encode() in each.body for each in receiver.requests), "the run")


@pytest.mark.parametrize("old", ["agent", "sink"])
def test_an_agent_and_a_sink_of_different_releases_work_together(tmp_path, old):
    with (released_sink if old == "sink" else SinkServer)(tmp_path) as sink:
        options = ("--dump", tmp_path / "d.json", "--sink", sink.url, *PATIENTLY)
        if old == "agent":
            released_run(*options)
        else:
            assert run(*options, command=PUBLISH, input="") == []
        [report] = read_reports(tmp_path / "d.json")
        assert_published(report)
        served = sink.reports()
        assert served == dump(sink.url)["reports"] == released_dump(sink.url)["reports"]
        assert served == [as_released(report) if old == "sink" else report]
