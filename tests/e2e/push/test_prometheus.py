"""Remote write, the Pushgateway and the textfile, against Debian's real servers."""

import base64
import json
import os
import re
import socket
import subprocess
import time

import pytest

from agents import EVERY_50MS, PATIENTLY, WORK, Running, flush, journaled, run, spooled, sum_counters
from receivers import Prometheus, Pushgateway, ScriptedServer, VictoriaMetrics, relay
from sink_server import SinkServer, report
from stepped_clock import DAY, SteppedClock
from support import AGENT, ROOT, proctally, read_reports, wait_for

WRITER = ("sh", "-c", "echo >/dev/null; exec cat")
ODD_NAME = 'a/../b) "q"\n<script>=1+1 é\\'


@pytest.fixture(params=[Prometheus, VictoriaMetrics])
def database(request, tmp_path):
    with request.param(tmp_path / "peer") as peer:
        peer.write_url = peer.url + "/api/v1/write"
        yield peer


def exported(own):
    """What a report's totals must be exported as, worked out from the documented rule."""
    samples = {}
    for kind, suffix in (("counters", "_total"), ("peaks", "")):
        for key, value in own[kind].items():
            name, brace, labels = key.partition("{")
            if name.endswith("_ns"):
                name, value = name.removesuffix("ns") + "seconds", value / 1e9
            samples[f"proctally_{name}{suffix}{brace}{labels}"] = value
    return samples


def as_key(labels):
    own = ",".join(f'{name}="{value}"' for name, value in sorted(labels.items())
                   if name not in ("__name__", "job", "worker", "instance", "team"))
    return labels["__name__"] + (f"{{{own}}}" if own else "")


def assert_holds(samples, own):
    expected = exported(own)
    assert expected["proctally_io_write_bytes_total"] > 0
    # VictoriaMetrics keeps 12 significant digits.
    assert {key: samples.get(key) for key in expected} == pytest.approx(expected, rel=1e-11)


def read_finished(database, worker):
    selector = f"worker={json.dumps(worker)}"
    wait_for(lambda: database.value(f"proctally_worker_running{{{selector}}}") == 0, "the final report")
    return {as_key(row["metric"]): float(row["value"][1]) for row in database.query(f"{{{selector}}}")}


def test_remote_write_gives_the_dumps_values_also_across_an_outage(database, tmp_path):
    options = ("--remote-write", database.write_url, "--label", "team=ads")
    [warning] = run(*options, "--worker", "missed", "--dump", tmp_path / "missed", "--flush-timeout", "0")
    assert "spool" in warning
    with Running(*options, "--worker", ODD_NAME, "--dump", tmp_path / "long", "--interval", "50ms",
                 "--report-interval", "200ms", *PATIENTLY, command=WRITER) as agent:
        wait_for(lambda: sum(own["worker"] == ODD_NAME for own in journaled(tmp_path)) >= 3)
        database.start()
        wait_for(lambda: database.query('proctally_rss_bytes{team="ads",worker!="missed"}'))
        assert len(agent.finish()) == 1

    for worker, name in (("missed", "missed"), (ODD_NAME, "long")):
        [own] = read_reports(tmp_path / name)
        samples = read_finished(database, worker)
        assert_holds(samples, own)
        assert "proctally_rss_bytes" not in samples, "a gauge that has ended is stale"
    [line] = database.query('proctally_cpu_seconds_total{worker!="missed"}[10m]')
    times_ms = {own["time_ms"] for own in journaled(tmp_path) if own["worker"] == ODD_NAME}
    assert times_ms <= {round(time_s * 1000) for time_s, _ in line["values"]}, "the backlog is missing"
    assert spooled(tmp_path) == []


def test_prometheus_takes_the_final_report_after_lost_answers_and_restarts_add_no_series(tmp_path):
    with Prometheus(tmp_path / "peer") as prometheus:
        prometheus.start()

        def lose_some_answers(request):
            answer = relay(request, prometheus.url)
            return (503, b"") if len(proxy.requests) in (2, 3, 5) else answer

        with ScriptedServer(lose_some_answers) as proxy:
            options = ("--remote-write", proxy.url + "/api/v1/write", "--worker", "w",
                       "--dump", tmp_path / "dump")
            with Running(*options, *EVERY_50MS, *PATIENTLY, command=WRITER) as agent:
                wait_for(lambda: len(proxy.requests) >= 5)
                agent.finish()
            assert_holds(read_finished(prometheus, "w"), read_reports(tmp_path / "dump")[0])
            for _ in range(10):
                assert run(*options, *PATIENTLY) == []
        assert_holds(read_finished(prometheus, "w"), read_reports(tmp_path / "dump")[0])
        assert prometheus.value("count(last_over_time(proctally_cpu_seconds_total[1h]))") == 1


