"""How soon the page's lists open over 100,000 stored runs, beside release 0.1.0's list of the same runs.
docs/views.md has the last results.

The runs are those of bench_runs.py. They are held under 100 jobs, and then each under a job of its own.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import released
from bench_runs import MANY, fill, real_report
from bench_sink import cpu_seconds, missed, show
from bench_web import WHEN_PAINTED
from browser import Chromium
from sink_server import SinkServer
from support import BUILD

ROUNDS = 11
DATA_MAX_BYTES = 200_000
LIMIT_MS = 1000

# Of the answers so far, those that the first view needed: a refresh comes 2 s later at the soonest.
DATA_BYTES = """const answers = performance.getEntriesByType('resource');
return answers.filter(each => each.startTime < answers[0].responseEnd + 1000)
  .reduce((sum, each) => sum + each.decodedBodySize, 0)"""


def open_once(browser, sink, address):
    """Milliseconds until a row is painted, the bytes of data, and the sink's milliseconds of CPU time."""
    before = cpu_seconds(sink.process)
    browser.get(f"{sink.url}/#{address}")
    painted_ms = browser.execute_async_script(WHEN_PAINTED, "tbody tr")
    data_bytes = browser.execute_script(DATA_BYTES)
    browser.get("about:blank")
    return painted_ms, data_bytes, (cpu_seconds(sink.process) - before) * 1000


def medians(rounds):
    return [statistics.median(figures) for figures in zip(*rounds)]


def measure(folder, template, jobs):
    print(f"{MANY:,} runs under {jobs:,} jobs")
    with SinkServer(folder / f"new-{jobs}") as new, \
            SinkServer(folder / f"old-{jobs}", wrapper=released.SINK_WRAPPER) as old, Chromium() as browser:
        for sink in new, old:
            fill(sink, template, MANY, True, jobs)
        pairs = [[open_once(browser, sink, "") for sink in (new, old)] for _ in range(ROUNDS)]
        (ms, size, cpu_ms), (old_ms, old_size, old_cpu_ms) = map(medians, zip(*pairs))
        show(f"  the front page: {ms:.0f} ms / the release's {old_ms:.0f} ms", f"{ms / old_ms:.2f}",
             ms <= old_ms, "1")
        show(f"    its data (the release: {old_size / 1000:.0f} KB)", f"{size / 1000:.0f} KB",
             size < DATA_MAX_BYTES, "200 KB")
        show(f"    the sink's CPU time (the release: {old_cpu_ms:.0f} ms)", f"{cpu_ms:.0f} ms")
        for what, address in (("a search of all runs", "filter=run12345"), ("a job's runs", "runs=job7"),
                              ("usage by user", "usage=user")):
            ms, size, cpu_ms = medians([open_once(browser, new, address) for _ in range(5)])
            show(f"  {what} (the sink's CPU time: {cpu_ms:.0f} ms)", f"{ms:.0f} ms, {size / 1000:.0f} KB",
                 ms < LIMIT_MS and size < DATA_MAX_BYTES, f"{LIMIT_MS} ms, 200 KB")
        assert browser.complaints() == []


if __name__ == "__main__":
    if not released.PRESENT:
        sys.exit(f"this benchmark {released.WHY_ABSENT}")
    with tempfile.TemporaryDirectory(dir=BUILD) as temporary:
        report = real_report(Path(temporary))
        for job_count in 100, MANY:
            measure(Path(temporary), report, job_count)
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)
