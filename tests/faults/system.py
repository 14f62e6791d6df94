"""The system under test: a sink, two `watch` agents, workers, and their disks and clocks."""

import contextlib
import http.client
import itertools
import json
import math
import os
import select
import subprocess
import threading
import time
import uuid
from collections import defaultdict

from faults.proxy import Proxy
from faults.record import Account, Periods, Record, Report
from sink_server import SinkServer, report
from stepped_clock import SteppedClock
from support import AGENT, WORKLOADS, proctally, wait_for

MAX_CONNECTIONS = 16
WORKERS_A_RUN = 20
SILENCE_MAX_S = 15


def mount_tmpfs(path, size):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", path], check=True)


class Disk:
    def __init__(self, path, size):
        path.mkdir(parents=True)
        mount_tmpfs(path, size)
        self.path, self.full = path, Periods()

    def fill_for(self, seconds):
        """Also takes the room that others free in that time."""
        self.full.begin()
        with open(self.path / "filler", "wb") as filler:
            os.unlink(filler.name)
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                room = os.fstatvfs(filler.fileno())
                with contextlib.suppress(OSError):
                    end = os.fstat(filler.fileno()).st_size
                    os.posix_fallocate(filler.fileno(), end, room.f_bavail * room.f_frsize)
                time.sleep(0.02)
        self.full.end()


class Sink(SinkServer):
    def __init__(self, folder):
        self.disk = Disk(folder / "sink-data", "96m")
        self.clock = SteppedClock(folder / "sink-clock")
        self.probes = itertools.count(1)
        options = ("--max-connections", MAX_CONNECTIONS, "--lost-after", "1s")
        super().__init__(folder, *options, wrapper=self.clock.wrapper)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=SILENCE_MAX_S)

    def request(self, *arguments):
        """Asks again while the connections of a flood are still being closed."""
        deadline = time.monotonic() + SILENCE_MAX_S
        while (reply := super().request(*arguments)).status == 429 and time.monotonic() < deadline:
            time.sleep(0.005)
        return reply

    def answers(self):
        """Whether it takes a push, or refuses it for a disk that really is full."""
        began = time.monotonic()
        document = {"format": 1, "reports": [report(job="probe", seq=next(self.probes))]}
        try:
            status = self.request("POST", "/v1/push", json.dumps(document)).status
        except (OSError, http.client.HTTPException):
            return False
        return status == 200 or (status == 503 and bool(self.disk.full.within(began, math.inf)))

    def stored(self, runs, **parameters):
        """The latest report of each attempt of those runs, by attempt; and the runs that the sink lacks."""
        missing = set(runs) - {(run["job"], run["run_id"]) for run in self.jobs()}
        reports = [
            Report(fields)
            for job, run_id in set(runs) - missing
            for fields in self.pages("/v1/pull", "reports", job=job, run_id=run_id, totals=0, **parameters)
        ]
        return {report.attempt: report for report in reports}, missing


class Watch:
    """One `watch` agent, across its restarts. `down` lasts from a signal until it is seen to sample again."""

    def __init__(self, system, job, *options):
        self.system, self.job, self.down = system, job, Periods()
        self.traced = not options and "kernel tracer: exact" in proctally("check").stdout
        config = system.folder / f"{job}.yaml"
        rule = {"name": "${name}", "match": rf"^\S+/steady (?<name>{job}\d+)$"}
        config.write_text(json.dumps({"job": job, "run_id": system.run_id, "workers": [rule]}))
        self.command = [AGENT, "watch", "--config", config, *system.agent_options, *options]
        self.lock = threading.Lock()
        self.down.begin()
        self.start()

    def start(self):
        self.started = time.monotonic()
        self.process = self.system.spawn(self.job, self.command)

    def is_up(self):
        with self.lock:
            if self.system.record.progress[self.job] > self.started:
                self.down.end()
            return self.down[-1][1] < math.inf

    def signal_end(self, number):
        """Returns its exit status."""
        if self.process.poll() is not None:
            self.system.record.fail("crashed", f"watch {self.job} ended with {self.process.returncode}")
        with self.lock:
            self.down.end()
            self.down.begin()
            self.started = math.inf
        self.process.send_signal(number)
        return self.process.wait(60)


