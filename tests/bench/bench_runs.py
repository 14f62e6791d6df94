"""`runs` and `usage` over 100,000 stored runs. docs/runs.md has the last results.

Every run is one real report of a job with three steps. A sink holds them in two ways: under 100 jobs with run
ids, and under one job with none.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench_sink import cpu_seconds, missed, show
from bench_store import push_all
from sink_server import SinkServer
from support import BUILD, proctally, read_reports
from written_journals import write_journals

FEW, MANY, RUNS_A_PUSH = 100, 100_000, 1000
JOURNALS = 5000
GAP_MS = 60_000
JOB = "sleep 1.1; head -c 30M /dev/urandom | gzip >/dev/null; sleep 1.1; true"


def real_report(folder):
    options = ("--state-dir", folder / "state", "--dump", folder / "dump", "--request", "cpu=2,memory=1GiB")
    proctally("run", *options, "--", "sh", "-c", JOB)
    return read_reports(folder / "dump")[0]


def make_run(template, number, named, jobs):
    times = {name: template[name] - (MANY - number) * GAP_MS for name in ("started_ms", "time_ms")}
    names = {"job": f"job{number % jobs}", "run_id": f"run{number}" if named else "", "attempt": f"a{number}"}
    return {**template, **times, **names, "host": f"node{number % 500}",
            "labels": {"team": f"team{number % 20}"},
            "scheduler": {"name": "slurm", "user": f"u{number % 300}"}}


def fill(sink, template, count, named, jobs):
    for first in range(0, count, 10 * RUNS_A_PUSH):
        pushes = [range(start, min(start + RUNS_A_PUSH, count))
                  for start in range(first, min(first + 10 * RUNS_A_PUSH, count), RUNS_A_PUSH)]
        bodies = [json.dumps({"reports": [make_run(template, n, named, jobs) for n in push]})
                  for push in pushes]
        # Executions of one job come in order.
        for some in [bodies] if named else [[body] for body in bodies]:
            push_all(sink, some)


def took_ms(*arguments):
    began = time.monotonic()
    proctally(*arguments)
    return (time.monotonic() - began) * 1000


def measure_sink(folder, template, named):
    print("A sink, with run ids" if named else "A sink, with no run id")
    with SinkServer(folder / f"few-{named}") as few, SinkServer(folder / f"many-{named}") as many:
        fill(few, template, FEW, named, 1)
        fill(many, template, MANY, named, 100 if named else 1)
        show("  the sink's CPU time to store a run", f"{cpu_seconds(many.process) / MANY * 1e6:.0f} us")
        for command, *options in (("runs", "--last", "20"), ("runs", "--last", "20", "--job", "job0"),
                                  ("dump", "--job", "job0~1")):
            pairs = [[took_ms(command, sink.url, *options) for sink in (few, many)] for _ in range(21)]
            few_ms, many_ms = map(statistics.median, zip(*pairs))
            show(f"  {command} {' '.join(options)}: {many_ms:.0f} ms / with {FEW}", f"{many_ms / few_ms:.2f}",
                 many_ms <= 2 * few_ms, "2")
        for by in "job", "user":
            rows = json.loads(proctally("usage", many.url, "--by", by, "--format", "json").stdout)["rows"]
            assert sum(row["cpu_ns"] for row in rows) == MANY * template["counters"]["cpu_ns"]
            before = cpu_seconds(many.process)
            median_ms = statistics.median(took_ms("usage", many.url, "--by", by) for _ in range(5))
            cpu_ms = (cpu_seconds(many.process) - before) / 5 * 1000
            show(f"  usage --by {by} (the sink's CPU time: {cpu_ms:.0f} ms)", f"{median_ms:.0f} ms",
                 median_ms <= 500, "500 ms")


def measure_directory(folder, template):
    print(f"A state directory of {JOURNALS:,} journals, under 100 jobs")
    path = write_journals(folder / "kept", *(make_run(template, n, True, 100) for n in range(JOURNALS)))
    for command, *options in ("runs", "--last", "20"), ("runs", "--last", "20", "--job", "job0"), ("usage",):
        median_ms = statistics.median(took_ms(command, path, *options) for _ in range(5))
        show(f"  {command} {' '.join(options)}", f"{median_ms:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=BUILD) as temporary:
        report = real_report(Path(temporary))
        for with_ids in True, False:
            measure_sink(Path(temporary), report, with_ids)
        measure_directory(Path(temporary), report)
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)
