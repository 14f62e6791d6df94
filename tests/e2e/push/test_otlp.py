"""What the agent and the sink send by OTLP, as OpenTelemetry's own classes read it."""

import json
import os
import re
import subprocess

import pytest

from agents import EVERY_50MS, PATIENTLY, Running, flush, journaled, run, spooled
from otlp_points import OK, decode, one
from receivers import ScriptedServer, VictoriaMetrics
from sink_server import SinkServer, report
from support import SINK, proctally, read_reports, wait_for

WRITER = ("sh", "-c", "echo >/dev/null; exec cat")
ODD_NAME = 'a/../b) "q"\n<script>=1+1 é\\'
OWN_SERIES = "# TYPE rows_total counter\nrows_total{table=\"t\"} 9007199254740993\nloss -0.25\nzero 0\n"


@pytest.fixture
def receiver():
    with ScriptedServer(lambda request: OK) as server:
        yield server


def expected_points(own, kinds=("counters", "peaks", "gauges")):
    """What a report's series must be sent as, worked out from the documented rule."""
    points = {}
    for kind in kinds:
        for key, value in own.get(kind, {}).items():
            name, labels = key.split("{")[0], tuple(re.findall(r'(\w+)="([^"]*)"', key))
            if name.endswith("_ns"):
                name, value = name.removesuffix("ns") + "seconds", value / 1e9
            name = name.removeprefix("app:") if name.startswith("app:") else "proctally." + name
            points[name, labels] = "counter" if kind == "counters" else "gauge", value
    return points


def sent_points(points, common=("worker", "run_id", "team", "sink")):
    return {(point.name, tuple(pair for pair in point.attributes.items() if pair[0] not in common)):
            (point.kind, point.value) for point in points
            if point.kind != "summary" and not point.name.startswith(("proctally.worker_", "process."))}


def test_every_body_decodes_to_the_values_of_its_report(receiver, tmp_path):
    (tmp_path / "agent.yaml").write_text(json.dumps({"plugins": [{"file": str(tmp_path / "own.prom")}]}))
    with Running("--otlp", receiver.url, "--worker", ODD_NAME, "--run-id", "r7", "--label", "team=ads",
                 "--config", tmp_path / "agent.yaml", "--dump", tmp_path / "dump", *EVERY_50MS, *PATIENTLY,
                 command=WRITER) as agent:
        wait_for(lambda: receiver.requests)
        (tmp_path / "next").write_text(OWN_SERIES)
        (tmp_path / "next").rename(tmp_path / "own.prom")
        wait_for(lambda: any(own["summaries"] and "app:zero" in own["gauges"] for own in journaled(tmp_path)))
        assert agent.finish() == []
    assert {(request.method, request.path, request.headers["Content-Type"])
            for request in receiver.requests} \
        == {("POST", "/v1/metrics", "application/x-protobuf")}
    *earlier, last = decode(receiver.requests)
    [final] = read_reports(tmp_path / "dump")

    reports = {own["time_ms"]: own for own in journaled(tmp_path)}
    assert earlier
    for points in earlier:
        live = [point for point in points if point.value is not None]
        assert sent_points(live) == expected_points(reports[points[0].time_ms])
    ended = {key: (kind, None) for key, (kind, _) in expected_points(final, ["gauges"]).items()}
    assert ("zero", ()) in ended
    assert sent_points(last).items() >= (expected_points(final, ["counters", "peaks"]) | ended).items()

    for point in sum(earlier, last):
        assert point.resource == {"service.name": "etl", "service.instance.id": f"r7/{ODD_NAME}",
                                  "host.name": final["host"]}
        assert point.attributes.items() >= {"worker": ODD_NAME, "run_id": "r7", "team": "ads"}.items()
        assert point.start_ms == final["started_ms"]
    cores = one(last, "proctally.cpu_cores").value
    assert cores == {name: final["summaries"]["cpu_cores"][name] for name in cores}
    assert [one(last, f"proctally.worker_{name}").value for name in ("running", "exit_status")] == [0, 0]
    assert [one(last, name).unit
            for name in ("proctally.cpu_seconds", "proctally.rss_peak_bytes")] == ["s", "By"]

    own = reports[earlier[-1][0].time_ms]
    standard = {(point.name, point.attributes.get("cpu.mode") or point.attributes.get("disk.io.direction")):
                (point.kind, point.unit, point.value)
                for point in earlier[-1] if point.name[:8] == "process."}
    assert standard == {
        ("process.cpu.time", "user"): ("counter", "s", own["counters"]["cpu_user_ns"] / 1e9),
        ("process.cpu.time", "system"): ("counter", "s", own["counters"]["cpu_system_ns"] / 1e9),
        ("process.disk.io", "read"): ("counter", "By", own["counters"]["disk_read_bytes"]),
        ("process.disk.io", "write"): ("counter", "By", own["counters"]["disk_write_bytes"]),
        ("process.memory.usage", None): ("updown", "By", own["gauges"]["rss_bytes"]),
        ("process.memory.virtual", None): ("updown", "By", own["gauges"]["virtual_bytes"]),
        ("process.thread.count", None): ("updown", "{thread}", own["gauges"]["threads"])}


