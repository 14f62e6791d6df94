"""What the agent and the sink do with each answer of an OTLP receiver."""

import time
from email.utils import formatdate

import pytest

from agents import EVERY_50MS, PATIENTLY, Running, flush, multiply_spooled, run, spooled
from otlp_points import OK, decode, failure, partial_success
from receivers import HeldPort, ScriptedServer
from sink_server import SinkServer, report
from support import MIB, read_reports, wait_for

RETRIED = [429, 502, 503, 504]
HANG_UP = None


def answering(*script):
    """A receiver that gives these answers, and then 200. It notes when each request came."""
    script = list(script)

    def answer(request):
        server.times_s.append(time.monotonic())
        return script.pop(0) if script else OK

    server = ScriptedServer(answer)
    server.times_s = []
    return server


def two_requests(server, *options):
    """Runs a worker whose first report is its only one until two requests have come."""
    with Running("--otlp", server.url, "--report-interval", "1h", *PATIENTLY, *options) as agent:
        wait_for(lambda: len(server.requests) >= 2)
        return agent.finish()


@pytest.mark.parametrize("answer", [*(failure(status, "later") for status in RETRIED), HANG_UP],
                         ids=[*map(str, RETRIED), "hang up"])
def test_the_agent_repeats_a_request_that_may_be_retried(answer, tmp_path):
    with answering(answer) as server:
        [warning] = two_requests(server)
    assert server.requests[0].body == server.requests[1].body
    assert answer is HANG_UP or f"HTTP {answer[0]}: later;" in warning
    assert spooled(tmp_path) == []


def test_the_agent_keeps_what_it_could_not_connect_for(tmp_path):
    with HeldPort() as nobody:
        with Running("--otlp", nobody.url, "--flush-timeout", "0", *EVERY_50MS, "--dump",
                     tmp_path / "d") as agent:
            wait_for(lambda: any(own["counters"]["agent_push_failures"] >= 2
                                 for own in read_reports(tmp_path / "d")))
            agent.finish()
    assert len(spooled(tmp_path)) == 1


@pytest.mark.parametrize("status, as_date", [(429, False), (503, True)])
def test_the_agent_waits_as_long_as_retry_after_says(status, as_date):
    headers = {"Date": formatdate(1000, usegmt=True), "Retry-After": formatdate(1001, usegmt=True)
               if as_date else 1}
    with answering((status, b"", headers)) as server:
        two_requests(server)
    assert server.times_s[1] - server.times_s[0] >= 1


def first_is_sent_once(server, tmp_path):
    """Returns the agent's warnings and its counters."""
    with Running("--otlp", server.url, "--report-interval", "1h", "--dump", tmp_path / "dump",
                 *PATIENTLY) as agent:
        warning = agent.first_warning()
        warnings = [warning, *agent.finish()]
    flush()
    bodies = [request.body for request in server.requests]
    assert len(bodies) == 2 and bodies[0] not in bodies[1]
    return warnings, read_reports(tmp_path / "dump")[0]["counters"]


@pytest.mark.parametrize("status", [400, 401, 404, 408, 413, 500, 501])
def test_the_agent_drops_a_report_after_any_other_error(status, tmp_path):
    with answering(failure(status, "no room")) as server:
        [warning], counters = first_is_sent_once(server, tmp_path)
    assert f"refused 1 report, now dropped: HTTP {status}: no room" in warning
    assert counters["agent_dropped_reports"] == 1


@pytest.mark.parametrize("rejected, words",
                         [(3, "rejected 3 points, now dropped: too old"), (0, "warns: too old")])
def test_a_partial_success_is_counted_and_never_retried(rejected, words, tmp_path):
    with answering(partial_success(rejected, "too old")) as server:
        [warning], counters = first_is_sent_once(server, tmp_path)
    assert words in warning
    assert (counters.get("agent_rejected_points", 0), counters["agent_dropped_reports"]) == (rejected, 0)


def test_an_answer_of_over_4_mib_is_cut_off_and_not_retried(tmp_path):
    with answering((200, b"\0" * (4 * MIB + 1))) as server:
        [warning], _ = first_is_sent_once(server, tmp_path)
    assert "the answer is over 4 MiB" in warning
    with answering((200, b"\0" * (4 * MIB))) as server:
        assert run("--otlp", server.url, *PATIENTLY) == []


def test_a_large_backlog_waits_for_an_empty_request_to_succeed(tmp_path):
    up = []
    with ScriptedServer(lambda request: OK if up else (503, b"")) as server:
        run("--otlp", server.url, "--flush-timeout", "0")
        multiply_spooled(tmp_path / "state/proctally", 20)
        up.append(True)
        server.requests.clear()
        assert run("--otlp", server.url, "--worker", "new", *PATIENTLY) == []
    workers = [points[0].attributes["worker"] for points in decode(server.requests)]
    assert server.requests[0].body == b"" and len(set(workers)) == 22 and workers[-1] == "new"


def forwarding(tmp_path, server, interval, *reports):
    """A sink that holds these reports when it begins to forward."""
    sink = SinkServer(tmp_path)
    sink.push(*(reports or [report("QZJXKVW", state="exited", counters={"cpu_ns": 1})]))
    sink.options = ("--otlp", server.url, "--otlp-interval", interval)
    sink.restart()
    return sink


def times_sent(server):
    return sum(b"QZJXKVW" in request.body for request in server.requests)


def test_the_sink_retries_only_what_may_be_retried(tmp_path):
    script = [HANG_UP, (429, b"", {"Retry-After": 1}), (502, b""), (503, b""), (504, b""),
              failure(500, "bug")]
    with answering(*script) as server, forwarding(tmp_path, server, "1h") as sink:
        wait_for(lambda: "HTTP 500: bug" in sink.log())
        metrics = sink.metrics()
    assert times_sent(server) == len(script) and server.times_s[2] - server.times_s[1] >= 1
    assert metrics["proctally_sink_forward_failures_total"] == len(script) - 1
    assert metrics["proctally_sink_forward_dropped_samples_total"] == sum(map(len,
                                                                              decode(server.requests[-1:])))


@pytest.mark.parametrize("status, times", [(400, 1), (500, 1), (401, 2)])
def test_the_sink_keeps_its_place_only_when_its_credentials_are_refused(status, times, tmp_path):
    with answering((status, b"")) as server, forwarding(tmp_path, server, "20ms"):
        wait_for(lambda: len(server.requests) >= 5)
    assert times_sent(server) == times
    assert len({request.body for request in server.requests}) == len(server.requests)


def test_the_sink_counts_a_partial_success(tmp_path):
    with answering(partial_success(3, "too old")) as server, forwarding(tmp_path, server, "20ms") as sink:
        wait_for(lambda: len(server.requests) >= 5)
        assert sink.metrics()["proctally_sink_forward_dropped_samples_total"] == 3
        assert "rejected 3 points, now dropped: too old" in sink.log()
    assert times_sent(server) == 1


def test_a_request_that_is_too_large_is_split(tmp_path):
    accepted = []

    def answer(request):
        accepted.extend([request] * (len(request.body) <= 8000))
        return OK if len(request.body) <= 8000 else (413, b"")

    reports = [report(f"w{i}", state="exited", counters={"cpu_ns": 1}) for i in range(40)]
    with ScriptedServer(answer) as server, forwarding(tmp_path, server, "1h", *reports):
        wait_for(lambda: sum(request.body.count(b"service.name") for request in accepted) == 41)
    assert len(accepted) < len(server.requests)
    assert sorted(points[0].attributes.get("worker", "") for points in decode(accepted)) == sorted(
        ["", *(own["worker"] for own in reports)])
