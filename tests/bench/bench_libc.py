"""What the preloaded library adds to a call, to a process's start and to a build.

An argument, `calls`, `threads`, `start` or `build`, runs one of them."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import AGENT, ROOT, WORKLOADS, proctally, read_reports

CALL_TARGET, KERNEL_TARGET, START_TARGET_NS, BUILD_TARGET = 0.12, 0.5, 300_000, 0.02
ROUNDS, BUILD_ROUNDS, THREADS = 15, 5, 64
COSTS = WORKLOADS / "io_costs"

# The library is reached as an ordinary user reaches it: the tracer is tried first.
TRACING = {None: (), "libc": ("--trace-fs", "--no-bpf"), "kernel": ("--trace-fs", "--fs-source=kernel")}


def under(source, folder):
    """Without a source it is still under `run`, so that the difference is the source's alone."""
    tracing = TRACING[source]
    return ("run", "--quiet", "--state-dir", folder, "--dump", folder / "dump.json", *tracing, "--")


def compare(folder, sources, *command, rounds=ROUNDS):
    """The least that the command prints under each source, over alternating rounds."""
    times = {source: [] for source in sources}
    for _ in range(rounds):
        for source in sources:
            times[source].append(float(proctally(*under(source, folder), *command).stdout))
            counters = read_reports(folder / "dump.json")[0]["counters"]
            assert not source or f'source="{source}"' in " ".join(counters), f"{source} was not used"
    return [min(times[source]) for source in sources]


def verdict(met):
    return "ok" if met else "MISSED"


def judge_call(bare, libc):
    met = libc - bare <= CALL_TARGET * bare
    print(f"  {bare:.0f} ns bare; it adds {libc - bare:.0f} ns ({libc / bare - 1:.1%})  {verdict(met)}")
    return met


def bench_calls(folder):
    print(f"libc: a cached pread of 4 KiB at most {CALL_TARGET:.0%} slower, for half of what the kernel adds")
    proctally(*under("kernel", folder), "true")
    refusal = read_reports(folder / "dump.json")[0]["unavailable"].get("fs")
    sources = (None, "libc") if refusal else (None, "libc", "kernel")
    pinned = ("taskset", "-c", max(os.sched_getaffinity(0)))
    bare, libc, *kernel = compare(folder, sources, *pinned, COSTS, "pread", folder / "file", 1)
    met = judge_call(bare, libc)
    if refusal:
        print(f"  the kernel is skipped: {refusal}")
        return met
    ratio = (libc - bare) / (kernel[0] - bare)
    cheaper = ratio <= KERNEL_TARGET
    print(f"  the kernel adds {kernel[0] - bare:.0f} ns; the library {ratio:.2f}x that  {verdict(cheaper)}")
    return met and cheaper


def bench_threads(folder):
    cpus = len(os.sched_getaffinity(0))
    print(f"libc: with {THREADS} threads on {cpus} CPUs, still at most {CALL_TARGET:.0%} slower")
    return judge_call(*compare(folder, (None, "libc"), COSTS, "pread", folder / "file", THREADS, rounds=5))


def bench_start(folder):
    print(f"libc: a process's start at most {START_TARGET_NS / 1e6} ms slower")
    bare, libc = compare(folder, (None, "libc"), COSTS, "start")
    met = libc - bare <= START_TARGET_NS
    print(f"  {bare / 1e6:.3f} ms bare; the library adds {(libc - bare) / 1e6:.3f} ms  {verdict(met)}")
    return met


def time_build(source, folder):
    """The elapsed and the CPU seconds of a clean build of the agent, with no compiler cache."""
    environment = {"PATH": "/usr/bin:/bin"}
    with tempfile.TemporaryDirectory(dir=folder) as build:
        command = [AGENT, *under(source, folder), "make", "-s", f"BUILD={build}", f"{build}/proctally"]
        began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
        return time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def bench_build(folder):
    print(f"libc: a clean build under {BUILD_TARGET:.0%} slower")
    pairs = []
    for number in range(BUILD_ROUNDS):
        order = (None, "libc") if number % 2 else ("libc", None)
        times = {source: time_build(source, folder) for source in order}
        pairs.append((times[None], times["libc"]))
    elapsed, cpu = ([libc[i] / bare[i] - 1 for bare, libc in pairs] for i in (0, 1))
    slower, bare_s = statistics.median(elapsed), statistics.median(bare[0] for bare, _ in pairs)
    print(
        f"  {bare_s:.1f} s bare; it adds {slower:+.1%} (from {min(elapsed):+.1%} to {max(elapsed):+.1%}), "
        f"and {statistics.median(cpu):+.1%} of CPU time  {verdict(slower < BUILD_TARGET)}"
    )
    return slower < BUILD_TARGET


def main(names):
    benches = {"calls": bench_calls, "threads": bench_threads, "start": bench_start, "build": bench_build}
    with tempfile.TemporaryDirectory() as folder:
        return not all([benches[name](Path(folder)) for name in names or benches])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
