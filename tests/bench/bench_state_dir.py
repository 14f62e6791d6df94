"""What the readers cost on a full state directory, beside release 0.1.0."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import released
from support import AGENT, proctally, read_reports
from written_journals import write_journals

ATTEMPTS = 8192
ROUNDS = 5
CPU_SHARE_MAX = 0.5
COMMANDS = ["dump", "top", "dump --job job-0", "fit --need cpu=1m"]


def fill(folder, jobs):
    """Copies of a real report, each a run of its own."""
    proctally("run", "--state-dir", folder / "seed", "--dump", folder / "seed.json", "--", "sleep", 0.1)
    [seed] = read_reports(folder / "seed.json")
    return write_journals(folder / "state", *(
        {**seed, "job": f"job-{n % jobs}", "run_id": f"r{n}", "started_ms": seed["started_ms"] - n}
        for n in range(ATTEMPTS)))


def measure(program, command, state):
    """The CPU time in seconds, and the peak RSS in MiB."""
    result = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", program, *command.split()], check=True,
                            capture_output=True, env={**os.environ, "PROCTALLY_STATE_DIR": str(state)})
    user_s, system_s, peak_kib = map(float, result.stderr.splitlines()[-1].split())
    return user_s + system_s, peak_kib / 1024


def main():
    if not released.PRESENT:
        print(f"skipped: {released.WHY_ABSENT}")
        return 0
    passed = True
    print(f"{ATTEMPTS} attempts{'':20}{'this build':>19}{'0.1.0':>20}")
    for jobs in 1, 100, ATTEMPTS:
        with tempfile.TemporaryDirectory() as folder:
            state = fill(Path(folder), jobs)
            # One job among many was cheap already: its journals are known by their names.
            for command in (each for each in COMMANDS if jobs == 1 or "--job" not in each):
                rounds = [(measure(AGENT, command, state), measure(released.AGENT, command, state))
                          for _ in range(ROUNDS)]
                ours, theirs = map(min, zip(*rounds))
                good = ours[0] <= theirs[0] * CPU_SHARE_MAX
                passed &= good
                figures = "".join(f"{cpu_s:8.2f} s{peak_mib:6.0f} MiB" for cpu_s, peak_mib in (ours, theirs))
                print(f"{jobs:5} jobs  {command:20}{figures}{'' if good else '  over half the CPU time'}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