def test_the_pushgateway_gives_the_dumps_values_also_across_an_outage(tmp_path):
    with Pushgateway(tmp_path / "peer") as gateway:
        options = ("--pushgateway", gateway.url)
        with Running(*options, "--worker", "..", "--dump", tmp_path / "0", "--flush-timeout", "0",
                     *EVERY_50MS, command=WRITER) as agent:
            wait_for(lambda: any(own["summaries"] for own in read_reports(tmp_path / "0")), "a summary")
            assert len(agent.finish()) == 1
        gateway.start()
        flush()
        for _ in range(3):
            assert run(*options, "--worker", ODD_NAME, "--dump", tmp_path / "1", *PATIENTLY) == []
        groups = {group["labels"]["worker"]: group for group in gateway.groups()}
        assert len(gateway.groups()) == 2
    for worker, name in (("..", "0"), (ODD_NAME, "1")):
        samples = {as_key({"__name__": metric, **sample["labels"]}): float(sample["value"])
                   for metric, family in groups[worker].items() if metric.startswith("proctally_")
                   for sample in family["metrics"] if family["type"] != "SUMMARY"}
        assert_holds(samples, read_reports(tmp_path / name)[0])
    [cores] = groups[".."]["proctally_cpu_cores"]["metrics"]
    assert int(cores["count"]) == read_reports(tmp_path / "0")[0]["summaries"]["cpu_cores"]["count"]


def test_each_receiver_gets_its_own_credentials_and_headers_from_the_agent_and_from_flush(tmp_path):
    (tmp_path / "token").write_text("bearer-secret\n")
    (tmp_path / "password").write_text("pass word\n")
    status = [503]
    with ScriptedServer(lambda request: (status[0], b"")) as server:
        (tmp_path / "agent.yaml").write_text(f"""
            remote_write: {server.url}/write
            remote_write_http:
              token_file: token
              headers: {{X-Scope-OrgID: ads}}
            pushgateway: {server.url}
            pushgateway_http: {{username: ann, password_file: password}}
        """)
        with Running("--config", "agent.yaml", cwd=tmp_path):
            wait_for(lambda: {request.method for request in server.requests} == {"POST", "PUT"})
        status[0], before = 200, len(server.requests)
        flush()
    basic = "Basic " + base64.b64encode(b"ann:pass word").decode()
    for requests in (server.requests[:before], server.requests[before:]):
        assert {(r.method, r.headers["Authorization"], r.headers["X-Scope-OrgID"]) for r in requests} == {
            ("POST", "Bearer bearer-secret", "ads"), ("PUT", basic, None)}


