"""What a large spool adds to each `run`. docs/delivery.md has the last results."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from agents import PATIENTLY, Running, multiply_spooled, run
from sink_server import SinkServer
from support import BUILD, wait_for

BACKLOG = 6000
RUNS = 30
RATIO_MAX = 1.5


def waiting(state):
    return sum(path.name != "destination" for path in state.glob("*/spool/*/*"))


def compare(title, folder, *options):
    """Takes turns between the full state directory and an empty one. Returns whether the target is met."""
    times_ms = {"full": [], "empty": []}
    for _ in range(RUNS):
        for cursor in list(folder.glob("empty/*/spool/*/*-*")):
            cursor.unlink()
        for state, times in times_ms.items():
            started = time.perf_counter()
            run(*options, "--state-dir", folder / state, command=("true",))
            times.append((time.perf_counter() - started) * 1000)
    full, empty = map(statistics.median, times_ms.values())
    met = full / empty <= RATIO_MAX
    print(f"  {'met   ' if met else 'MISSED'} {title}: {full:.1f} ms against {empty:.1f} ms, "
          f"a ratio of {full / empty:.2f} (target <= {RATIO_MAX})")
    return met


def main(folder):
    with SinkServer(folder) as sink:
        sink.kill()
        run("--sink", sink.url, "--state-dir", folder / "full", "--flush-timeout", "0")
        multiply_spooled(folder / "full", BACKLOG - 1)
        print(f"`run -- true` with {BACKLOG:,} attempts in the spool, against none; medians of {RUNS} runs")
        met = compare("the sink is down", folder, "--sink", sink.url, "--flush-timeout", "0")
        sink.start()
        met &= compare("the sink is up", folder, "--sink", sink.url, *PATIENTLY)

        left, started = waiting(folder / "full"), time.perf_counter()
        with Running("--sink", sink.url, "--state-dir", folder / "full"):
            wait_for(lambda: waiting(folder / "full") <= 1, "the backlog", pause=0.2)
        print(f"  one long run delivers the other {left:,} in {time.perf_counter() - started:.1f} s")
        assert sum(found["state"] == "exited" for found in sink.reports()) == BACKLOG + 3 * RUNS
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=BUILD) as temporary:
        sys.exit(0 if main(Path(temporary)) else 1)
