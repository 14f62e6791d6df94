"""How soon the sink's page shows a large job and a long history. docs/views.md has the last results."""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import released
from browser import Chromium
from sink_server import SinkServer
from support import BUILD, PYTHON, proctally, read_reports

WORKERS = 10000
DAY_MS, INTERVAL_MS = 86_400_000, 5000
ROUNDS = 5
LIMIT_BYTES = 200_000

WORK = """
import gc, proctally
proctally.Cache("blocks").hit()
proctally.Counter("rows").add(1000)
for name in ("hdfs", "s3a"):
    proctally.Scheme(name).read(1 << 20)
    proctally.Scheme(name).write(1 << 20)
gc.collect()
"""

# Answers, in milliseconds since the navigation began, once the element has been painted.
WHEN_PAINTED = """
const [selector, answer] = arguments;
const look = () => document.querySelector(selector)
  ? requestAnimationFrame(() => setTimeout(() => answer(performance.now())))
  : setTimeout(look, 5);
look();
"""

VIEW_BYTES = """
return performance.getEntriesByType('resource').find(each => each.name.includes('/page/view')).decodedBodySize
"""


def real_report(folder):
    proctally("run", "--quiet", "--state-dir", folder / "state", "--dump", folder / "dump.json", "--request",
              "memory=64MiB", "--probe", "python", "--", PYTHON, "-c", WORK,
              env={**os.environ, "PYTHONPATH": str(BUILD / "python")})
    [report] = read_reports(folder / "dump.json")
    del report["exit"]
    return report


def life(model, job, worker, times_ms, chance):
    """A worker's reports, shaped like `model`, with counters that rise unevenly."""
    started_ms = int(time.time() * 1000) - times_ms[-1]
    counters = dict.fromkeys(model["counters"], 0)
    for seq, elapsed_ms in enumerate(times_ms, 1):
        counters = {key: total + int(model["counters"][key] * chance.uniform(1, 2))
                    for key, total in counters.items()}
        yield {**model, "job": job, "worker": worker, "attempt": worker, "seq": seq, "state": "running",
               "started_ms": started_ms, "time_ms": started_ms + elapsed_ms, "elapsed_ms": elapsed_ms,
               "counters": counters}


def push(sink, reports):
    for start in range(0, len(reports), 1000):
        sink.push(*reports[start:start + 1000])


def open_page(browser, sink, address):
    """Returns the time until a chart is painted, and the bytes of data that the page asked for."""
    browser.get("about:blank")
    browser.get(f"{sink.url}/#{address}")
    return browser.execute_async_script(WHEN_PAINTED, "figure"), browser.execute_script(VIEW_BYTES)


def measure(browser, sinks, what, address, compared):
    """The two sinks take turns, so that a change in the host's load falls on both."""
    rounds = [[open_page(browser, sink, address) for sink in sinks] for _ in range(ROUNDS)]
    now, before = (statistics.median(each[which][0] for each in rounds) for which in (0, 1))
    size = rounds[0][0][1]
    met = not compared or (now <= before and size < LIMIT_BYTES)
    verdict = f"  {'meets' if met else 'MISSES'} 1.00 and {LIMIT_BYTES // 1000} KB" if compared else ""
    print(f"{what:<42}{now:5.0f} ms, {now / before:.2f} of release 0.1.0's {before:4.0f} ms; "
          f"{size / 1000:4.0f} KB of data{verdict}", flush=True)
    return met


def main(folder):
    if not released.PRESENT:
        sys.exit(f"The web benchmark {released.WHY_ABSENT}.")
    chance = random.Random(1)
    model = real_report(folder)
    wide = [each for n in range(WORKERS) for each in life(model, "wide", f"w{n}", [5000], chance)]
    long = list(life(model, "long", "w0", range(0, DAY_MS + 1, INTERVAL_MS), chance))
    with (SinkServer(folder / "now", "--lost-after", "1h") as sink,
          SinkServer(folder / "before", "--lost-after", "1h", wrapper=released.SINK_WRAPPER) as released_sink,
          Chromium() as browser):
        sinks = sink, released_sink
        for each in sinks:
            push(each, wide + long)
        series = sum(len(model[name]) for name in ("counters", "gauges", "peaks"))
        print(f"Opening the page, the median of {ROUNDS} times each, with {series} series a report:")
        met = [measure(browser, sinks, *view) for view in (
            (f"a job of {WORKERS:,} workers", "job=wide", True),
            ("  sorted by CPU", "job=wide&sort=-cpu_ns", True),
            ("  one worker of it", "job=wide&worker=w77", False),
            ("a day of one worker, reported every 5 s", "job=long&worker=w0", False),
        )]
        assert browser.complaints() == []
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