def test_a_receiver_that_hangs_holds_up_no_other(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener, ScriptedServer(lambda _: (204, b"")) as server:
        hung = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with Running("--sink", hung, "--pushgateway", hung, "--remote-write", server.url, *EVERY_50MS,
                     "--dump", tmp_path / "dump"):
            wait_for(lambda: len(server.requests) >= 10 and read_reports(tmp_path / "dump"))
            assert read_reports(tmp_path / "dump")[0]["counters"]["agent_push_failures"] == 0
    headers = server.requests[0].headers
    assert (headers["Content-Encoding"], headers["Content-Type"]) == ("snappy", "application/x-protobuf")
    assert headers["X-Prometheus-Remote-Write-Version"] == "0.1.0"
    assert headers["User-Agent"].startswith("proctally/")


def test_a_run_inside_another_is_exported_only_where_that_one_does_not_count_it(tmp_path):
    with Prometheus(tmp_path / "a") as prometheus, Pushgateway(tmp_path / "b") as gateway, \
            SinkServer(tmp_path) as sink:
        write = ("--remote-write", prometheus.start().url + "/api/v1/write", *PATIENTLY)
        everywhere = (*write, "--pushgateway", gateway.start().url, "--sink", sink.url)

        def nest(outer, options, inner, run_id=""):
            inner_run = ("run", "--quiet", "--job", "etl", "--worker", inner, "--run-id", run_id, *everywhere)
            assert run("--worker", outer, *options, command=(AGENT, *inner_run, "--", *WORK)) == []

        nest("outer", everywhere, "hidden")
        nest("written", write, "in the gateway")
        nest("outer", everywhere, "of another run", run_id="other")
        flush()
        assert {row["metric"]["worker"] for row in prometheus.query("proctally_cpu_seconds_total")} == {
            "outer", "written", "of another run"}
        assert {group["labels"]["worker"] for group in gateway.groups()} == {
            "outer", "in the gateway", "of another run"}
        assert "hidden" in {found["worker"] for found in sink.reports(run_id="")}


def test_the_textfiles_of_one_folder_count_a_nested_run_once(tmp_path):
    for folder in ("scraped", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "link").symlink_to("scraped")

    def nested(worker, path, *options):
        return (AGENT, "run", "--quiet", "--job", "etl", "--worker", worker, "--dump", path, *options, "--")

    command = (*nested("inner", "link/inner.prom"), *nested("deeper", "scraped/deeper.prom"),
               *nested("apart", "elsewhere/a.prom"), *nested("json", "scraped/a.json"),
               *nested("other", "scraped/other.prom", "--run-id", "other"), *WORK)
    run("--worker", "outer", "--dump", tmp_path / "scraped/outer.prom", command=command, cwd=tmp_path)

    def workers(pattern):
        text = "".join(path.read_text() for path in tmp_path.glob(pattern))
        return sorted(re.findall(r'^proctally_cpu_seconds_total{.*worker="(\w+)"', text, re.M))

    assert workers("scraped/*.prom") == ["other", "outer"]
    assert workers("elsewhere/*.prom") == ["apart"] and read_reports(tmp_path / "scraped/a.json")
    assert "encloses" in (tmp_path / "scraped/inner.prom").read_text()


@pytest.mark.parametrize("section, name", [
    *(("remote_write_http", name) for name in (
        "Content-Encoding", "content-type", "User-Agent", "X-Prometheus-Remote-Write-Version",
        "Content-Length")),
    *(("pushgateway_http", name) for name in ("Content-Type", "Content-Encoding", "Transfer-Encoding")),
])
def test_a_reserved_header_is_refused_by_name(section, name, tmp_path):
    (tmp_path / "agent.yaml").write_text(f"{section}: {{headers: {{{name}: x}}}}")
    result = proctally("run", "--config", "agent.yaml", "--", "touch", "ran", cwd=tmp_path, status=None)
    assert f"reserves the header {name}" in result.stderr and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("steps_s", [[-3600], [40 * DAY, 0]], ids=["back", "ahead and back"])
def test_samples_keep_true_times_when_the_agents_clock_steps(steps_s, tmp_path):
    clock = SteppedClock(tmp_path / "clock")
    with Prometheus(tmp_path / "peer") as prometheus:
        prometheus.start()
        with ScriptedServer(lambda request: relay(request, prometheus.url)) as proxy, Running(
                "--remote-write", proxy.url + "/api/v1/write", "--worker", "w", "--dump", tmp_path / "dump",
                *EVERY_50MS, *PATIENTLY, command=WRITER, env=os.environ | clock.environment) as agent:
            wait_for(lambda: len(proxy.requests) >= 2)
            for step_s in steps_s:
                clock.set(step_s)
                before = len(proxy.requests)
                wait_for(lambda: len(proxy.requests) >= before + 60 // len(steps_s))
            ending_s = time.time()
            assert agent.finish() == []
        assert_holds(read_finished(prometheus, "w"), read_reports(tmp_path / "dump")[0])
        # The receiver's Date header gives its clock only to the second.
        assert prometheus.value("timestamp(proctally_cpu_seconds_total)") > ending_s - 2


def test_promtool_passes_the_textfile_and_the_rules(tmp_path):
    run("--dump", tmp_path / "job.prom", "--worker", ODD_NAME, "--request", "cpu=1,memory=1GiB")
    text = (tmp_path / "job.prom").read_bytes()
    assert b"proctally_cpu_seconds_total{" in text
    for arguments in (["check", "metrics"], ["check", "rules", "conf/alerts.yaml"],
                      ["test", "rules", "tests/e2e/push/alert_cases.yaml"]):
        result = subprocess.run(["promtool", *arguments], input=text, cwd=ROOT, capture_output=True)
        assert result.returncode == 0, result.stdout + result.stderr


def documented_queries():
    block = re.search(r"```promql\n(.*?)```", (ROOT / "docs/scaling.md").read_text(), re.S)[1]
    return [re.sub(r"#.*\n", "", query) for query in block.split("\n\n")]


def forwarding_sink(tmp_path, name, url, *options):
    return SinkServer(tmp_path / name, "--name", name, "--remote-write", url,
                      "--remote-write-interval", "200ms", *options)


def test_two_sinks_in_one_database_give_the_jobs_totals(database, tmp_path):
    with forwarding_sink(tmp_path, "east", database.write_url) as east, \
            forwarding_sink(tmp_path, "west", database.write_url) as west:
        # One worker restarts twice, with another label and then on the other sink.
        attempts = [(east, "a", 1), (east, "a", 2), (west, "a", 2), (west, "b", 2)]
        for i, (sink, worker, team) in enumerate(attempts):
            run("--sink", sink.url, "--worker", worker, "--label", f"team={team}", *PATIENTLY,
                "--dump", tmp_path / str(i))
            if i == 0:
                database.start()
                wait_for(lambda: database.query('proctally_cpu_seconds_total{sink="east"}'))
                database.stop()
        own = [read_reports(tmp_path / str(i))[0] for i in range(4)]
        east.push(report("inner", within=own[0]["attempt"], state="exited", counters={"cpu_ns": 10**12}))
        for sink, worker, size in ((east, "live", 100), (west, "live too", 20)):
            sink.push(report(worker, gauges={"footprint_bytes": size}, report_interval_ms=600000))
        west.restart()
        database.start()

        peak = max(each["peaks"]["footprint_peak_bytes"] for each in own)
        expected = [sum_counters(own)["cpu_ns"] / 1e9, 120, peak]
        assert expected[0] == sum(sink.totals()["counters"]["cpu_ns"] for sink in (east, west)) / 1e9
        wait_for(lambda: [database.value(query) for query in documented_queries()] == pytest.approx(expected),
                 "the documented queries")
        assert len(database.query("proctally_sink_pushes_total")) == 2


def test_a_sink_forwards_that_a_worker_is_lost_in_requests_that_fit(tmp_path):
    with Prometheus(tmp_path / "peer") as prometheus:
        prometheus.start()

        def limit_size(request):
            return (413, b"") if len(request.body) > 1500 else relay(request, prometheus.url)

        with ScriptedServer(limit_size) as proxy, \
                forwarding_sink(tmp_path, "east", proxy.url + "/api/v1/write", "--lost-after", "1s") as sink:
            measures = {"gauges": {"rss_bytes": 1}, "counters": {"cpu_ns": 10**9}}
            sink.push(*(report(f"w{i}", **measures) for i in range(50)))
            wait_for(lambda: prometheus.value("sum(proctally_worker_lost)") == 50)
        assert any(len(request.body) > 1500 for request in proxy.requests)
        assert prometheus.query("proctally_rss_bytes") == []
        assert prometheus.value("sum(proctally_cpu_seconds_total)") == 50


def test_a_worker_too_large_to_forward_is_counted_and_costs_the_others_nothing(tmp_path):
    def limit_size(request):
        return 413 if len(request.body) > 20000 else 204, b""

    with SinkServer(tmp_path, "--lost-after", "1h") as sink, ScriptedServer(limit_size) as receiver:
        large = report("large", state="exited", counters={f"app:n{i}": i for i in range(5000)})
        sink.push(large, *(report(f"w{i}", gauges={"app:QZJXKVW": 1}) for i in range(20)))
        sink.options += ("--remote-write", receiver.url, "--remote-write-interval", "20ms")
        sink.restart()
        wait_for(lambda: len(receiver.requests) >= 50)
        assert 5000 < sink.metrics()["proctally_sink_forward_dropped_samples_total"] < 5020
    # By now a round is one request again. Snappy leaves the first use of a name as it is.
    assert all(b"QZJXKVW" in request.body and b"sink_" in request.body for request in receiver.requests[40:])


def test_a_sink_forwards_with_its_credentials_and_does_not_repeat_a_request_that_is_denied(tmp_path):
    (tmp_path / "token").write_text("secret\n")
    (tmp_path / "sink.yaml").write_text(
        f"remote_write_http: {{token_file: {tmp_path}/token, headers: {{X-Scope-OrgID: ads}}}}")
    script = [503, 429, 401]
    with ScriptedServer(lambda request: (script.pop(0) if script else 204, b"")) as receiver, SinkServer(
            tmp_path, "--config", tmp_path / "sink.yaml", "--remote-write", receiver.url,
            "--remote-write-interval", "1h") as sink:
        wait_for(lambda: sink.metrics()["proctally_sink_forward_failures_total"] == 3)
        time.sleep(1)  # a third retry would come within 0.8 s
    assert [(request.headers["Authorization"], request.headers["X-Scope-OrgID"])
            for request in receiver.requests] == [("Bearer secret", "ads")] * 3


def test_every_query_of_the_dashboard_returns_data(tmp_path):
    dashboard = json.loads((ROOT / "conf/grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [re.fullmatch(r"label_values\((.*), \w+\)", variable["query"])[1]
                for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    values = {"job": "etl", "run_id": ".*", "worker": ".*", "__range": "1h", "__rate_interval": "1m"}
    queries = [re.sub(r"\$(\w+)", lambda found: values[found[1]], query) for query in queries]
    worker = ("/usr/bin/python3", "-c", "import gc, sys; gc.collect(); sys.stdin.read()")
    with Prometheus(tmp_path / "peer") as prometheus:
        prometheus.start()
        with Running("--remote-write", prometheus.url + "/api/v1/write", "--probe", "python", *EVERY_50MS,
                     "--request", "memory=1GiB", "--trace-fs", "--fs-source=libc", command=worker):
            for query in queries:
                wait_for(lambda: prometheus.query(query), query)
