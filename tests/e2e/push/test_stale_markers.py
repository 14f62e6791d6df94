"""A series that has ended must leave an instant query of real Prometheus at once, and a total must stay."""

import json
import signal

import pytest

from agents import EVERY_50MS, PATIENTLY, Running
from receivers import Prometheus
from sink_server import SinkServer, report
from support import wait_for


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("stale") / "peer") as peer:
        peer.write_url = peer.start().url + "/api/v1/write"
        yield peer


def test_a_gauge_ends_while_its_worker_runs_and_the_rest_end_with_it(prometheus, tmp_path):
    own = tmp_path / "own.prom"
    own.write_text("depth 7\nkept 1\n")
    (tmp_path / "agent.yaml").write_text(json.dumps({"plugins": [{"file": str(own)}]}))
    with Running("--remote-write", prometheus.write_url, "--worker", "a", "--config", tmp_path / "agent.yaml",
                 *EVERY_50MS, *PATIENTLY) as agent:
        wait_for(lambda: prometheus.value('depth{worker="a"}') == 7)
        (tmp_path / "next").write_text("kept 2\n")
        (tmp_path / "next").rename(own)
        wait_for(lambda: prometheus.value('kept{worker="a"}') == 2)
        assert prometheus.query('depth{worker="a"}') == []
        assert agent.finish() == []
    wait_for(lambda: prometheus.value('proctally_worker_running{worker="a"}') == 0)
    assert prometheus.query('{__name__=~"kept|proctally_footprint_bytes",worker="a"}') == []
    assert prometheus.value('proctally_cpu_seconds_total{worker="a"}') > 0
    assert prometheus.value('last_over_time(depth{worker="a"}[1h])') == 7


def test_a_sink_ends_every_series_of_labels_that_have_changed(prometheus, tmp_path):
    with SinkServer(tmp_path, "--remote-write", prometheus.write_url, "--remote-write-interval",
                    "50ms") as sink:
        sink.push(report("b", labels={"try": "1"}, state="exited", exit={"code": 3},
                         counters={"cpu_ns": 10**9}))
        wait_for(lambda: prometheus.value('proctally_worker_exit_status{worker="b"}') == 3)
        sink.push(report("b", attempt="b-2", started_ms=3000, labels={"try": "2"},
                         counters={"cpu_ns": 10**9}))
        wait_for(lambda: prometheus.query('proctally_cpu_seconds_total{worker="b",try="2"}'))
    assert prometheus.query('{worker="b",try="1"}') == []
    assert prometheus.value('sum(proctally_cpu_seconds_total{worker="b"})') == 2


def test_the_gauges_of_a_worker_end_when_its_agent_detaches(prometheus, spawn):
    worker = spawn("sleep", "600")
    with Running("--pid", worker.pid, "--worker", "c", "--remote-write", prometheus.write_url, *EVERY_50MS,
                 *PATIENTLY, verb="watch") as agent:
        wait_for(lambda: prometheus.query('proctally_rss_bytes{worker="c"}'))
        agent.process.send_signal(signal.SIGTERM)
        agent.finish()
    wait_for(lambda: prometheus.value('proctally_worker_running{worker="c"}') == 0)
    assert prometheus.query('proctally_rss_bytes{worker="c"}') == []
