"""No peak is lost on the way from a sample to a reader."""

import json
import re
import time

import pytest

import released
from agents import PATIENTLY, Running, dump, flush, journaled, run
from receivers import Prometheus, ScriptedServer, relay
from sink_server import SinkServer, report
from support import MIB, PYTHON, WORKLOADS, proctally, wait_for
from written_reports import write_document

from sink.test_store import load_sample
from .reading import highest, lines, points, row_of

SPIKE = (WORKLOADS / "load", "sleep", "100", "touch", "64", "release")
WEEK_S = 7 * 86400

# Has 21 threads from the first line of its input to the second.
THREADS = (PYTHON, "-c", """
import sys, threading
done = threading.Event()
threads = [threading.Thread(target=done.wait) for _ in range(20)]
sys.stdin.readline()
[thread.start() for thread in threads]
sys.stdin.readline()
done.set()
[thread.join() for thread in threads]
sys.stdin.read()
""")


def tell(agent):
    agent.process.stdin.write("\n")
    agent.process.stdin.flush()


def spike_of_threads(agent, reports):
    """Makes the worker's threads come and go. A gauge with no peak of its own then has one in its history."""
    for count in 21, 1:
        tell(agent)
        wait_for(lambda: reports() and reports()[-1]["gauges"].get("threads") == count)


def test_a_spike_between_two_samples_is_in_both_stores_and_in_the_charts(sink, tmp_path):
    run("--sink", sink.url, "--report-interval", "1h", *PATIENTLY, command=(*SPIKE, "sleep", "300"))
    [own] = dump()["reports"]
    peak = own["peaks"]["footprint_peak_bytes"]
    assert peak > 60 * MIB and "samples" not in own
    assert lines() == lines(sink.url)
    assert highest("footprint_bytes") == peak
    assert highest("rss_bytes") == own["peaks"]["rss_peak_bytes"]

    pages = [sink.request("GET", f"/page/view?job=etl&worker={own['worker']}").body.decode()]
    pages += [proctally("report", *source, "--output", "-").stdout for source in ([], [sink.url])]
    for page in pages:
        assert charted_highest(page, "footprint") == pytest.approx(peak, rel=1e-5)


def charted_highest(page, label):
    start = re.search(f'"label":"{label}","stretches":', page).end()
    return max(value for stretch in json.JSONDecoder().raw_decode(page, start)[0] for _, value in stretch)


def test_charts_and_the_table_reach_a_peak_that_has_no_samples(tmp_path):
    path = write_document(tmp_path / "dump.json", report(
        elapsed_ms=9000, time_ms=10_000, gauges={"rss_bytes": MIB}, peaks={"rss_peak_bytes": 50 * MIB}))
    assert charted_highest(proctally("report", path, "--output", "-").stdout, "RSS") == 50 * MIB
    assert "50.0 MiB" in row_of("rss_bytes", proctally("history", path).stdout)


def test_a_spike_of_one_sample_outlives_a_week_in_the_sink(sink):
    def at(second):
        spike = {"samples": {"rss_bytes": [[71_000, MIB], [72_000, 8192 * MIB], [73_000, MIB]]}}
        return report(seq=second, elapsed_ms=second * 1000, time_ms=second * 1000,
                      gauges={"rss_bytes": MIB + second % 7, "app:level": -2.5 if second == 3030 else 1},
                      **spike if second == 90 else {})

    week = [at(second) for second in range(0, WEEK_S + 91, 30)]
    for start in range(0, len(week), 5000):
        sink.push(*week[start:start + 5000])
    kept = points("rss_bytes", sink.url)
    assert [72_000, 72_000, 8192 * MIB] in kept and len(kept) < 3000
    assert sorted(value for *_, value in kept)[-2] < 2 * MIB
    assert [3030_000, 3030_000, -2.5] in points("app:level", sink.url)
    bars, *_, most, _ = row_of("rss_bytes", proctally("history", sink.url, "--job", "etl").stdout)
    assert (bars, most) == ("█" + "▁" * 29, "8.00 GiB")

    [line] = sink.get("/v1/history", job="etl", key="rss_bytes")["lines"]
    assert all(elapsed_ms % 30_000 == 0 for _, elapsed_ms, _ in line["points"]), "points are reports"
    [line] = sink.get("/v1/history", job="etl", key="rss_bytes", since_ms=72_500)["lines"]
    assert line["samples"][0] == [73_000, 73_000, MIB]


@pytest.mark.parametrize("limit", ["1MiB", "4GiB"], ids=["thinned journal", "spread backlog"])
def test_a_spike_outlives_an_outage(sink, tmp_path, limit):
    sink.stop()
    with Running("--sink", sink.url, "--interval", "10ms", "--report-interval", "10ms",
                 "--state-limit", limit, "--flush-timeout", "0", command=THREADS) as agent:
        spike_of_threads(agent, lambda: journaled(tmp_path))
        enough = 4 * journaled(tmp_path)[-1]["seq"] + 200
        wait_for(lambda: journaled(tmp_path)[-1]["seq"] > enough, pause=0.3)
        agent.finish()
    sink.start()
    flush()
    [line] = sink.get("/v1/history", job="etl", key="threads")["lines"]
    assert len(line["points"]) <= 64
    assert highest("threads") == highest("threads", sink.url) == 21


