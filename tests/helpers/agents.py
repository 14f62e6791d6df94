"""Real agents, for the tests of where their reports go."""

import contextlib
import json
import os
import select
import signal
import subprocess

from support import AGENT, proctally

# Some CPU time and I/O, so that totals differ from worker to worker.
WORK = ("sh", "-c", "head -c $((100000 + $$)) /dev/zero | cksum >/dev/null")
EVERY_50MS = ("--interval", "50ms", "--report-interval", "50ms")
PATIENTLY = ("--flush-timeout", "60s")
JOURNAL_MEMBERS = ("written", "samples", "checksum")  # what a journal adds to a report


def run(*options, command=WORK, **settings):
    """Runs a worker of the job `etl` to its end, and returns the agent's warnings."""
    result = proctally("run", "--quiet", "--job", "etl", *options, "--", *command, **settings)
    return result.stderr.splitlines()


class Running:
    """An agent with a worker that goes on until finish(). As a context manager it kills both at the end."""

    def __init__(self, *options, command=("cat",), verb="run", cwd=None, env=None):
        words = ["--quiet", *options, "--", *command] if verb == "run" else options
        self.process = subprocess.Popen([AGENT, verb, "--job", "etl", *map(str, words)], text=True, cwd=cwd,
                                        env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                                        start_new_session=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def first_warning(self):
        """Waits for the agent to warn, and returns the line."""
        assert select.select([self.process.stderr], [], [], 60)[0], "gave up waiting for a warning"
        return self.process.stderr.readline()

    def finish(self):
        """Ends the worker, and returns the agent's warnings."""
        warnings = self.process.communicate(timeout=120)[1]
        assert self.process.returncode == 0, warnings
        return warnings.splitlines()

    def kill(self):
        """Returns once the sampler is gone too, as it holds the pipe."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate(timeout=120)


def flush(*options, **settings):
    """Returns what `proctally flush` says. It does not give up on a receiver that is merely slow."""
    return proctally("flush", *PATIENTLY, *options, **settings).stderr


def dump(*arguments):
    return json.loads(proctally("dump", *arguments, "--format", "json").stdout)


def sum_counters(reports):
    totals = {}
    for report in reports:
        for key, value in report.get("counters", {}).items():
            totals[key] = totals.get(key, 0) + value
    return totals


def journaled(tmp_path):
    """Every report in the test's state directory; each attempt's oldest first."""
    texts = [path.read_text() for path in tmp_path.glob("state/proctally/*/reports/[!.]*")]
    reports = [json.loads(line.split(" ", 1)[1]) for text in texts for line in text.split("\n")[:-1]]
    return [{name: value for name, value in own.items() if name not in JOURNAL_MEMBERS} for own in reports]


def spooled(tmp_path):
    """The cursors in the test's state directory."""
    return [path for path in tmp_path.glob("state/proctally/*/spool/*/*") if path.name != "destination"]


def fnv(data, value=0xcbf29ce484222325):
    """FNV-1a, from which the state directory makes its names."""
    for byte in data:
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return value


def multiply_spooled(state, count):
    """Copies the one attempt that waits in the spool under `state`, so that `count` more wait beside it.

    The copies are of the workers c0, c1 and so on, and are written as release 0.1.0 writes them.
    """
    [cursor] = [path for path in state.glob("*/spool/*/*") if path.name != "destination"]
    journals = cursor.parents[2] / "reports"
    text = (journals / cursor.name).read_text()
    reports = [json.loads(line.split(" ", 1)[1]) for line in text.splitlines()]
    for own in reports:
        for member in JOURNAL_MEMBERS:
            own.pop(member, None)
    job = fnv(reports[0]["job"].encode() + b"\0")
    for number in range(count):
        names = {"worker": f"c{number}", "attempt": f"{number:016x}"}
        attempt = fnv("\0".join([reports[0].get("run_id", ""), *names.values(), ""]).encode(), job)
        name = f"{job:016x}-{attempt:016x}"
        lines = (f"{own['seq']} {json.dumps(own | names, separators=(',', ':'))}\n" for own in reports)
        (journals / name).write_text("".join(lines))
        cursor.with_name(name).write_text(f"{0:20}\n")