def test_a_new_attempt_is_the_same_series_with_a_new_start(receiver, tmp_path):
    for name in "ab":
        run("--otlp", receiver.url, "--worker", "w", "--dump", tmp_path / name, *PATIENTLY)
    points = [one(points, "proctally.cpu_seconds") for points in decode(receiver.requests)]
    assert sorted({point.start_ms for point in points}) == [
        read_reports(tmp_path / name)[0]["started_ms"] for name in "ab"]
    assert all((point.resource, point.attributes) == (points[0].resource, {"worker": "w"})
               for point in points)


@pytest.mark.parametrize("given, used", [
    ("/", "/v1/metrics"), ("?tenant=a", "/v1/metrics?tenant=a"), ("/otlp/v1/metrics", "/otlp/v1/metrics")])
def test_only_a_url_without_a_path_gets_the_usual_one(receiver, given, used):
    run("--otlp", receiver.url + given, *PATIENTLY)
    assert {request.path for request in receiver.requests} == {used}


def test_the_headers_of_the_environment_reach_only_otlp_also_from_flush(tmp_path):
    (tmp_path / "token").write_text("from-file\n")
    (tmp_path / "agent.yaml").write_text("otlp_http: {token_file: token, headers: {X-Team: ads}}")
    variables = {"OTEL_EXPORTER_OTLP_HEADERS": "api-key = a%20b%2Cc== ,x-team=other,,authorization=other"}
    status = [503]
    with ScriptedServer(lambda request: (status[0], b"")) as server:
        with Running("--config", "agent.yaml", "--otlp", server.url, "--remote-write", server.url + "/write",
                     cwd=tmp_path, env=os.environ | variables):
            wait_for(lambda: len({request.path for request in server.requests}) == 2)
        status[0], before = 200, len(server.requests)
        flush()
    for requests in (server.requests[:before], server.requests[before:]):
        assert {(request.path, *(", ".join(request.headers.get_all(name, []))
                                 for name in ("api-key", "x-team", "authorization")))
                for request in requests} == {
            ("/v1/metrics", "a b,c==", "ads", "Bearer from-file"), ("/write", "", "", "")}


def test_the_headers_for_metrics_replace_the_general_ones(receiver):
    variables = {"OTEL_EXPORTER_OTLP_HEADERS": "a=1", "OTEL_EXPORTER_OTLP_METRICS_HEADERS": "b=2"}
    run("--otlp", receiver.url, *PATIENTLY, env=os.environ | variables)
    assert {(request.headers["a"], request.headers["b"]) for request in receiver.requests} == {(None, "2")}


@pytest.mark.parametrize("headers, cause", [
    ("a=1,hunter2", "entry 2 is not NAME=VALUE"),
    ("Authorization: Basic hunter2==", "entry 1 is not NAME=VALUE"),
    ("a=hunter2%", "not percent-encoded"),
    ("a=hunter2%00", "not percent-encoded"),
    ("a=hunter2%0D%0Ab: c", "control character"),
    ("content-type=hunter2", "reserves the header content-type"),
])
def test_bad_headers_are_refused_without_showing_their_values(headers, cause, receiver, tmp_path):
    environment = os.environ | {"OTEL_EXPORTER_OTLP_HEADERS": headers}
    result = proctally("run", "--otlp", receiver.url, "--", "touch", tmp_path / "ran", env=environment,
                       status=125)
    assert "OTEL_EXPORTER_OTLP_HEADERS" in result.stderr and cause in result.stderr
    assert "hunter2" not in result.stderr and not (tmp_path / "ran").exists()
    assert run(env=environment) == [], "without --otlp, the variable is the worker's business"


def test_a_backlog_arrives_whole_and_in_order_after_an_outage(tmp_path):
    accepted, up = [], []

    def answer(request):
        accepted.extend([request] * len(up))
        return OK if up else (503, b"")

    with ScriptedServer(answer) as server:
        with Running("--otlp", server.url, *EVERY_50MS, "--flush-timeout", "0") as agent:
            wait_for(lambda: len(journaled(tmp_path)) >= 5)
            [warning] = agent.finish()
        assert "spool" in warning
        up.append(True)
        flush()
    times_ms = [points[0].time_ms for points in decode(accepted)]
    assert times_ms == sorted(set(times_ms)) and len(times_ms) == len(journaled(tmp_path))
    assert spooled(tmp_path) == []


