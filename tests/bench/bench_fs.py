"""What --trace-fs adds to a system call, and what the JVM probe adds to a Spark job.

An argument, `calls` or `probe`, runs one of the two."""

import contextlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from spark.launch import ENVIRONMENT, run_job
from support import AGENT, BUILD, WORKLOADS, proctally, read_reports

TRACKED_TARGET, UNTRACKED_TARGET, PROBE_TARGET = 2.5, 1.3, 0.01
ROUNDS = 15
COSTS = BUILD / "bench/call_costs"


@contextlib.contextmanager
def echoing(*command):
    """Keeps a command running, from the moment that it has echoed a line."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"\n")
        assert process.stdout.readline(), f"{command[0]} failed"
        yield


def verdict(met):
    return "ok" if met else "MISSED"


def bench_calls(folder):
    print(
        f"fs: a tracked call within {TRACKED_TARGET}x of what an empty BPF program adds, an untracked one "
        f"within {UNTRACKED_TARGET}x"
    )
    dump, file = folder / "dump.json", folder / "byte"
    traced = ("run", "--trace-fs", "--quiet", "--state-dir", folder, "--dump", dump, "--")
    proctally(*traced, "true")
    if refusal := read_reports(dump)[0]["unavailable"].get("fs"):
        print(f"  skipped: {refusal}")
        return True

    file.write_bytes(b"x")
    timer = ("taskset", "-c", str(max(os.sched_getaffinity(0))), COSTS, "time", file)
    times = {"bare": [], "floor": [], "untracked": [], "tracked": []}

    def measure(name, *prefix):
        times[name].append([float(word) for word in subprocess.check_output([*prefix, *timer]).split()])

    for _ in range(ROUNDS):
        measure("bare")
        with echoing(COSTS, "floor"):
            measure("floor")
        with echoing(AGENT, *traced, "cat"):
            measure("untracked")
        measure("tracked", AGENT, *traced)

    met = True
    for column, call in enumerate(("pread", "getppid")):
        best = {name: min(row[column] for row in rows) for name, rows in times.items()}
        floor = best["floor"] - best["bare"]
        print(f"  {call}: {best['bare']:.0f} ns bare; the empty program adds {floor:.0f} ns")
        for name, target in (("untracked", UNTRACKED_TARGET), ("tracked", TRACKED_TARGET)):
            added = best[name] - best["bare"]
            met &= added <= target * floor
            print(
                f"    {name}: adds {added:.0f} ns ({added / floor:.2f}x)  {verdict(added <= target * floor)}"
            )
    return met


def class_loading_s(classes, *options):
    def used_s():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used_s()
    subprocess.run(
        [
            "java",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            *options,
            "-cp",
            WORKLOADS,
            "HadoopUser",
            ".",
        ],
        input=f"classes {classes}\n",
        text=True,
        check=True,
        capture_output=True,
    )
    return used_s() - before


def bench_probe(folder):
    """Two runs of the job differ by more than the target, so the probe's two costs are measured apart: its
    own thread in the job, and its look at each class in a JVM that loads as many and does little else."""
    print(f"probe: under {PROBE_TARGET:.0%} of a Spark job's CPU")
    if not (ENVIRONMENT / ".complete").exists():
        print("  skipped: `make test-spark` has not installed Spark yet")
        return True
    job = run_job(folder, "--probe", "jvm", "--exact")
    job_s, thread_s = job.report["counters"]["cpu_ns"] / 1e9, job.inside["probe_thread_ns"] / 1e9
    classes, option = job.inside["classes"], f"-agentpath:{BUILD}/lib/proctally/jvm.so"
    loading_s = statistics.median(
        class_loading_s(classes, option) - class_loading_s(classes) for _ in range(9)
    )
    share = (thread_s + max(loading_s, 0)) / job_s
    print(
        f"  job {job_s:.1f} s; the probe's thread {thread_s * 1e3:.0f} ms; "
        f"start, exit and {classes:,} classes {loading_s * 1e3:+.0f} ms ({share:.2%})  "
        f"{verdict(share < PROBE_TARGET)}"
    )
    return share < PROBE_TARGET


def main(names):
    benches = {"calls": bench_calls, "probe": bench_probe}
    with tempfile.TemporaryDirectory() as folder:
        return not all([benches[name](Path(folder)) for name in names or benches])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
