"""100,000 stored runs, under this sink and under release 0.1.0. docs/operations.md has the last results.

The release fills the store, and each side then works on its own copy with its own `proctally`. Every run is
one real report of a command that has ended, under one of 100 jobs.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import released
from bench_sink import missed, peak_mib, show, timed
from sink_server import SinkServer, report
from support import AGENT, BUILD, proctally, read_reports, wait_for

RUNS = 100000
JOBS = 100
RUNS_A_PUSH = 1000
RETENTION_S = 5


def real_report(folder):
    proctally("run", "--state-dir", folder / "state", "--dump", folder / "dump", "--", "sleep", "1.1")
    return read_reports(folder / "dump")[0]


def make_pushes(template, first, count):
    def run(number):
        times = {name: template[name] - 2 * RUNS + number for name in ("started_ms", "time_ms")}
        return {**template, **times, "job": f"job{number % JOBS}", "run_id": f"run{number}"}

    starts = range(first, first + count, RUNS_A_PUSH)
    return [json.dumps({"reports": list(map(run, range(start, start + RUNS_A_PUSH)))}) for start in starts]


def push_all(sink, pushes):
    """Runs a second. With three clients, the sink always has a push waiting."""
    began = time.monotonic()
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda body: sink.request("POST", "/v1/push", body).status, pushes)) == {200}
    return len(pushes) * RUNS_A_PUSH / (time.monotonic() - began)


def median_ms(sink, path, times=5):
    return statistics.median(timed(sink, path)[0] for _ in range(times))


def client(agent, *arguments):
    """Median milliseconds, and peak MiB."""
    command, times_ms, peaks = ["time", "-f", "%M", agent, *arguments], [], []
    for _ in range(3):
        began = time.monotonic()
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        times_ms.append((time.monotonic() - began) * 1000)
        peaks.append(int(result.stderr.split()[-1]) / 1024)
        assert f"job{JOBS - 1}" in result.stdout
    return statistics.median(times_ms), max(peaks)


def measure_reads(sink, agent):
    return {
        "/metrics": (median_ms(sink, "/metrics", 3), peak_mib(sink.process)),
        "dump without --job": client(agent, "dump", sink.url),
        "top without --job, one frame": client(agent, "top", sink.url, "--once"),
    }


def measure_pages(sink):
    paths = ("/v1/jobs?limit=200", "/v1/jobs?latest=1", "/v1/jobs?job=job7&limit=10", "/v1/pull?job=job7")
    return {path: median_ms(sink, path, 21) for path in paths}


def start_ms(sink):
    """From the start of the process to an answer that needs the store."""
    sink.kill()
    began = time.monotonic()
    sink.start()
    sink.push(report(job="probe", state="exited"))
    return (time.monotonic() - began) * 1000


def old_runs_left(sink):
    """Ids rise as runs arrive and the oldest go first, so a search by cursor finds the edge."""
    low, high = 0, RUNS
    while low < high:
        middle = (low + high + 1) // 2
        if sink.get("/v1/jobs", limit=1, cursor=f"{middle + 1}-0")["jobs"]:
            high = middle - 1
        else:
            low = middle
    return RUNS - low


def retention_rate(sink, pushes=()):
    """Runs dropped a second, and runs taken a second meanwhile, once all the old ones have expired."""
    sink.stop()
    sink.options = ("--retention", "1s")
    sink.start()
    wait_for(lambda: old_runs_left(sink) < RUNS, "retention")
    before, began = old_runs_left(sink), time.monotonic()
    taken = push_all(sink, pushes) if pushes else 0
    wait_for(lambda: pushes or time.monotonic() - began > RETENTION_S or not old_runs_left(sink), pause=0.1)
    return (before - old_runs_left(sink)) / (time.monotonic() - began), taken


def copy_store(source, sink):
    sink.stop()
    shutil.rmtree(sink.data)
    shutil.copytree(source, sink.data)
    sink.options = ()


def main(folder):
    template = real_report(folder)
    with SinkServer(folder / "release", wrapper=released.SINK_WRAPPER) as sink:
        push_all(sink, make_pushes(template, 0, RUNS))
        sink.stop()
        store = shutil.copytree(sink.data, folder / "store")
        sink.start()
        before = measure_reads(sink, released.AGENT)
        dropped_before, _ = retention_rate(sink)

    with SinkServer(folder / "present") as sink:
        push_all(sink, make_pushes(template, 0, RUNS // 100))
        small = measure_pages(sink)
        taken = push_all(sink, make_pushes(template, RUNS // 100, RUNS // 4))
        copy_store(store, sink)
        for what in "a start that upgrades the store", "a start after SIGKILL":
            took_ms = start_ms(sink)
            show(what, f"{took_ms:.0f} ms", took_ms < 1000, "1 s")
        for what, (took_ms, peak) in measure_reads(sink, AGENT).items():
            old_ms, old_peak = before[what]
            ratio = took_ms / old_ms
            show(f"{what}: {took_ms:.0f} ms / {old_ms:.0f} ms", f"{ratio:.3f}", ratio < 0.1, "0.1")
            show(f"  peak memory (the release: {old_peak:.0f} MiB)", f"{peak:.0f} MiB", peak < 64, "64 MiB")
        for path, took_ms in measure_pages(sink).items():
            ratio = took_ms / small[path]
            show(f"{path}: {took_ms:.1f} ms / with 1,000 runs", f"{ratio:.2f}", ratio < 2, "2")

        dropped, _ = retention_rate(sink)
        show("runs dropped a second: this sink, the release", f"{dropped:,.0f}, {dropped_before:,.0f}")
        show(f"  dropped / taken ({taken:,.0f} a second)", f"{dropped / taken:.2f}", dropped > taken, "1")
        copy_store(store, sink)
        sink.start()
        dropped, taken = retention_rate(sink, make_pushes(template, RUNS, RUNS // 10))
        show(f"  both at once ({taken:,.0f} taken a second)", f"{dropped / taken:.2f}", dropped > taken, "1")


if __name__ == "__main__":
    if not released.PRESENT:
        sys.exit(f"this benchmark {released.WHY_ABSENT}")
    with tempfile.TemporaryDirectory(dir=BUILD) as temporary:
        main(Path(temporary))
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)