class Worker:
    """A `steady` process, which `watch` finds or else `run` starts."""

    def __init__(self, system, watch=None):
        number = next(system.numbers)
        self.system, self.watch = system, watch
        self.name = f"{watch.job if watch else 'run'}{number}"
        self.path = system.folder / "accounts" / self.name
        self.agent_killed = None  # or when
        self.rested = False
        self.cpu_max_ns = math.inf
        command = [WORKLOADS / "steady", self.name]
        if watch:
            self.run = watch.job, system.run_id
        else:
            self.run = "batch", f"{system.run_id}-{number // WORKERS_A_RUN}"
            names = ("--job", self.run[0], "--run-id", self.run[1], "--worker", self.name)
            command = [AGENT, "run", "--quiet", *names, *system.agent_options, "--", *command]
        self.born, self.ended = time.monotonic(), math.inf
        with self.path.open("wb") as rows:
            self.process = system.spawn("workers", command, stdin=subprocess.PIPE, stdout=rows, bufsize=0)
        system.workers.append(self)
        self.pidfd = os.pidfd_open(wait_for(lambda: self.account().last.pid, f"{self.name} to start"))

    def account(self):
        return Account(self.path)

    def rest(self):
        """Ends the work, and waits for a report from a sample that began after that."""
        self.rested = True
        self.process.stdin.write(b"\n")
        wait_for(lambda: self.account().last.is_last, f"{self.name} to rest")
        last, reports = self.account().last.time, self.system.record.acknowledged[self.name]
        wait_for(
            lambda: len({r.seq for r in reports[-9:] if r.progress == last}) > 1, f"reports of {self.name}"
        )

    def end(self, how=None):
        """Closes its input, or else calls `how`. Notes the most CPU time that it can have used in all."""
        (how or self.process.stdin.close)()
        assert select.select([self.pidfd], [], [], 60)[0], f"{self.name} does not end"
        gone, last = time.monotonic(), self.account().last
        os.close(self.pidfd)
        self.process.stdin.close()
        if self.watch:
            _, self.process.returncode, used = os.wait4(self.process.pid, 0)
            self.cpu_max_ns = round((used.ru_utime + used.ru_stime) * 1e9)
        else:
            # Its rusage goes to `run`. After its last row it had one thread, so the clock bounds its exit.
            self.cpu_max_ns = last.figures["cpu_ns"] + round((gone - last.time) * 1e9)
        status = self.process.wait(60)
        self.ended = time.monotonic()
        if status != 0 and not self.agent_killed:
            self.system.record.fail("crashed", f"{self.name} ended with {status}")


class System:
    def __init__(self, folder):
        mount_tmpfs("/dev/shm", "256m")
        (folder / "accounts").mkdir()
        self.folder, self.record = folder, Record(folder)
        self.run_id = uuid.uuid4().hex[:8]  # agents agree on names across namespaces, and so across tests
        self.numbers, self.workers = itertools.count(), []
        self.locks = defaultdict(threading.Lock)  # by the part of the system that a fault has to itself
        self.recoveries = []  # (the seconds until the sink answered, the fault)

        self.sink = Sink(folder)
        self.proxy = Proxy(self.sink.port, self.record.on_verdict)
        self.disk, self.clock = Disk(folder / "state", "48m"), SteppedClock(folder / "agent-clock")
        self.agent_options = (
            *("--sink", self.proxy.url, "--state-dir", self.disk.path, "--state-limit", "24MiB"),
            *("--interval", "50ms", "--report-interval", "100ms", "--flush-timeout", "300ms"),
        )
        self.watches = [Watch(self, "traced"), Watch(self, "sampled", "--no-bpf")]

    def spawn(self, log_name, command, **options):
        """Starts a process of the agents' host, in a process group of its own."""
        environment = {**os.environ, **self.clock.environment}
        with open(self.folder / f"{log_name}.log", "ab") as log:
            return subprocess.Popen(command, env=environment, stderr=log, start_new_session=True, **options)
