"""What wall_ns adds to the agent's CPU time: two agents side by side, one with the collector off.

See docs/waits.md. BENCH_SECONDS is the length of each measurement."""

import os
import statistics
import sys
import tempfile

import bench_agent
from bench_agent import judge, measure, reap_orphans
from peers import Proctally

ROUNDS = 4
CROWDS = {
    "1,000 idle processes": dict(count=1000),
    "1,000 waking processes": dict(count=1000, period_ms=900),
    "10 processes of 200 idle threads": dict(count=10, threads=200),
    "10 processes of 200 waking threads": dict(count=10, threads=200, period_ms=900),
    "1,000 idle workers": dict(count=1000, separate=True),
}


def agent(waits):
    def start(folder):
        (folder / "agent.yaml").write_text(f"collectors: {{waits: {waits}}}")
        return Proctally(folder, "--no-bpf", "--config", folder / "agent.yaml")
    return start


def cpu_us(title, **crowd):
    """The agent that samples first fills the caches for the other, so they take turns to start first."""
    agents = [("with waits", agent("true")), ("without", agent("false"))]
    rounds = []
    for number in range(ROUNDS):
        rounds.append(measure(title, dict(agents[::-1] if number % 2 else agents), **crowd))
        reap_orphans()
    return [statistics.mean(results[name][0] for results in rounds) for name, _ in agents]


def main():
    for title, crowd in CROWDS.items():
        on, off = cpu_us(title, **crowd)
        judge("CPU with waits over that without", on / off, 1.05, False)
    on, off = cpu_us("20 threads that wake every 50 ms, with glances", count=1, threads=20, period_ms=50)
    judge("percent of a core that waits adds", (on - off) / 1e4, 0.5, False)


if __name__ == "__main__":
    if os.getpid() != 1:
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        private = ["--pid", "--fork", "--kill-child", "--mount-proc", *as_root]
        os.execvp("unshare", ["unshare", *private, sys.executable, *sys.argv])
    with tempfile.TemporaryDirectory() as bench_agent.SCRATCH:
        main()
    sys.exit(1 if bench_agent.missed else 0)
