"""Keeps every thread of the agent and the sink busy under ThreadSanitizer.

The `sanitized` fixture fails a test on any report. The assertions here show that the threads did their work.
"""

import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from receivers import ScriptedServer
from sink_server import report
from stand_in_gpu import StandIn
from support import BUILD, WORKLOADS, wait_for
from workers import PIPES, tagged

pytestmark = pytest.mark.needs("programs-tsan")


class Receiver(ScriptedServer):
    """Takes remote writes and Pushgateway pushes, or refuses them while it is down."""

    def __init__(self):
        self.status = 200
        super().__init__(lambda request: (self.status, b""))

    def wait_for_more(self, *paths):
        seen = len(self.requests)
        for path in paths:
            wait_for(lambda: any(request.path.startswith(path) for request in self.requests[seen:]), path)

    def outage(self, *paths):
        for self.status in (503, 200):
            self.wait_for_more(*paths)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


def rule_for(tag):
    """The names hold the tag, since no two running workers of a job on one host get the same name."""
    return {"match": rf"(?<name>{tag}-\d+)", "name": "${name}"}


def states(sink):
    return [own["state"] for own in sink.reports()]


@pytest.mark.parametrize("program", ["proctally", "proctally-sink"])
def test_a_planted_race_is_reported(sanitized, program):
    path = BUILD / "tsan" / program
    assert b"__tsan_write8" in subprocess.check_output(["nm", "--undefined-only", path])
    preload = f"LD_PRELOAD={BUILD}/tsan/planted_race.so"
    subprocess.run(["setarch", "-R", "env", preload, path, "--version"], capture_output=True, timeout=60)
    assert "ThreadSanitizer: data race" in sanitized.take_reports()


def test_run_pushes_to_every_receiver_through_an_outage(sanitized, receiver):
    sink = sanitized.sink()
    script = f"{WORKLOADS}/publish churn 5; for n in $(seq 20); do sleep 0.02; done; read line"
    agent = sanitized.agent("run", "--pss", "--sink", sink.url, "--remote-write", f"{receiver.url}/write",
                            "--pushgateway", receiver.url, "--flush-timeout", "60s", "--", "sh", "-c",
                            script, **PIPES)
    wait_for(lambda: states(sink) == ["running"])
    sink.stop()
    receiver.outage("/write", "/metrics")
    sink.start()
    agent.process.stdin.write(b"\n")
    [final] = agent.finish()
    assert [own["seq"] for own in sink.reports()] == [final["seq"]]
    sink.stop()


def test_run_reads_gpus_and_pushes_by_otlp(sanitized, receiver, tmp_path):
    driver = StandIn(tmp_path)
    agent = sanitized.agent("run", "--otlp", receiver.url, "--flush-timeout", "60s", "--", "sh", "-c",
                            "echo $$; read line", env=driver.environment, **PIPES)
    pid = int(agent.process.stdout.readline())
    driver.set(f"compute 0 {pid} 1", f"busy 0 {pid} 50")
    agent.wait(lambda own: own["counters"].get('gpu_busy_ns{gpu="0"}'))
    receiver.outage("/v1/metrics")
    agent.process.stdin.write(b"\n")
    agent.finish()


def test_flush_delivers_what_run_left(sanitized):
    sink = sanitized.sink()
    sink.stop()
    for worker in ("a", "b"):
        sanitized.agent("run", "--worker", worker, "--sink", sink.url, "--flush-timeout", "100ms", "--",
                        "true").finish()
    sink.start()
    subprocess.run(sanitized.command("flush", "--flush-timeout", "60s"), check=True, timeout=120)
    assert len(sink.reports()) == 2
    sink.stop()


@pytest.mark.parametrize("tracer", ["--bpf", "--no-bpf"])
def test_watch_follows_many_workers_across_reloads(sanitized, spawn, receiver, tmp_path, tracer):
    sink, tag, config = sanitized.sink(), uuid.uuid4().hex, tmp_path / "agent.yaml"

    def configure(**settings):
        settings["sink"] = sink.url
        config.with_suffix(".new").write_text(json.dumps({"workers": [rule_for(tag)], **settings}))
        config.with_suffix(".new").rename(config)

    configure()
    workers = [tagged(spawn, f"{tag}-{number}") for number in range(20)]
    agent = sanitized.agent("watch", tracer, "--config", config, "--report-interval", "2s")
    wait_for(lambda: states(sink) == ["running"] * 20)
    for path in ("/first", "/second"):
        configure(remote_write=receiver.url + path, labels={"path": path})
        agent.process.send_signal(signal.SIGHUP)
        workers += [tagged(spawn, f"{tag}-{len(workers) + number}") for number in range(5)]
        receiver.wait_for_more(path)
    wait_for(lambda: states(sink) == ["running"] * 30)
    for worker in workers[::2]:
        worker.kill()
        worker.wait()
    wait_for(lambda: states(sink).count("running") == 15)
    agent.stop()
    sink.stop()


