"""What the tests of the library, the probes and the plug-ins share."""

import os
import subprocess
import textwrap

import pytest

from support import AGENT, BUILD, PYTHON, proctally, read_reports, wait_for

PRELUDE = "import os, sys, proctally as p\n"
FAST = ("--interval", "20ms", "--report-interval", "50ms")
SELDOM = ("--interval", "1h", "--report-interval", "1h")


def can_unshare():
    return subprocess.run(["unshare", "-mpf", "--mount-proc", "true"], capture_output=True).returncode == 0


needs_namespaces = pytest.mark.skipif(not can_unshare(), reason="needs to make mount and PID namespaces")


def python(script):
    """A command that runs `script`, with the library's module as `p`."""
    path = f"import sys; sys.path.insert(0, {str(BUILD / 'python')!r})\n"
    return [PYTHON, "-c", path + PRELUDE + textwrap.dedent(script)]


def own_shm(*command, size="16m", unshare="-m"):
    """`command`, with a /dev/shm that nobody else has."""
    script = f'mount -t tmpfs -o size={size},mode=1777 none /dev/shm && exec "$@"'
    return ["unshare", *unshare.split(), "sh", "-c", script, "sh", *map(str, command)]


def run(tmp_path, *command, options=(), **keywords):
    """Returns the last report of `proctally run`, and the finished process."""
    dump = tmp_path / "run.json"
    result = proctally("run", "--quiet", "--dump", dump, *options, "--", *command, **keywords)
    return read_reports(dump)[0], result


class Worker:
    """A process that says "ready", and then takes one step for each line that it is sent."""

    def __init__(self, spawn, *command):
        self.process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "ready\n"

    def step(self):
        print(file=self.process.stdin, flush=True)

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0


class Watcher:
    """`proctally watch`, once it has made its first report."""

    def __init__(self, spawn, tmp_path, *options):
        self.dump = tmp_path / f"watch-{os.urandom(4).hex()}.json"
        self.process = spawn(AGENT, "watch", "--job", "j", "--dump", self.dump, *FAST, *options)
        self.until(lambda report: True)

    def until(self, condition):
        return wait_for(lambda: next(filter(condition, read_reports(self.dump)), None), "a report")

    def last(self):
        assert self.process.wait(60) == 0
        return read_reports(self.dump)[0]
