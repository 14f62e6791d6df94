"""The findings on real workloads, run side by side. `make test-findings` names this file.

It also leaves the footprints that it saw in the build folder, in the form of tests/data/footprints.txt."""

import bisect
import json
import subprocess
import time

import pytest

from findings.workloads import BUSY, HEALTHY, LEAKS
from support import AGENT, MIB, WORKLOADS, proctally, read_reports

INTERVAL_MS = 250
RECORDING = WORKLOADS.parent / "footprints.txt"
HEADING = f"""\
# Footprints of the workloads in tests/findings, as `make test-findings` recorded them. Each line has a name,
# the true rate of its leak in KiB a second, and then a reading in KiB for every {INTERVAL_MS} ms.
"""

# These rise in a line. The agent knows them by their names or their heaps, which a recording does not hold.
NOT_BY_SHAPE = {"gcc_many_functions", "javac", "jvm_warm_up", "jvm_large_eden", "jvm_lru_cache"}


class Run:
    def __init__(self, name, command, folder):
        folder.mkdir()
        self.name, self.dump, self.stamp, self.footprints = name, folder / "dump.json", None, {}
        options = ["--job", name, "--dump", self.dump, "--state-dir", folder / "state",
                   "--interval", f"{INTERVAL_MS}ms", "--report-interval", f"{INTERVAL_MS}ms"]
        with open(folder / "log", "w") as log:
            words = [str(word) for word in (AGENT, "run", *options, "--", *command)]
            self.agent = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log)

    def take_reading(self):
        stamp = self.dump.exists() and self.dump.stat().st_mtime_ns
        if stamp and stamp != self.stamp:
            self.stamp = stamp
            [report] = read_reports(self.dump)
            if "footprint_bytes" in report.get("gauges", {}):
                self.footprints[report["elapsed_ms"]] = report["gauges"]["footprint_bytes"]

    def recorded_line(self):
        times = sorted(self.footprints)
        readings = [self.footprints[times[bisect.bisect(times, now + INTERVAL_MS / 2) - 1]] // 1024
                    for now in range(times[0], times[-1], INTERVAL_MS)]
        rate = round(LEAKS[self.name][-1] * 1024) if self.name in LEAKS else 0
        return " ".join(map(str, [self.name, rate, *readings])) + "\n"

    def findings(self):
        assert self.agent.returncode == 0, self.dump.with_name("log").read_text()
        return json.loads(proctally("dump", self.dump, "--format", "json").stdout)["findings"]


def run_side_by_side(commands, folder):
    """Starts one in each interval, since interpreters that all start at once would hold each other up."""
    waiting, runs = dict(commands), {}
    while waiting or any(run.agent.poll() is None for run in runs.values()):
        if waiting:
            name, command = waiting.popitem()
            runs[name] = Run(name, command, folder / name)
        for _ in range(3):
            for run in runs.values():
                run.take_reading()
            time.sleep(INTERVAL_MS / 3000)
    return runs


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    paced = {name: command for name, command in (HEALTHY | LEAKS).items() if name not in BUSY}
    runs = run_side_by_side(paced, folder) | run_side_by_side(BUSY, folder)
    RECORDING.write_text(HEADING + "".join(
        runs[name].recorded_line() for name in HEALTHY | LEAKS if name not in NOT_BY_SHAPE))
    return runs


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_workload_has_no_finding(runs, name):
    """Those that take all the CPU they can get run side by side, so they may truly wait for it."""
    [report] = read_reports(runs[name].dump)
    queued_ms = report["counters"].get('stall_ns{cause="cpu_wait"}', 0) / 1e6
    true = [("waiting", "cpu_starved")] if queued_ms >= report["elapsed_ms"] / 4 else []
    assert [each["text"] for each in runs[name].findings() if (each["kind"], each["cause"]) not in true] == []


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_found_with_its_rate(runs, name):
    [finding] = [each for each in runs[name].findings() if each["kind"] == "memory_growth"]
    found, true = finding["bytes_per_second"] / MIB, LEAKS[name][-1]
    print(f"\n{name}: {found:.2f} MiB/s found, {true} leaked ({found / true - 1:+.1%})", end=" ")
    assert found == pytest.approx(true, rel=0.2)