def test_a_sink_forwards_the_sum_of_a_workers_attempts_by_both_protocols(receiver, tmp_path):
    with ScriptedServer(lambda request: (503, b"")) as down, SinkServer(
            tmp_path, "--name", "east", "--otlp", receiver.url, "--otlp-interval", "100ms",
            "--remote-write", down.url, wrapper=("env", "OTEL_EXPORTER_OTLP_HEADERS=api-key=k")) as sink:
        for name in "ab":
            run("--sink", sink.url, "--worker", "w", "--dump", tmp_path / name, *PATIENTLY)
        totals = sink.totals()
        sink.push(report("live", job="other", gauges={"rss_bytes": 5}, report_interval_ms=600000))
        seen = len(receiver.requests)
        wait_for(lambda: len(receiver.requests) >= seen + 2 and down.requests)
        sink.push(report("live", job="other", seq=2, state="exited", gauges={"rss_bytes": 5}))
        seen = len(receiver.requests)
        wait_for(lambda: len(receiver.requests) >= seen + 2)
        assert (sink.data / "forwarded-otlp").read_text() != (sink.data / "forwarded").read_text()
    assert {(request.path, request.headers["api-key"])
            for request in receiver.requests} == {("/v1/metrics", "k")}
    sent = decode(receiver.requests)
    services = {name: [points for points in sent if points[0].resource["service.name"] == name]
                for name in ("etl", "other", "proctally-sink")}
    assert all(point.attributes["sink"] == "east" for points in sent for point in points)
    last = services["etl"][-1]
    assert sent_points(point for point in last if point.value is not None).items() >= \
        expected_points(totals, ["counters", "peaks"]).items()
    assert {point.start_ms for point in last} == {read_reports(tmp_path / "a")[0]["started_ms"]}
    assert [one(services["other"][i], "process.memory.usage").value for i in (0, -1)] == [5, None]
    assert one(services["proctally-sink"][-1], "proctally.sink_pushes").value >= 4


def test_a_sink_refuses_a_reserved_header_by_name(spawn, tmp_path):
    (tmp_path / "sink.yaml").write_text("otlp_http: {headers: {Content-Type: text/plain}}")
    with open(tmp_path / "log", "w") as log:
        sink = spawn(SINK, "--listen", "127.0.0.1:0", "--config", tmp_path / "sink.yaml", stderr=log)
    assert sink.wait(60) == 2 and "reserves the header Content-Type" in (tmp_path / "log").read_text()


class OtlpDatabase(VictoriaMetrics):
    def command(self):
        usage = subprocess.run(["victoria-metrics", "-help"], capture_output=True, text=True)
        if "usePrometheusNaming" not in usage.stdout + usage.stderr:
            pytest.skip("needs a VictoriaMetrics that takes OTLP, such as Debian 13's")
        return [*super().command(), "-opentelemetry.usePrometheusNaming"]


def test_a_real_receiver_ends_up_with_the_series_that_remote_write_gives(tmp_path):
    def series(peer):
        wait_for(lambda: peer.value("proctally_worker_running") == 0, "the final report")
        # OTLP has the job in the resource, and cannot end a quantile without its count.
        rows = peer.query('{__name__=~"proctally_.*",quantile=""}')
        return {json.dumps({name: value for name, value in row["metric"].items()
                            if name != "job" and not name.startswith(("service", "host"))}, sort_keys=True):
                row["value"][1] for row in rows}

    with OtlpDatabase(tmp_path / "a") as by_otlp, VictoriaMetrics(tmp_path / "b") as by_write:
        options = ("--otlp", by_otlp.start().url + "/opentelemetry/v1/metrics",
                   "--remote-write", by_write.start().url + "/api/v1/write")
        with Running(*options, "--worker", ODD_NAME, "--run-id", "r7", "--label", "team=ads", *EVERY_50MS,
                     *PATIENTLY, command=WRITER) as agent:
            wait_for(lambda: by_otlp.query("proctally_footprint_bytes and on () proctally_cpu_cores_count"))
            assert agent.finish() == []
        assert series(by_otlp) == series(by_write)
        assert by_otlp.query("proctally_footprint_bytes or process_memory_usage_bytes") == []
        assert by_otlp.value('sum(process_cpu_time_seconds_total{service_name="etl"})') > 0