def test_a_spike_outlives_an_outage_without_a_state_directory(sink, tmp_path):
    def answer(request):
        return relay(request, sink.url) if up else (503, b"")

    up, path = False, tmp_path / "dump"
    (tmp_path / "file").touch()
    with ScriptedServer(answer) as proxy, \
            Running("--sink", proxy.url, "--state-dir", tmp_path / "file/state", "--dump", path, *PATIENTLY,
                    "--interval", "20ms", "--report-interval", "20ms", command=THREADS) as agent:
        spike_of_threads(agent, lambda: json.loads(path.read_text())["reports"] if path.exists() else [])
        refused = len(proxy.requests)
        wait_for(lambda: len(proxy.requests) > refused + 1)
        up = True
        agent.finish()
    [line] = sink.get("/v1/history", job="etl", key="threads")["lines"]
    assert max(value for *_, value in line["points"]) == 1 and highest("threads", sink.url) == 21


def test_forwarding_sends_the_extremes_between_two_rounds(tmp_path):
    def at(seq, value, **fields):
        return report(seq=seq, elapsed_ms=seq * 10, time_ms=int(time.time() * 1000),
                      report_interval_ms=600_000, gauges={"rss_bytes": value}, **fields)

    with Prometheus(tmp_path / "peer") as prometheus:
        prometheus.start()
        with SinkServer(tmp_path, "--remote-write", prometheus.url + "/api/v1/write",
                        "--remote-write-interval", "200ms") as sink:
            sink.push(at(1, 100))
            wait_for(lambda: prometheus.value("proctally_rss_bytes") == 100)
            sink.push(at(2, 900), at(3, 101, samples={"rss_bytes": [[25, 7]]}))
            wait_for(lambda: prometheus.value("proctally_rss_bytes") == 101)
            assert prometheus.value("max_over_time(proctally_rss_bytes[5m])") == 900
            assert prometheus.value("min_over_time(proctally_rss_bytes[5m])") == 7
            sink.push(at(4, 5000, state="exited"))
            wait_for(lambda: prometheus.value("proctally_worker_running") == 0)
            assert prometheus.value("max_over_time(proctally_rss_bytes[5m])") == 5000
            assert prometheus.query("proctally_rss_bytes") == []
            assert sink.metrics()["proctally_sink_forward_dropped_samples_total"] == 0


@pytest.mark.parametrize("samples, cause", [
    ([], "must be an object"),
    ({"rss_bytes": 5}, "list of [elapsed_ms, value]"),
    ({"rss_bytes": [[1.5, 2]]}, "a sample must be"),
    ({"rss_bytes": [[2, 1], [1, 1]]}, "in order"),
    ({"rss_bytes": [[5001, 1]]}, "in order"),
    ({"rss_bytes": [[1, 1]] * 1001}, "limit of 1000"),
    ({"no key": []}, "no key"),
])
def test_bad_samples_are_refused_with_their_cause(sink, samples, cause):
    assert cause in sink.push(report(elapsed_ms=5000, samples=samples), status=400)["rejected"][0]["error"]


def test_samples_in_the_bytes_of_store_version_4_still_read(tmp_path):
    numbers = "8040"  # rss_bytes is 4,096
    first_gauge = "02" "01" "b817" "d00f"  # one sample, 3,000 ms earlier, of 1,000
    by_key = "00" + b"app:gone\0".hex() + "01" "0a" "0e"  # one sample, 10 ms earlier, of 7
    change = f"UPDATE history SET numbers = x'{numbers}{first_gauge}{by_key}', checksum = NULL WHERE seq = 16"
    load_sample(tmp_path, change, version=4)
    with SinkServer(tmp_path, "--retention", "0") as sink:
        found = sink.get("/v1/history", job="etl", worker="w0", key=["rss_bytes", "app:gone"])["lines"]
    assert {line["key"]: line["samples"] for line in found} == {
        "rss_bytes": [[1798200077000, 77000, 1000]], "app:gone": [[1798200079990, 79990, 7]]}


@released.needs_release
def test_the_release_takes_reports_with_samples_and_reads_history_with_them(sink, tmp_path):
    with SinkServer(tmp_path / "old", wrapper=released.SINK_WRAPPER) as old:
        for url in old.url, sink.url:
            assert run("--sink", url, "--run-id", "r", "--worker", url[-5:], *PATIENTLY, command=SPIKE) == []
        most = row_of("footprint_bytes", proctally("history", old.url, "--job", "etl").stdout)[3]
        assert float(most.strip("~ MiB")) > 60
    assert all('"samples"' in path.read_text() for path in tmp_path.glob("state/proctally/*/reports/*"))
    for source in [], [sink.url]:
        assert released.proctally("report", *source, "--job", "etl", "--output", "-").stderr == ""
