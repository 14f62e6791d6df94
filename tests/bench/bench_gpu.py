"""What the GPU collector adds to `run` on a host with no GPU. See docs/gpu.md."""

import ctypes.util
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import AGENT

TARGET_MS = 0.2
SECONDS = int(os.environ.get("BENCH_SECONDS", 20))

# The collector looks for NVIDIA's library once, when a command has run for a quarter of a second.
CASES = [(["true"], 25 * SECONDS), (["sleep", "0.6"], 4 * SECONDS)]


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(config, command):
    """Elapsed and CPU time, in milliseconds."""
    began = time.perf_counter(), children_cpu_s()
    subprocess.run([AGENT, "run", "--quiet", "--config", config, "--", *command], check=True)
    return (time.perf_counter() - began[0]) * 1000, (children_cpu_s() - began[1]) * 1000


def compare(configs, command, rounds):
    added = []
    for turn in range(rounds):
        figures = {on: measure(configs[on], command) for on in (turn % 2 == 0, turn % 2 == 1)}
        added.append([with_it - without for with_it, without in zip(figures[True], figures[False])])
    elapsed, cpu = (statistics.quantiles(column) for column in zip(*added))
    met = elapsed[1] < TARGET_MS
    print(f"  {'met   ' if met else 'MISSED'} `{' '.join(command)}`, {rounds} pairs: "
          + "; ".join(f"{name} {median:+.2f} ms ({low:+.2f} to {high:+.2f})"
                      for name, (low, median, high) in (("elapsed", elapsed), ("CPU", cpu))))
    return met


def main():
    if ctypes.util.find_library("nvidia-ml"):
        print("gpu: skipped, since this host has NVIDIA's library")
        return 0
    print(f"gpu: on against off, median and quartiles (target: elapsed under {TARGET_MS} ms)")
    with tempfile.TemporaryDirectory() as folder:
        configs = {on: Path(folder, f"{on:d}.yaml") for on in (True, False)}
        for on, path in configs.items():
            path.write_text(f"state_dir: {folder}/state\ncollectors: {{gpu: {str(on).lower()}}}\n")
        return 0 if all([compare(configs, *case) for case in CASES]) else 1


if __name__ == "__main__":
    sys.exit(main())
