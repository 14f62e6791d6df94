"""The sink beside Prometheus Pushgateway, with 40 series a push. docs/operations.md has the last results.

The store is made under the build directory, since /tmp may be in memory, where a sync costs nothing.
"""

import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from sink_server import SinkServer, report
from support import BUILD, MIB, WORKLOADS, wait_for

WORKERS = 10000
PUSHES = 40000
HELD_ROUNDS = 4
Load = namedtuple("Load", "seconds median_ms p99_ms longest_ms")
missed = []


def show(what, figure, met=None, target=""):
    verdict = "" if met is None else f"  {'meets' if met else 'MISSES'} {target}"
    print(f"{what:<58}{figure:>22}{verdict}", flush=True)
    if met is False:
        missed.append(what)


def cpu_seconds(process):
    """From the process's CPU clock, which covers all of its threads."""
    return time.clock_gettime(~process.pid << 3 | 2)


def peak_mib(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def start_load(kind, port, connections, workers, first_seq, rounds, interval_ms=0):
    arguments = (kind, port, connections, workers, first_seq, rounds, interval_ms)
    return subprocess.Popen([WORKLOADS / "push_load", *map(str, arguments)], stdout=subprocess.PIPE)


def finish(load):
    output = load.communicate()[0]
    assert load.returncode == 0, "the load failed"
    return Load(*map(float, output.split()))


@contextmanager
def fresh_sink():
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, SinkServer(folder) as sink:
        yield sink


@contextmanager
def pushgateway():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    options = [f"--web.listen-address=127.0.0.1:{port}", "--push.disable-consistency-check"]
    process = subprocess.Popen(
        ["prometheus-pushgateway", *options, "--persistence.file="], stderr=subprocess.DEVNULL
    )
    try:
        wait_for(listens, "Pushgateway")
        yield process, port
    finally:
        process.kill()
        process.wait()


def flat_out(name, kind, process, port, workers):
    """CPU seconds a push, from 64 connections, once every worker is known."""
    finish(start_load(kind, port, 64, workers, 1, 1))
    before = cpu_seconds(process)
    load = finish(start_load(kind, port, 64, workers, 2, PUSHES // workers))
    cost = (cpu_seconds(process) - before) / PUSHES
    figures = f"{cost * 1e6:.0f} us, {PUSHES / load.seconds:,.0f}/s"
    show(f"{name}, {workers:,} workers: CPU a push, rate", figures)
    return cost


def check_totals(sink, workers, seq):
    expected = sum(seq * 1000003 + worker for worker in range(workers))
    assert sink.totals("load")["counters"]["load_series_00_bytes"] == expected, "pushes were lost"


def timed(sink, path):
    began = time.monotonic()
    reply = sink.request("GET", path)
    assert reply.status == 200, reply.body
    return (time.monotonic() - began) * 1000, len(reply.body) / MIB


def compare_cost():
    with pushgateway() as (process, port):
        peer = flat_out("Pushgateway", "pushgateway", process, port, WORKERS)
        show("Pushgateway: peak memory", f"{peak_mib(process):.0f} MiB")
    with fresh_sink() as sink:
        few = flat_out("sink", "sink", sink.process, sink.port, WORKERS // 10)
    with fresh_sink() as sink:
        many = flat_out("sink", "sink", sink.process, sink.port, WORKERS)
        check_totals(sink, WORKERS, 1 + PUSHES // WORKERS)
        pages = {"a scrape": "/metrics", "a pull of 10,000": "/v1/pull?job=load&limit=10000"}
        pages["a pull of 10,000, one key"] = pages["a pull of 10,000"] + "&key=load_series_00_bytes"
        for name, path in pages.items():
            show(f"sink: {name}", "{:.0f} ms, {:.1f} MiB".format(*timed(sink, path)))
        peak = peak_mib(sink.process)
        stored = sink.metrics()["proctally_sink_store_bytes"]
        show("sink: store, with 5 reports a worker", f"{stored / MIB:.0f} MiB")
    show("sink: peak memory, those reads included", f"{peak:.0f} MiB", peak <= 64, "64 MiB")
    show("pushes a CPU-second, sink / Pushgateway", f"{peer / many:.2f}", peer / many >= 3.5, "3.5")
    show("cost of a push, 10,000 workers / 1,000", f"{many / few:.2f}", many / few <= 1.5, "1.5")


def merge_sketches():
    chance = random.Random(1)

    def summaries():
        buckets = sorted(chance.sample(range(65100, 65500), 100))
        return {"cpu_cores": {"count": 100, "sum": 50, "sketch": [[bucket, 1] for bucket in buckets]}}

    with fresh_sink() as sink:
        for first in range(0, WORKERS, 1000):
            sink.push(*(report(f"w{first + number}", summaries=summaries()) for number in range(1000)))
        median = statistics.median(timed(sink, "/v1/pull?job=etl&limit=0")[0] for _ in range(9))
    show("sink: totals of one 100-bucket summary a worker", f"{median:.0f} ms")


def hold_workers():
    """Every worker keeps a connection and reports each 5 s, while totals are read and /metrics is scraped."""
    with fresh_sink() as sink:
        finish(start_load("sink", sink.port, 64, WORKERS, 1, 1))
        before = cpu_seconds(sink.process)
        running = start_load("sink", sink.port, WORKERS, WORKERS, 2, HELD_ROUNDS, 5000)
        wait_for(lambda: len(os.listdir(f"/proc/{sink.process.pid}/fd")) > WORKERS, "all to connect")
        totals_ms, end = [], time.monotonic() + HELD_ROUNDS * 5 - 1
        while time.monotonic() < end:
            time.sleep(0.25)
            totals_ms.append(timed(sink, "/v1/pull?job=load&limit=0")[0])
            if len(totals_ms) % 30 == 0:
                timed(sink, "/metrics")
        load = finish(running)
        cores = (cpu_seconds(sink.process) - before) / load.seconds
        check_totals(sink, WORKERS, 1 + HELD_ROUNDS)
        peak, slowest = peak_mib(sink.process), max(totals_ms)
    print("10,000 connections, each reporting every 5 s:")
    show("  CPU, reads included", f"{cores:.2f} cores")
    latencies = f"{load.median_ms:.0f}, {load.p99_ms:.0f}, {load.longest_ms:.0f} ms"
    show("  push latency: median, p99, longest", latencies, load.longest_ms < 5000, "one interval")
    latencies = f"{statistics.median(totals_ms):.0f}, {slowest:.0f} ms"
    show(f"  totals, {len(totals_ms)} times: median, longest", latencies, slowest <= 20, "20 ms")
    show("  peak memory", f"{peak:.0f} MiB", peak <= 128, "128 MiB")


if __name__ == "__main__":
    compare_cost()
    merge_sketches()
    hold_workers()
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)
