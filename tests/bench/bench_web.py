"""How soon the sink's page shows a large job and a long history. docs/views.md has the last results."""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from browser import Chromium
from sink_server import SinkServer
from support import BUILD, PYTHON, proctally, read_reports

WORKERS = 10000
DAY_MS, INTERVAL_MS = 86_400_000, 5000
ROUNDS = 5
LIMIT_MS = 2000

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


def measure(browser, what, url, selector):
    times_ms = []
    for _ in range(ROUNDS):
        browser.get("about:blank")
        browser.get(url)
        times_ms.append(browser.execute_async_script(WHEN_PAINTED, selector))
    met = max(times_ms) < LIMIT_MS
    print(f"{what:<44}median {statistics.median(times_ms):5.0f} ms, longest {max(times_ms):5.0f} ms"
          f"  {'meets' if met else 'MISSES'} {LIMIT_MS} ms", flush=True)
    return met


def main(folder):
    chance = random.Random(1)
    model = real_report(folder)
    with SinkServer(folder, "--lost-after", "1h") as sink, Chromium() as browser:
        push(sink, [each for n in range(WORKERS) for each in life(model, "wide", f"w{n}", [5000], chance)])
        push(sink, list(life(model, "long", "w0", range(0, DAY_MS + 1, INTERVAL_MS), chance)))
        series = sum(len(model[name]) for name in ("counters", "gauges", "peaks"))
        print(f"Opening the page, {ROUNDS} times each, with {series} series a report:")
        met = [
            measure(browser, f"a job of {WORKERS:,} workers", f"{sink.url}/#job=wide", ".pager"),
            measure(browser, "  sorted by CPU", f"{sink.url}/#job=wide&sort=-cpu_ns", ".pager"),
            measure(browser, "  one worker of it", f"{sink.url}/#job=wide&worker=w77", "time-plot canvas"),
            measure(browser, "a day of one worker, reported every 5 s", f"{sink.url}/#job=long&worker=w0",
                    "time-plot canvas"),
        ]
        assert browser.complaints() == []
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