def test_plugins_are_read_while_one_hangs_and_the_config_is_reloaded(sanitized, spawn, tmp_path):
    release, tag = threading.Event(), uuid.uuid4().hex

    def answer(request):
        if request.path == "/hang":
            release.wait()
        return 200, b"from_url 1\n"

    with ScriptedServer(answer) as server:
        for number in range(3):
            (tmp_path / f"{tag}-{number}").write_text("from_file 1\n")
        plugins = [{"command": "echo from_command 1"}, {"file": str(tmp_path / "${worker}")},
                   {"url": server.url + "/${worker}"}, {"url": server.url + "/hang", "timeout": "100ms"}]
        (tmp_path / "agent.yaml").write_text(json.dumps({"workers": [rule_for(tag)], "plugins": plugins}))
        workers = [tagged(spawn, f"{tag}-{number}") for number in range(3)]
        agent = sanitized.agent("watch", "--config", tmp_path / "agent.yaml")
        for number, worker in enumerate(workers):
            for name in ("from_command", "from_file", "from_url"):
                agent.wait(lambda own: name in json.dumps(own), worker=f"{tag}-{number}")
            agent.process.send_signal(signal.SIGHUP)
            agent.fresh(worker=f"{tag}-{number}")
            worker.kill()
        agent.stop()
        release.set()


def test_top_polls_while_keys_are_pressed(sanitized, spawn):
    sink = sanitized.sink()
    sink.push(report("first"))
    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    top = spawn(*sanitized.command("top", sink.url, "--job", "etl", "--refresh", "100ms"), stdin=device,
                stdout=device, env={**os.environ, "TERM": "screen"})

    def press_until(keys, shown):
        output = bytearray()

        def done():
            os.write(terminal, keys)
            while select.select([terminal], [], [], 0.02)[0]:
                output.extend(os.read(terminal, 1 << 16))
            return shown in output or top.poll() is not None

        wait_for(done, shown)
        return shown in output

    assert press_until(b"j", b"first")
    for name in ("AAAA", "BBBB", "CCCC"):
        sink.push(report(name, counters={"cpu_ns": 10**9}))
        assert press_until(b"jk", name.encode())
    assert press_until(b"\r", b"State")
    press_until(b"q", b"only the exit ends this wait")
    assert top.returncode == 0
    os.close(device)
    os.close(terminal)
    sink.stop()


def test_the_sink_takes_pushes_while_it_reads_forwards_and_drops_old_runs(sanitized, receiver):
    sink = sanitized.sink("--retention", "1s", "--remote-write", f"{receiver.url}/write",
                          "--remote-write-interval", "100ms", "--otlp", receiver.url, "--otlp-interval",
                          "100ms")
    sink.push(report(job="old", state="exited"))
    done = threading.Event()

    def push(worker):
        seq = 0
        while seq < 20 or not done.wait(0.02):
            seq += 1
            counters = {"cpu_ns": seq, f'app:made{{n="{seq % 10}"}}': seq}
            sink.push(report(worker, seq=seq, time_ms=2000 + 1000 * seq, counters=counters))
        return seq

    def read(path):
        statuses = set()
        while 200 not in statuses or not done.wait(0.02):
            statuses.add(sink.request("GET", path).status)
        return statuses

    paths = ["/v1/jobs", "/v1/pull?job=etl", "/v1/history?job=etl&worker=w0", "/page/view?job=etl",
             "/metrics", "/healthz", "/"]
    with ThreadPoolExecutor(4 + len(paths)) as pool:
        pushes = [pool.submit(push, f"w{number}") for number in range(4)]
        reads = [pool.submit(read, path) for path in paths]
        try:
            receiver.outage("/write")
            wait_for(lambda: not sink.jobs(job="old"), "the old run to be dropped")
        finally:
            done.set()
    assert all(push.result() >= 20 for push in pushes)
    assert all(read.result() <= {200, 404} for read in reads)
    sink.stop()
