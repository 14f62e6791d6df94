"""Whether measuring the footprint holds up a large worker that has forked. See docs/memory.md.

The kernel makes a process's mmap calls wait while it walks that process's pages for smaps_rollup. The worker
here times its own calls, in turns with the agent running and with the agent stopped. Both sides thus have
the same process, the same pages and the same noise. The agent catches up on what fell due while it was
stopped, so its turns bear about twice its true share."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import AGENT, MIB, PYTHON, read_reports, wait_for
from workers import state_of

SIZE_MIB = 4096
TURN_SECONDS = 0.25
SECONDS = int(os.environ.get("BENCH_SECONDS", 24))  # each way
PAIRS = int(SECONDS / TURN_SECONDS)
LIMIT_PERCENT = 2

# It touches each new page. That fault could have copied one, which keeps the agent in doubt and reading.
WORKER = f"""
import mmap, os, sys, time
held = mmap.mmap(-1, {SIZE_MIB} << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
lifeline, end = os.pipe()
for _ in range(4):
    if os.fork() == 0:
        os.close(end), os.read(lifeline, 1), os._exit(0)
print("ready", flush=True)
while sys.stdin.readline():
    calls, start = 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < {TURN_SECONDS}:
        with mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE) as page:
            page[0] = 1
        calls += 1
    print(calls, spent, flush=True)
"""


def turn(worker):
    """Returns the calls that the worker made, and the seconds that they took."""
    worker.stdin.write(b"\n")
    return [float(word) for word in worker.stdout.readline().split()]


def is_stopped(pid):
    return all(state_of(task.name) == "T" for task in Path(f"/proc/{pid}/task").iterdir())


def seconds_a_call(turns):
    return sum(seconds for _, seconds in turns) / sum(calls for calls, _ in turns)


def measure(folder):
    """Returns the turns with the agent, those without it, and its last report."""
    dump, watched, alone = folder / "dump.json", [], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([PYTHON, "-c", WORKER], **pipes) as worker:
        worker.stdout.readline()
        watch = [AGENT, "watch", "--pid", str(worker.pid), "--state-dir", folder, "--dump", dump]
        agent = subprocess.Popen(watch)
        try:
            wait_for(lambda: read_reports(dump), "the agent's first report")
            for pair in range(PAIRS):
                for running in (True, False) if pair % 2 else (False, True):
                    agent.send_signal(signal.SIGCONT if running else signal.SIGSTOP)
                    wait_for(lambda: running or is_stopped(agent.pid), pause=0.001)
                    (watched if running else alone).append(turn(worker))
            agent.send_signal(signal.SIGCONT)
            time.sleep(2)
            return watched, alone, read_reports(dump)[0]
        finally:
            agent.kill()
            agent.wait()


def main():
    with tempfile.TemporaryDirectory() as folder:
        watched, alone, report = measure(Path(folder))
    # Totals, not medians: the agent reads seldom, and a median would leave those turns out.
    percent = 100 * (seconds_a_call(watched) / seconds_a_call(alone) - 1)
    pairs = [100 * (seconds_a_call([a]) / seconds_a_call([b]) - 1) for a, b in zip(watched, alone)]
    low, _, high = statistics.quantiles(pairs)
    peak_mib = report["peaks"]["footprint_peak_bytes"] / MIB
    print(f"\nA {SIZE_MIB // 1024} GiB worker with four forks, timing its mmap calls, {SECONDS} s each way")
    print(f"  {seconds_a_call(alone) * 1e6:.2f} us a call with the agent stopped, "
          f"{seconds_a_call(watched) * 1e6:.2f} with it running")
    print(f"  single pairs: quartiles {low:+.1f}% to {high:+.1f}%, worst {max(pairs):+.1f}%")
    print(f"  the agent used {report['counters']['agent_cpu_ns'] / 1e6:.0f} ms of CPU")
    checks = [
        (percent < LIMIT_PERCENT, f"percent slower: {percent:.2f} (target < {LIMIT_PERCENT})"),
        (abs(peak_mib / SIZE_MIB - 1) <= 0.05, f"peak MiB: {peak_mib:.0f} (target {SIZE_MIB} +- 5%)"),
    ]
    for met, text in checks:
        print(f"  {'met   ' if met else 'MISSED'} {text}")
    return 0 if all(met for met, _ in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
