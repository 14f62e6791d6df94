"""Pushing to a sink: what is sent, kept and dropped, and who delivers what is left."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import time
from itertools import pairwise

import pytest

from agents import EVERY_50MS, PATIENTLY, Running, dump, flush, journaled, run, spooled, sum_counters
from receivers import HeldPort, ScriptedServer, accept, relay
from sink_server import SinkServer, report
from support import AGENT, ROOT, proctally, read_reports, wait_for

BRIEFLY = ("--flush-timeout", "300ms")


@pytest.fixture
def sink(tmp_path):
    with SinkServer(tmp_path) as server:
        yield server


def test_two_workers_add_up_in_the_sink_also_after_it_restarts(sink, tmp_path):
    for worker in "ab":
        assert run("--worker", worker, "--sink", sink.url, "--dump", tmp_path / worker, *PATIENTLY) == []
    expected = sum_counters(read_reports(tmp_path / "a") + read_reports(tmp_path / "b"))
    assert expected["io_write_bytes"] > 200000
    assert dump(sink.url, "--job", "etl")["totals"]["counters"] == expected
    sink.restart()
    assert dump(sink.url, "--job", "etl")["totals"]["counters"] == expected
    assert list(tmp_path.glob("state/proctally/*/spool/*")) == []


def test_runs_of_one_job_stay_apart_in_a_sink_and_in_the_state_directory(sink, tmp_path):
    for run_id in ("z@monday", "a&tuesday"):
        run("--run-id", run_id, "--sink", sink.url, "--dump", tmp_path / run_id, *PATIENTLY)
    for source in ([sink.url], []):
        for job, run_id in ((["--job", "etl@z@monday"], "z@monday"), (["--job", "etl"], "a&tuesday"),
                            ([], "a&tuesday")):
            assert dump(*source, *job)["reports"] == read_reports(tmp_path / run_id)
        assert 'no job "etl@friday"' in proctally("dump", *source, "--job", "etl@friday", status=1).stderr
    assert "404" in proctally("dump", sink.url + "/wrong", "--job", "etl", status=1).stderr


def test_eight_workers_with_default_names_do_not_collide(sink):
    with contextlib.ExitStack() as stack:
        agents = [stack.enter_context(Running("--sink", sink.url, *PATIENTLY)) for _ in range(8)]
        wait_for(lambda: len(sink.reports()) == 8)
        assert [agent.finish() for agent in agents] == [[]] * 8
    assert len({found["worker"] for found in sink.reports() if found["state"] == "exited"}) == 8


def test_a_reader_gets_every_page_and_has_no_totals_summed_for_each(sink):
    sink.push(*(report(f"w{i}", state="exited", counters={"cpu_ns": i}) for i in range(2100)))
    pages = []

    def answer(request):
        pages.append(relay(request, sink.url))
        return pages[-1]

    with ScriptedServer(answer) as proxy:
        document = dump(proxy.url, "--job", "etl")
    assert [found["worker"] for found in document["reports"]] == [f"w{i}" for i in range(2100)]
    assert document["totals"]["counters"] == {"cpu_ns": sum(range(2100))}
    assert [b'"totals"' in body for _, body in pages] == [False] * 3


def test_a_reader_gets_a_sinks_history_with_more_names_than_fit_in_a_request(sink):
    def steps(n):
        return [[2000 + seq, 7001 * seq + n] for seq in range(3)]

    for seq in range(3):
        counters = dict.fromkeys(["cpu_ns", "gc_pause_ns", "io_read_bytes", "io_write_bytes"], seq)
        gauges = {"rss_bytes": 1} | {f"app:level{n}": steps(n)[seq][1] for n in range(12)}
        sink.push(report(seq=seq, time_ms=2000 + seq, counters=counters, gauges=gauges))
    with ScriptedServer(lambda request: relay(request, sink.url)) as proxy:
        page = proctally("report", proxy.url, "--job", "etl", "--output", "/dev/stdout").stdout
    assert max(request.path.count("key=") for request in proxy.requests) == 16
    assert all(str(steps(n)).replace(" ", "") in page for n in range(12))


@contextlib.contextmanager
def troubled_sink(trouble):
    if trouble == "dead":
        with HeldPort() as port:
            yield port.url
    elif trouble == "hung":
        with socket.create_server(("127.0.0.1", 0)) as listener:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    else:
        with ScriptedServer(lambda request: trouble) as server:
            yield server.url


@pytest.mark.parametrize("trouble", [
    "dead", "hung", None, (401, {"error": "no"}), (403, b""), (404, b"<html>"), (422, {"error": "newer"}),
    (503, b"", {"Retry-After": 600}), (301, b"", {"Location": "/"}), (200, b"welcome"), (400, b"<html>"),
    (400, {"error": "a gateway wants an API key"}), (200, {"accepted": 0}),
    (200, {"accepted": 0, "rejected": []}),
], ids=str)
def test_a_sink_in_trouble_costs_one_warning_and_no_report(trouble, sink, tmp_path):
    with troubled_sink(trouble) as url:
        started = time.monotonic()
        secret_url = url.replace("//", "//user:hunter2@")
        warnings = run("--sink", secret_url, *EVERY_50MS, *BRIEFLY, command=("sh", "-c", "sleep 0.2; exit 7"),
                       status=7)
        # Short of any timeout of a request, so it was the deadline that ended the wait.
        assert time.monotonic() - started < 9
    assert len(warnings) == 1 and url in warnings[0] and "hunter2" not in warnings[0]
    flush("--sink", sink.url)
    assert [found["exit"] for found in sink.reports()] == [{"code": 7}]
    assert spooled(tmp_path) == []


def test_a_final_report_that_missed_the_sink_arrives_later_and_counts_once(sink, tmp_path):
    sink.kill()
    run("--sink", sink.url, "--dump", tmp_path / "dump", "--flush-timeout", "0")
    assert "stay in the spool" in proctally("flush", *BRIEFLY, status=1).stderr
    sink.start()
    assert "delivered" in flush()
    assert "nothing waits" in flush()
    assert sink.totals()["counters"] == read_reports(tmp_path / "dump")[0]["counters"]


@pytest.mark.parametrize("trouble", ["dead", "hung", (503, b"", {"Retry-After": 600})], ids=str)
def test_a_final_report_is_synced_only_when_it_is_left_in_the_spool(trouble, sink, tmp_path):
    trace = tmp_path / "trace"
    if subprocess.run(["strace", "-o", trace, "true"]).returncode != 0:
        pytest.skip("tracing is not allowed here")

    def synced(*options):
        strace = ["strace", "-f", "--seccomp-bpf", "-y", "-e", "trace=fsync,fdatasync", "-o", trace]
        subprocess.run([*strace, AGENT, "run", "--quiet", *options, "--", "sleep", "0.1"], check=True)
        return set(re.findall(r"sync\(\d+<(.*?)>", trace.read_text()))

    assert synced() == synced("--sink", sink.url, *PATIENTLY) == set()
    with troubled_sink(trouble) as url:
        paths = synced("--sink", url, "--flush-timeout", "100ms")
    [cursor] = spooled(tmp_path)
    journal = cursor.parents[2] / "reports" / cursor.name
    assert paths >= set(map(str, (journal, journal.parent, cursor.parent, cursor.with_name("destination"))))


def test_the_next_agent_delivers_what_earlier_ones_left_for_its_sink_alone(sink, tmp_path):
    sink.kill()
    with HeldPort() as elsewhere:
        for worker, url in (("a", sink.url), ("stranger", elsewhere.url), ("b", sink.url)):
            run("--worker", worker, "--sink", url, "--flush-timeout", "0")
    sink.start()
    run("--worker", "c", "--sink", sink.url, *PATIENTLY)
    assert {found["worker"]: found["state"] for found in sink.reports()} == dict.fromkeys("abc", "exited")
    assert len(spooled(tmp_path)) == 1


def test_flush_delivers_for_other_hosts_of_a_shared_directory(sink, tmp_path):
    sink.kill()
    run("--sink", sink.url, "--flush-timeout", "0")
    [host] = tmp_path.glob("state/proctally/*")
    host.rename(host.with_name("node7"))
    sink.start()
    flush()
    assert sink.reports() == dump()["reports"] != []
    assert spooled(tmp_path) == []


def test_an_outage_leaves_no_hole_in_the_sinks_history(sink, tmp_path):
    sink.kill()
    with Running("--sink", sink.url, "--interval", "50ms", "--report-interval", "500ms", *PATIENTLY) as agent:
        wait_for(lambda: len(journaled(tmp_path)) >= 3)
        sink.start()
        assert len(agent.finish()) == 1
    [line] = sink.get("/v1/history", job="etl", key="cpu_ns")["lines"]
    assert [point[0] for point in line["points"]] == [own["time_ms"] for own in journaled(tmp_path)]


def leave_in_the_spool(sink, tmp_path):
    """Returns the journal of a run that missed the sink."""
    sink.kill()
    run("--sink", sink.url, "--flush-timeout", "0")
    sink.start()
    [journal] = tmp_path.glob("state/proctally/*/reports/*")
    return journal


def test_a_journal_that_cannot_be_read_fails_flush_and_stays_in_the_spool(sink, tmp_path):
    journal = leave_in_the_spool(sink, tmp_path)
    away = journal.rename(tmp_path / "away")
    journal.mkdir()  # root can read a file of any mode
    assert f"cannot read {journal}" in flush(status=1)
    [warning] = run("--sink", sink.url, "--worker", "next", *PATIENTLY)
    assert f"cannot read {journal}" in warning
    journal.rmdir()
    away.rename(journal)
    flush()
    assert [found["state"] for found in sink.reports()] == ["exited"] * 2


def test_a_journal_that_a_power_cut_has_blanked_is_dropped_aloud(sink, tmp_path):
    journal = leave_in_the_spool(sink, tmp_path)
    journal.write_bytes(bytes(100))
    assert f"{journal} holds no whole report" in flush()
    assert spooled(tmp_path) == []


def test_a_killed_agents_totals_stay_and_its_gauges_leave(tmp_path):
    with SinkServer(tmp_path, "--lost-after", "1s") as sink:
        with Running("--sink", sink.url, *EVERY_50MS):
            wait_for(lambda: sink.reports() and sink.totals()["gauges"].get("rss_bytes"))
        flush()
        wait_for(lambda: sink.reports()[0]["state"] == "lost")
        totals = dump(sink.url, "--job", "etl")["totals"]
    assert totals["counters"] == dump()["reports"][0]["counters"]
    assert totals["gauges"] == {} and totals["approximate"]


@pytest.mark.parametrize("option", ["--sink", "--remote-write", "--pushgateway"])
def test_503_and_429_are_retried_and_409_is_dropped_and_counted(option, tmp_path):
    script, times = [(503, b""), (429, b"", {"Retry-After": 1}), (409, b"conflict")], []

    def answer(request):
        times.append(time.monotonic())
        return script.pop(0) if script else (200, {"accepted": 1})

    with ScriptedServer(answer) as server:
        with Running(option, server.url, "--report-interval", "1h", "--dump", tmp_path / "dump",
                     *PATIENTLY) as agent:
            wait_for(lambda: not script)
            [first] = read_reports(tmp_path / "dump")
            wait_for(lambda: any(path.read_text().split()[0] == str(first["seq"])
                                 for path in spooled(tmp_path)))
            warnings = agent.finish()
    bodies = [request.body for request in server.requests]
    assert len(bodies) == 4 and bodies[0] == bodies[1] == bodies[2] != bodies[3]
    assert times[2] - times[1] >= 1
    counters = read_reports(tmp_path / "dump")[0]["counters"]
    assert (counters["agent_push_failures"], counters["agent_dropped_reports"]) == (3, 1)
    assert len(warnings) == 2 and "503" in warnings[0] and "conflict" in warnings[1]
    assert spooled(tmp_path) == []


def test_a_last_report_that_is_too_large_waits_for_a_sink_that_takes_it(tmp_path):
    with SinkServer(tmp_path, "--max-body", "8KiB") as sink:
        labels = [f"--label=l{number}={'x' * 1000}" for number in range(9)]
        warning = run("--sink", sink.url, "--worker", "large", *labels, *PATIENTLY)[-1]
        assert "max_body" in warning and "stays in the spool" in warning
        assert run("--sink", sink.url, "--worker", "small", *PATIENTLY) == [], "only `flush` tries it again"
        assert [(found["worker"], found["state"]) for found in sink.reports()] == [("small", "exited")]
        assert "left 1 report in the spool" in flush(status=1)
        sink.options = ()
        sink.restart()
        flush()
        assert sink.reports() == dump()["reports"]
    assert spooled(tmp_path) == []


def test_a_backlog_that_is_all_too_large_is_not_split_anew_for_each_report(watch_twelve, tmp_path):
    with HeldPort() as dead, watch_twelve(dead.url):
        wait_for(lambda: len({own["worker"] for own in journaled(tmp_path)}) == 12)
    with ScriptedServer(lambda request: (413, b"")) as server:
        assert "left 12 reports" in flush("--sink", server.url, status=1)
    sizes = [len(request.reports) for request in server.requests]
    assert sizes == sorted(sizes, reverse=True)


def test_a_last_report_is_dropped_only_on_the_sinks_own_verdict(tmp_path):
    answers = [(409, b"conflict")]
    with ScriptedServer(lambda request: answers[-1]) as server:
        assert "stays in the spool" in run("--sink", server.url, *PATIENTLY)[-1]
        answers.append((400, {"accepted": 0, "rejected": [{"index": 0, "error": "too odd"}]}))
        said = flush()
    assert "too odd" in said and "dropped 1 report" in said and "nothing waits" not in said
    assert spooled(tmp_path) == []


@pytest.mark.parametrize("status, accepted, indices", [
    (200, 1, []), (200, 3, []), (200, -1, [0, 1, 2]), (200, "2", []), (200, None, [0]), (200, 0, [0]),
    (200, 2, [0]), (200, 0, [1, 1]), (200, 1, [2]), (200, 1, [-1]), (200, 1, [None]),
    (400, 2, []), (400, 0, [0]),
], ids=str)
def test_a_verdict_that_does_not_account_for_both_reports_drops_neither(status, accepted, indices, tmp_path):
    shutil.copytree(ROOT / "tests/data/state-1", tmp_path / "state/proctally")
    verdict = {"accepted": accepted, "rejected": [{"index": index, "error": "odd"} for index in indices]}
    with ScriptedServer(lambda request: (status, verdict)) as server:
        assert "verdict" in flush("--sink", server.url, status=1)
        server.answer = accept
        assert "delivered 2 reports" in flush("--sink", server.url)


@pytest.fixture
def watch_twelve(spawn, tmp_path):
    """Starts an agent on twelve workers, named w0 to w11. Their run is this test's own, or a parallel test
    could hold those names."""
    mark = f"proctally-test-{os.getpid()}"
    for i in range(12):
        spawn(f"{mark}-{i}", "600", executable="sleep")
    config = tmp_path / "agent.yaml"
    config.write_text(f"run_id: {mark}\nworkers:\n  - name: w${{n}}\n    match: '^{mark}-(?<n>\\d+) '\n")
    return lambda url: Running("--config", config, "--sink", url, *EVERY_50MS, *PATIENTLY, verb="watch")


def test_all_workers_go_in_one_push_over_one_connection(watch_twelve):
    with ScriptedServer(accept) as server, watch_twelve(server.url):
        wait_for(lambda: sum(len({found["worker"] for found in request.reports}) == 12
                             for request in server.requests) >= 3)
    assert len({request.port for request in server.requests}) == 1


def test_a_push_that_is_too_large_is_split_and_a_rejected_report_holds_up_no_other(watch_twelve, sink):
    def answer(request):
        if len(request.reports) > 3:
            return 413, b""
        request.body = request.body.replace(b'"w5"', b"5555")
        return relay(request, sink.url)

    with ScriptedServer(answer) as server, watch_twelve(server.url) as agent:
        wait_for(lambda: sum(found["seq"] > 10 for found in sink.reports()) == 11)
        agent.process.terminate()
        [warning] = agent.finish()
    assert "refused" in warning and '"worker"' in warning
    too_large = [len(request.reports) for request in server.requests if len(request.reports) > 3]
    assert too_large and all(later <= (earlier + 1) // 2 for earlier, later in pairwise(too_large))
