"""What it costs to forward a sink's workers to VictoriaMetrics. docs/scaling.md has the last results."""

import re
import tempfile
import time
from pathlib import Path

from agents import EVERY_50MS, Running
from bench_sink import cpu_seconds, peak_mib
from receivers import VictoriaMetrics, get
from sink_server import SinkServer
from support import BUILD, read_reports, wait_for

WORKERS = 10000
ROUNDS = 4
INTERVAL_S = 3


def real_report(folder):
    """Of a running worker under the default collectors."""
    with Running("--dump", folder / "dump", "--state-dir", folder / "state", *EVERY_50MS):
        return wait_for(lambda: [own for own in read_reports(folder / "dump") if own["seq"] > 20])[0]


def total(database, name):
    text = get(database.url + "/metrics").decode()
    return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.M)))


def between_rounds(sink, database):
    """Waits for a round to end, and returns the samples, bytes and CPU seconds so far."""
    progress = sink.data / "forwarded"
    before = progress.read_text()
    wait_for(lambda: progress.read_text() != before, "a round")
    time.sleep(INTERVAL_S / 2)  # VictoriaMetrics's metrics are cached for a second
    names = ("vm_rows_inserted_total", "vm_tcplistener_read_bytes_total", "process_cpu_seconds_total")
    return [*(total(database, name) for name in names), cpu_seconds(sink.process)]


def main(folder):
    template = {**real_report(folder), "report_interval_ms": 3600000}
    with VictoriaMetrics(folder / "database").start() as database, SinkServer(
        folder, "--remote-write", database.url + "/api/v1/write", "--remote-write-interval", f"{INTERVAL_S}s"
    ) as sink:
        for first in range(0, WORKERS, 500):
            names = [f"w{i}" for i in range(first, first + 500)]
            sink.push(*({**template, "worker": name, "attempt": name} for name in names))
        marks = [between_rounds(sink, database) for _ in range(ROUNDS + 2)]
        samples, sent, database_s, sink_s = (last - first for first, last in zip(marks[1], marks[-1]))
        assert database.value("count(proctally_cpu_seconds_total)") == WORKERS, "workers are missing"
        print(f"forwarding {WORKERS:,} workers: {samples / ROUNDS / WORKERS:.0f} series each, "
              f"{sent / samples:.0f} bytes a sample")
        print(f"  sink: {sink_s / samples * 1e6:.1f} us a sample, {peak_mib(sink.process):.0f} MiB at most")
        print(f"  VictoriaMetrics: {database_s / samples * 1e6:.1f} us a sample, "
              f"{total(database, 'process_resident_memory_peak_bytes') / 2**20:.0f} MiB at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=BUILD) as temporary:
        main(Path(temporary))
