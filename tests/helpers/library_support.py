"""What the tests of the library, the probes and the plug-ins share."""

import math
import os
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest

from support import BUILD, PYTHON, WORKLOADS, proctally, read_reports, wait_for
from workers import PID_NAMESPACE, PIPES, children_of, heard, state_of, tell

PUBLISH = WORKLOADS / "publish"
SELDOM = ("--interval", "1h", "--report-interval", "1h")


def can_unshare():
    return subprocess.run([*PID_NAMESPACE, "true"], capture_output=True).returncode == 0


needs_namespaces = pytest.mark.skipif(not can_unshare(), reason="needs to make mount and PID namespaces")


def extra_runtime(name, program):
    """A program of a runtime that packaging/install-runtimes installs. Without it, the test skips."""
    prefix = Path("/var/cache/proctally-tests") / name
    if not (prefix / ".complete").exists():
        pytest.skip(f"needs {name}, which `make deps test` installs if micromamba is on the PATH")
    return prefix / "bin" / program


def without(folder, *command):
    """`command`, as in a container that lacks the files in `folder`."""
    return ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder, *command]


def python(*scripts):
    """A command that runs the scripts in turn, with the library's module as `p`."""
    prelude = f"import os, sys; sys.path.insert(0, {str(BUILD / 'python')!r}); import proctally as p"
    return [PYTHON, "-c", "\n".join([prelude, *map(textwrap.dedent, scripts)])]


# For `python`.
OWN_FILE = """
    def own_file():
        return next(line.split()[-1] for line in open("/proc/self/maps") if "/dev/shm/proctally." in line)
"""


def own_shm(*command, size="16m", unshare="-m"):
    """`command`, with a /dev/shm that nobody else has."""
    script = f'mount -t tmpfs -o size={size},mode=1777 none /dev/shm && exec "$@"'
    return ["unshare", *unshare.split(), "sh", "-c", script, "sh", *map(str, command)]


def run(tmp_path, *command, options=(), **keywords):
    """Returns the last report of `proctally run`, and the finished process."""
    dump = tmp_path / "run.json"
    result = proctally("run", "--quiet", "--dump", dump, *options, "--", *command, **keywords)
    return read_reports(dump)[0], result


def started(spawn, *command):
    """A process that has said "ready". It takes one step for each line that it is told."""
    process = spawn(*command, **PIPES)
    assert heard(process) == "ready"
    return process


def finish(process):
    process.stdin.close()
    assert process.wait(60) == 0


def follow(watch, process, *options, **keywords):
    """`watch --pid`, once it has made its first report."""
    agent = watch("--pid", process.pid, *options, **keywords)
    agent.wait()
    return agent


def run_unsampled(launch, *command):
    """The last report of a command that begins and ends while the sampler is stopped."""
    agent = launch("--", "sh", "-c", 'read _; "$@" | cat; echo done; cat', "sh", *command, **PIPES)
    agent.wait()
    sampler = children_of(agent.process.pid)[-1]
    os.kill(sampler, signal.SIGSTOP)
    wait_for(lambda: state_of(sampler) == "T")
    tell(agent.process)
    assert heard(agent.process) == "done"
    os.kill(sampler, signal.SIGCONT)
    agent.process.stdin.close()
    return agent.finish()[0]


def assert_quantiles(summary, values):
    assert summary["count"] == len(values)
    assert summary["sum"] == pytest.approx(math.fsum(values))
    for rank in (0.5, 0.9, 0.99):
        truth = sorted(values)[math.ceil(rank * len(values)) - 1]
        assert summary["quantiles"][str(rank)] == pytest.approx(truth, rel=0.01, abs=0)
