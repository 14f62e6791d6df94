"""What the sink makes of the reports that it is given."""

import math
import random
import signal
import struct
import time
from collections import Counter

import pytest

from sink_server import SinkServer, report
from support import wait_for

INT64_MAX = 2**63 - 1


def summary_of(values):
    buckets = Counter(struct.unpack(">Q", struct.pack(">d", value))[0] >> 46 for value in values)
    return {"count": len(values), "sum": sum(values), "sketch": sorted(map(list, buckets.items()))}


def make_attempt(chance, worker, attempt):
    """Its reports in order, and all that it observed."""
    keys = chance.sample(["cpu_ns", "app:rows", 'app:rows{table="a"}', 'app:rows{table="b"}'], 2)
    counters, observed, reports = dict.fromkeys(keys, 0), [], []
    for seq in range(chance.randint(1, 5)):
        counters = {key: value + chance.randrange(2**54) for key, value in counters.items()}
        observed += [chance.randrange(1, 300) for _ in range(20)]
        gauges = {"rss_bytes": chance.randrange(2**40), "app:load": chance.uniform(-1e6, 1e6)}
        maps = {"counters": counters, "gauges": gauges, "peaks": {"rss_peak_bytes": max(observed)}}
        maps["summaries"] = {"s": summary_of(observed)}
        reports.append(report(worker, attempt=attempt, seq=seq, **maps))
    reports[-1]["state"] = chance.choice(["running", "running", "exited", "detached"])
    return reports, observed


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_any_repeats_give_the_same_totals(sink, seed):
    chance = random.Random(seed)
    attempts = [make_attempt(chance, f"w{chance.randrange(10)}", f"a{number}") for number in range(25)]
    every = [one for reports, _ in attempts for one in reports]
    results = []
    for run in map(str, range(5)):
        sent = [{**one, "run_id": run} for one in every + chance.choices(every, k=chance.randrange(100))]
        chance.shuffle(sent)
        while sent:
            size = chance.randint(1, 30)
            sink.push(*sent[:size])
            del sent[:size]
        results.append(sink.totals(run_id=run))
    assert all(totals == results[0] for totals in results)

    totals, last = results[0], [reports[-1] for reports, _ in attempts]
    running = [one["gauges"] for one in last if one["state"] == "running"]
    observed = sorted(value for _, values in attempts for value in values)
    assert totals["counters"] == sum((Counter(one["counters"]) for one in last), Counter())
    assert totals["gauges"]["rss_bytes"] == sum(gauges["rss_bytes"] for gauges in running)
    assert totals["gauges"]["app:load"] == pytest.approx(sum(gauges["app:load"] for gauges in running))
    assert totals["peaks"] == {"rss_peak_bytes": observed[-1]}
    for rank, value in totals["summaries"]["s"].pop("quantiles").items():
        assert value == pytest.approx(observed[math.ceil(float(rank) * len(observed)) - 1], rel=0.008)
    assert totals["summaries"]["s"] == summary_of(observed)
    assert "approximate" not in totals


def test_a_sum_saturates_and_says_so(sink):
    sink.push(*(report(worker, counters={"app:big": INT64_MAX - 1, "cpu_ns": 1}) for worker in "ab"))
    totals = sink.totals()
    assert totals["counters"] == {"app:big": INT64_MAX, "cpu_ns": 2}
    assert list(totals["approximate"]) == ["app:big"]


def test_an_enclosed_worker_counts_once(sink):
    inner = report("inner", within="outer-1", counters={"cpu_ns": 3})
    sink.push(inner, {**inner, "run_id": "elsewhere"})
    assert sink.totals(run_id="")["counters"] == {"cpu_ns": 3}
    sink.push(report("outer", counters={"cpu_ns": 10}))
    assert sink.totals(run_id="")["counters"] == {"cpu_ns": 10}
    assert sink.totals(run_id="", worker="inner")["counters"] == {"cpu_ns": 3}
    assert [run["totals"]["counters"]["cpu_ns"] for run in sink.jobs()] == [3, 10]
    assert {key: value for key, value in sink.metrics().items() if key.startswith("proctally_cpu")} == {
        'proctally_cpu_seconds_total{job="etl",worker="outer"}': 10e-9,
        'proctally_cpu_seconds_total{job="etl",run_id="elsewhere",worker="inner"}': 3e-9,
    }


def test_workers_may_reuse_an_attempt_name(sink):
    sink.push(*(report(worker, attempt="1", counters={"cpu_ns": 1}) for worker in "abc"))
    assert sink.totals()["counters"] == {"cpu_ns": 3}


def states(sink):
    return {one["worker"]: one["state"] for one in sink.reports()}


def test_a_silent_worker_is_lost_until_it_reports_again(start_sink):
    sink = start_sink("--lost-after", "1s")
    maps = {"counters": {"cpu_ns": 5}, "gauges": {"rss_bytes": 7}}
    silent, slow = report("silent", **maps), report("slow", report_interval_ms=10**6, **maps)
    sink.push(silent, slow, report("done", state="exited", **maps))
    # Repeats are no sign of life.
    wait_for(lambda: sink.push(silent) and states(sink)["silent"] == "lost")
    sink.restart()
    assert states(sink) == {"silent": "lost", "slow": "running", "done": "exited"}
    totals = sink.totals()
    assert (totals["counters"], totals["gauges"]) == ({"cpu_ns": 15}, {"rss_bytes": 7})
    assert "lost" in totals["approximate"]["cpu_ns"]
    assert sink.jobs()[0]["workers"] == {"running": 1, "exited": 1, "failed": 0, "detached": 0, "lost": 1}

    sink.push({**slow, **silent, "seq": 2})
    assert states(sink)["silent"] == "running"
    assert sink.totals()["gauges"] == {"rss_bytes": 14} and "approximate" not in sink.totals()


def test_the_sinks_own_downtime_loses_nobody(start_sink, tmp_path):
    with SinkServer(tmp_path / "frozen", "--lost-after", "5s") as frozen:
        killed = start_sink("--lost-after", "5s")
        killed.push(report())
        killed.kill()
        frozen.push(report())
        frozen.process.send_signal(signal.SIGSTOP)
        time.sleep(5.5)  # the downtime itself
        killed.start()
        for sink in killed, frozen:
            sink.process.send_signal(signal.SIGCONT)
            sink.push(report("another"))
            assert states(sink)["w0"] == "running"
        wait_for(lambda: states(killed)["w0"] == "lost")


def test_a_pushed_integer_saturates_and_spoils_nothing_around_it(sink):
    labels = {"a": f'"{2**64} \\', "b": str(2**64)}
    sink.push(report(labels=labels, counters={"app:huge": 2**64 - 1, "app:most": INT64_MAX - 1},
                     gauges={"app:low": -10**400, "app:real": 1.5e300}))
    assert sink.reports()[0]["labels"] == labels
    totals = sink.totals()
    assert totals["counters"] == {"app:huge": INT64_MAX, "app:most": INT64_MAX - 1}
    assert totals["gauges"] == {"app:low": -2**63, "app:real": 1.5e300}
    assert set(totals["approximate"]) == {"app:huge", "app:low"}
