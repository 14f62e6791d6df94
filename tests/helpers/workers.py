"""Real workers under the agent, for the tests of `run` and `watch`."""

import os
import select
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import AGENT, WORKLOADS, proctally, read_reports, wait_for

LOAD = WORKLOADS / "load"
TRUTH = WORKLOADS / "truth"
JAVA = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", WORKLOADS]
FAST = ["--interval", "20ms", "--report-interval", "20ms"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
MS = 1_000_000
STOPPED = 'stall_ns{cause="stopped"}'
CPU_WAIT = 'stall_ns{cause="cpu_wait"}'


def load(steps):
    return [LOAD, *steps.split()]


def run(folder, *arguments, **options):
    """Runs a command under `run`, and returns its final report."""
    proctally("run", "--quiet", "--dump", folder / "run.json", *arguments, **options)
    (report,) = read_reports(folder / "run.json")
    return report


def heard(process):
    assert select.select([process.stdout], [], [], 120)[0], "the worker said nothing"
    return process.stdout.readline().decode().strip()


def tell(process):
    process.stdin.write(b"\n")


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def wait_until_asleep(pid):
    """A write is heard before the kernel has counted it, so this comes before an attach."""
    wait_for(
        lambda: all(state_of(task.name) != "R" for task in Path(f"/proc/{pid}/task").iterdir()), pause=0.001
    )
    for child in children_of(pid):
        wait_until_asleep(child)


def cpu_ns_of(pid):
    """The process's own CPU time, from its scheduler statistics."""
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def tagged(spawn, word, steps="hear", **options):
    worker = spawn(*load(f"say {word} {steps}"), **PIPES, **options)
    heard(worker)
    wait_until_asleep(worker.pid)
    return worker


def inside(group):
    return ["sh", "-c", f'echo 0 > {group}/cgroup.procs && exec "$@"', "-"]


def usage_ns(group):
    return int((group / "cpu.stat").read_text().split()[1]) * 1000


class Agent:
    """A running agent, seen through its dump file."""

    def __init__(self, spawn, folder, command, *arguments, wrapper=(), program=AGENT, **options):
        self.dump = Path(tempfile.mkdtemp(dir=folder)) / "dump.json"
        self.dump.parent.chmod(0o777)
        self.log = self.dump.with_name("log")
        with self.log.open("wb") as log:
            self.process = spawn(
                *wrapper, program, command, "--dump", self.dump, *arguments, stderr=log, **options
            )

    def reports(self, **fields):
        return [r for r in read_reports(self.dump) if all(r[name] == value for name, value in fields.items())]

    def wait(self, condition=bool, **fields):
        """The first report with these fields that meets the condition."""
        return wait_for(
            lambda: next(filter(condition, self.reports(**fields)), None), f"a report with {fields}"
        )

    def fresh(self, samples=3, **fields):
        """A report from a sample taken wholly after this call."""
        seq = self.wait(**fields)["seq"]
        return self.wait(lambda report: report["seq"] >= seq + samples, **fields)

    def live_workers(self):
        """Their names, once every older process has had its turn to be examined."""
        self.fresh(25, state="running")
        return sorted(report["worker"] for report in self.reports(state="running"))

    def finish(self):
        assert self.process.wait(120) == 0, self.log.read_text()
        return self.reports()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.finish()


@contextmanager
def open_folder():
    """A folder that any user can use, with copies of the programs: the checkout may be closed to them."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o777)
        for program in (AGENT, LOAD, TRUTH):
            shutil.copy(program, name)
        yield Path(name)


def require_tracer():
    sources = proctally("check").stdout
    if "kernel tracer: exact" not in sources:
        assert os.geteuid() != 0 or not os.environ.get("CI"), sources
        pytest.skip("the kernel tracer is not available")
