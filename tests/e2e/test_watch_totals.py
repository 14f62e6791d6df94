"""`watch` counts attached trees from each of its sources."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import AGENT, MIB, PYTHON, needs_root, proctally, wait_for
from workers import (
    AS_NOBODY,
    FAST,
    MS,
    PID_NAMESPACE,
    PIPES,
    TRUTH,
    Agent,
    children_of,
    cpu_ns_of,
    heard,
    load,
    open_folder,
    require_tracer,
    state_of,
    tell,
    wait_until_asleep,
)

SOURCES = [pytest.param([], id="tracer"), pytest.param(["--no-bpf"], id="sampled")]
STOPPED = 'stall_ns{cause="stopped"}'
CPU_WAIT = 'stall_ns{cause="cpu_wait"}'


def attach(spawn, folder, worker, *options):
    if "--no-bpf" not in options:
        require_tracer()
    assert heard(worker) == "ready"
    wait_until_asleep(worker.pid)
    agent = Agent(spawn, folder, "watch", "--pid", worker.pid, *options)
    agent.wait()
    return agent


@pytest.fixture
def cgroup(tmp_path):
    """A group of this test's own in the v2 hierarchy."""
    mounts = [
        line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line
    ]
    if not mounts or not os.access(mounts[0], os.W_OK):
        pytest.skip("needs a writable cgroup v2 hierarchy")
    group = Path(mounts[0]) / f"proctally-test-{os.getpid()}"
    group.mkdir()
    yield group
    (group / "cgroup.kill").write_text("1")
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    group.rmdir()


def inside(group):
    return ["sh", "-c", f'echo 0 > {group}/cgroup.procs && exec "$@"', "-"]


def usage_ns(group):
    return int((group / "cpu.stat").read_text().split()[1]) * 1000


@pytest.mark.parametrize("steps", ["waited 200 2", "orphans 200 2", "ignored 200 2", "burn 400"])
def test_the_tracer_is_within_one_percent_of_a_cgroups_count(tmp_path, spawn, cgroup, steps):
    worker = spawn(
        *inside(cgroup), *load(f"burn 100 write 5 say ready hear {steps} child write 12345 end"), **PIPES
    )
    agent = attach(spawn, tmp_path, worker, "--interval=1h")
    before_ns = usage_ns(cgroup)
    tell(worker)
    worker.wait()
    (report,) = agent.finish()
    assert report["counters"]["cpu_ns"] == pytest.approx(usage_ns(cgroup) - before_ns, rel=0.01)
    assert report["counters"]["io_write_bytes"] == 12345
    assert report["state"] == "exited" and "approximate" not in report


def test_run_exact_counts_the_children_of_a_parent_that_ignores_sigchld(tmp_path, spawn, cgroup):
    require_tracer()
    agent = Agent(
        spawn, tmp_path, "run", "--exact", "--", *inside(cgroup), *load("ignored 300 3 child write 99 end")
    )
    (report,) = agent.finish()
    assert report["counters"]["cpu_ns"] == pytest.approx(usage_ns(cgroup), rel=0.01)
    assert report["counters"]["io_write_bytes"] == len("0\n") + 99
    assert "approximate" not in report


def test_samples_alone_are_marked_approximate_and_count_waited_children(tmp_path, spawn):
    worker = spawn(
        *load("burn 200 write 999 touch 64 release say ready hear waited 100 3 write 5 say done hear"),
        **PIPES,
    )
    agent = attach(spawn, tmp_path, worker, "--no-bpf", *FAST)
    tell(worker)
    heard(worker)
    agent.fresh()
    (report,) = agent.stop()
    assert 280 * MS <= report["counters"]["cpu_ns"] < 450 * MS
    assert report["counters"]["io_write_bytes"] == 5 + len("done\n")
    assert report["peaks"]["rss_peak_bytes"] < 16 * MIB, "the high-water mark from before is left out"
    assert report["state"] == "detached" and "CAP_BPF" in report["approximate"]["cpu_ns"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_process_once_seen_stays_when_it_is_orphaned(tmp_path, spawn, source):
    worker = spawn(*load("orphan say ready hear burn 200 write 1000 say done hear end sleep 999999"), **PIPES)
    agent = attach(spawn, tmp_path, worker, *source, *FAST)
    agent.wait(lambda report: report["gauges"]["processes"] == 2)
    worker.kill()
    worker.wait()
    agent.wait(lambda report: report["gauges"]["processes"] == 1)
    tell(worker)
    heard(worker)
    agent.fresh()
    tell(worker)
    counters = agent.finish()[0]["counters"]
    assert 200 * MS <= counters["cpu_ns"] < 260 * MS and counters["io_write_bytes"] == 1000 + len("done\n")


def test_the_tracer_finds_an_orphan_whose_parent_no_sample_saw(tmp_path, spawn):
    worker = spawn(
        "sh",
        "-c",
        'echo ready; read line; exec 3<&0; ("$@" <&3 &); exec sleep 999',
        "-",
        *load("touch 32 hear"),
        **PIPES,
    )
    agent = attach(spawn, tmp_path, worker, "--interval=200ms", "--report-interval=200ms")
    agent.fresh(10)
    tell(worker)
    assert agent.wait(lambda report: report["gauges"]["rss_bytes"] > 32 * MIB)["gauges"]["processes"] == 2
    tell(worker)


def test_the_tracer_sees_the_last_spike_and_threads_that_were_there_before(tmp_path, spawn):
    script = """
import os, sys, threading
def work():
    print("ready", flush=True); sys.stdin.readline()
    os.write(os.open("/dev/null", os.O_WRONLY), b"x" * (100 << 20))
threading.Thread(target=work).start()
"""
    worker = spawn(PYTHON, "-c", script, **PIPES)
    agent = attach(spawn, tmp_path, worker, "--interval=1h")
    tell(worker)
    worker.wait()
    (report,) = agent.finish()
    assert report["counters"]["io_write_bytes"] == 100 * MIB < report["peaks"]["rss_peak_bytes"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_worker_that_starts_later_counts_from_its_own_start(tmp_path, spawn, source):
    if not source:
        require_tracer()
    agent = Agent(spawn, tmp_path, "watch", *FAST, *source, "--pidfile", tmp_path / "pid")
    first = spawn(*load("hear"), **PIPES)
    (tmp_path / "pid").write_text(f"{first.pid}\n")
    agent.wait()
    worker = spawn(
        TRUTH,
        tmp_path / "truth",
        *load("waited 4 100 write 70 child write 7 end say ready hear burn 300 say done hear"),
        **PIPES,
    )
    heard(worker)
    (tmp_path / "pid").write_bytes(b"\xef\xbb\xbf %d\r\n" % worker.pid)
    agent.wait(job="truth")
    tell(worker)
    heard(worker)
    counters = agent.fresh(job="truth")["counters"]
    tell(worker)
    worker.wait()
    assert counters["io_write_bytes"] == 77 + len("ready\ndone\n")
    assert counters["cpu_ns"] == pytest.approx(
        int((tmp_path / "truth").read_text()), rel=0.04 if source else 0.01
    )


def test_a_cgroup_gives_exact_cpu_without_the_tracer_and_restarts_as_new_attempts(tmp_path, spawn, cgroup):
    subprocess.run([*inside(cgroup), *load("burn 100")], check=True)
    keeper = spawn(*inside(cgroup), *load("say ready hear"), **PIPES)
    heard(keeper)
    agent = Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--cgroup", cgroup, "--job=etl", "--worker=w")
    agent.wait()
    before_ns = usage_ns(cgroup)
    subprocess.run([*inside(cgroup), *load("ignored 100 2")], check=True)
    tell(keeper)
    first = agent.wait(state="exited")
    assert first["counters"]["cpu_ns"] == pytest.approx(usage_ns(cgroup) - before_ns, rel=0.01)
    assert "cpu_ns" not in first["approximate"]

    before_ns = usage_ns(cgroup)
    again = spawn(*inside(cgroup), *load("orphans 50 2 hear"), **PIPES)
    attempt = agent.wait(state="running", worker="w")["attempt"]
    tell(again)
    second = agent.wait(state="exited", attempt=attempt)
    assert second["counters"]["cpu_ns"] == pytest.approx(usage_ns(cgroup) - before_ns, rel=0.01)


def job_cpu_ns(agent, worker):
    return sum(report["counters"]["cpu_ns"] for report in agent.reports(worker=worker))


def test_a_cgroup_of_tasks_shorter_than_an_interval_loses_nothing(tmp_path, spawn, cgroup):
    keeper = spawn(*inside(cgroup), *load("say ready hear"), **PIPES)
    heard(keeper)
    agent = Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--cgroup", cgroup, "--worker=w")
    agent.wait()
    before_ns = usage_ns(cgroup)
    keeper.kill()
    for _ in range(20):
        subprocess.run([*inside(cgroup), *load("burn 3")], check=True)
        time.sleep(0.03)
    wait_for(lambda: job_cpu_ns(agent, "w") == pytest.approx(usage_ns(cgroup) - before_ns, rel=0.01))


def test_a_cgroup_made_again_between_samples_is_a_new_attempt(tmp_path, spawn, cgroup):
    first = spawn(*inside(cgroup), *load("burn 200 say ready hear"), **PIPES)
    heard(first)
    agent = Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--cgroup", cgroup, "--worker=w")
    old = agent.wait()["attempt"]
    agent.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(agent.process.pid) == "T")
    first.kill()
    first.wait()
    cgroup.rmdir()
    cgroup.mkdir()
    heard(spawn(*inside(cgroup), *load("burn 50 say ready hear"), **PIPES))
    agent.process.send_signal(signal.SIGCONT)
    assert "cpu_ns" in agent.wait(attempt=old, state="exited")["approximate"]
    assert agent.fresh(state="running")["counters"]["cpu_ns"] == usage_ns(cgroup)


@pytest.mark.parametrize("source", SOURCES)
def test_a_process_that_moves_into_a_cgroup_leaves_its_past_behind(tmp_path, spawn, cgroup, source):
    worker = spawn(*load("say ready hear burn 200 write 900 say a hear burn 50 write 70 say b hear"), **PIPES)
    rules = [{"name": "tree", "pid": worker.pid}, {"name": "group", "cgroup": str(cgroup)}]
    (tmp_path / "agent.yaml").write_text(json.dumps({"workers": rules}))
    heard(worker)
    agent = Agent(spawn, tmp_path, "watch", *FAST, *source, "--config", tmp_path / "agent.yaml")
    agent.wait(worker="tree")
    tell(worker)
    heard(worker)
    agent.fresh(10, worker="tree")
    (cgroup / "cgroup.procs").write_text(str(worker.pid))
    agent.wait(lambda report: report["gauges"].get("processes") == 1, worker="group")
    tell(worker)
    heard(worker)
    counters = agent.fresh(worker="group")["counters"]
    assert (counters["cpu_ns"], counters["io_write_bytes"]) == (usage_ns(cgroup), 72)
    assert agent.wait(worker="tree", state="exited")["counters"]["io_write_bytes"] == 902


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("late", [False, True], ids=["at-once", "late"])
def test_a_worker_below_another_is_not_charged_to_it_when_it_is_reaped(tmp_path, spawn, source, late):
    outer = spawn(*load("child burn 300 say ready hear end say done hear"), **PIPES)
    heard(outer)
    rules = [{"name": "inner", "pid": children_of(outer.pid)[0]}, {"name": "outer", "pid": outer.pid}]
    (tmp_path / "agent.yaml").write_text(json.dumps({"workers": rules}))
    agent = Agent(spawn, tmp_path, "watch", *FAST, *source, "--config", tmp_path / "agent.yaml")
    agent.wait(worker="outer")
    if late:
        outer.send_signal(signal.SIGSTOP)
        wait_for(lambda: state_of(outer.pid) == "T")
    tell(outer)
    agent.wait(worker="inner", state="exited")
    agent.fresh(worker="outer")
    outer.send_signal(signal.SIGCONT)
    heard(outer)
    assert agent.fresh(worker="outer")["counters"]["cpu_ns"] < 50 * MS


def test_the_tracer_leaves_out_a_run_that_no_sample_sees(tmp_path, spawn):
    inner = [AGENT, "run", "--quiet", *load("burn 200 write 1000000")]
    worker = spawn("sh", "-c", 'echo ready; read line; "$@"; "$@"; true', "-", *inner, **PIPES)
    agent = attach(spawn, tmp_path, worker, "--interval=1h")
    tell(worker)
    counters = agent.finish()[0]["counters"]
    assert counters["cpu_ns"] < 50 * MS and counters["io_write_bytes"] == 0


def test_restarts_count_neither_a_zombie_nor_old_waits_again(tmp_path, spawn):
    def start():
        return Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--pid", worker.pid)

    worker = spawn(*load("hear orphan burn 100 end hear"), **PIPES)
    agent = start()
    agent.wait()
    tell(worker)
    wait_for(lambda: [state_of(child) for child in children_of(worker.pid)] == ["Z"])
    agent.fresh()
    before = agent.stop()[0]["counters"]
    agent = start()
    after = agent.fresh()["counters"]
    assert (after["cpu_ns"], after[CPU_WAIT]) == (before["cpu_ns"], before[CPU_WAIT])


def test_time_stopped_is_a_stall(tmp_path, spawn):
    worker = spawn(*load("say ready hear"), **PIPES)
    agent = attach(spawn, tmp_path, worker, "--no-bpf", *FAST)
    outer = time.monotonic_ns()
    worker.send_signal(signal.SIGSTOP)
    agent.fresh()
    inner = time.monotonic_ns()
    time.sleep(3)
    inner = time.monotonic_ns() - inner
    worker.send_signal(signal.SIGCONT)
    stopped_ns = agent.fresh()["counters"][STOPPED]
    assert 0.98 * inner <= stopped_ns <= time.monotonic_ns() - outer
    assert agent.fresh()["counters"][STOPPED] == stopped_ns


@pytest.mark.parametrize("source", SOURCES)
def test_run_queue_wait_is_the_schedulers_own_figure(tmp_path, spawn, source):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    worker = spawn(*one_cpu, *load("say ready hear burn 200 say done hear"), **PIPES)
    agent = attach(spawn, tmp_path, worker, *source, *FAST)

    def waited_ns():
        return int(Path(f"/proc/{worker.pid}/schedstat").read_text().split()[1])

    before_ns = waited_ns()
    rival = spawn(*one_cpu, *load("burn 60000"))
    tell(worker)
    heard(worker)
    rival.kill()
    assert agent.fresh()["counters"][CPU_WAIT] == pytest.approx(waited_ns() - before_ns, rel=0.02)
    assert waited_ns() - before_ns > 50 * MS


@needs_root
def test_another_users_io_is_absent_with_one_warning(spawn):
    worker = spawn(*load("touch 8 say ready burn 60000"), **PIPES)
    heard(worker)
    with open_folder() as folder:
        folder.joinpath("out").mkdir(0o755)
        options = {"wrapper": AS_NOBODY, "program": "./proctally", "cwd": folder}
        agent = Agent(
            spawn, folder / "out", "watch", *FAST, "--state-dir=state", "--pid", worker.pid, **options
        )
        agent.fresh(10)
        (report,) = agent.stop()
        assert len(agent.log.read_text().splitlines()) == 1
        advice = subprocess.check_output(
            [*AS_NOBODY, "./proctally", "check", f"--pid={worker.pid}"], cwd=folder, text=True
        )
    assert "io_read_bytes" not in report["counters"] and "as its user" in report["unavailable"]["io"]
    assert (
        0 < report["counters"]["cpu_ns"] < cpu_ns_of(worker.pid) and report["gauges"]["rss_bytes"] > 8 * MIB
    )
    assert "lower bound" in advice and "CAP_BPF" in advice and "io: Permission denied" in advice


@needs_root
@pytest.mark.parametrize("source", SOURCES)
def test_a_reused_pid_is_a_new_process_also_inside_a_pid_namespace(tmp_path, spawn, source):
    if not source:
        require_tracer()
    host = spawn(
        *PID_NAMESPACE,
        PYTHON,
        Path(__file__).with_name("same_pid.py"),
        *load("burn 100 write 10 say ready hear"),
        **PIPES,
    )
    assert heard(host) == "waiting"
    enter = ["nsenter", "--pid", "--mount", "--target", children_of(host.pid)[0]]
    (tmp_path / "pid").write_text("500\n")
    agent = Agent(
        spawn, tmp_path, "watch", *FAST, *source, "--pidfile", tmp_path / "pid", "--worker=w", wrapper=enter
    )
    attempts = []
    for _ in range(3):
        tell(host)
        assert heard(host) == "ready"
        attempts.append(
            agent.wait(lambda report: report["attempt"] not in attempts, worker="w", state="running")[
                "attempt"
            ]
        )
        counters = agent.fresh(attempt=attempts[-1])["counters"]
        # The first may have begun before the agent did.
        assert len(attempts) == 1 or (
            100 * MS <= counters["cpu_ns"] < 190 * MS and counters["io_write_bytes"] == 16
        )


def test_a_pid_that_does_not_exist_is_an_error():
    assert "no such process" in proctally("watch", "--no-bpf", "--pid", 2**31 - 1, status=1).stderr
    assert "nothing to watch" in proctally("watch", status=2).stderr


def test_with_few_descriptors_every_process_is_still_counted(tmp_path, spawn):
    worker = spawn(*load("crowd 300 1 50 say ready hear"), **PIPES)
    heard(worker)
    agent = Agent(
        spawn, tmp_path, "watch", *FAST, "--no-bpf", "--pid", worker.pid, wrapper=["prlimit", "--nofile=160"]
    )
    assert agent.fresh(10)["gauges"]["processes"] == 301
    assert agent.stop()[0]["counters"]["cpu_ns"] > 0 and not agent.log.read_text()


def test_a_spawned_child_does_not_bring_back_an_old_high_water_mark(tmp_path, spawn):
    script = 'import os; len(b"x" * (1 << 27)); print("ready", flush=True); input(); os.system("true")'
    worker = spawn(PYTHON, "-c", script, **PIPES)
    agent = attach(spawn, tmp_path, worker)
    tell(worker)
    assert agent.finish()[0]["peaks"]["rss_peak_bytes"] < 64 * MIB


def test_a_reused_process_under_a_new_rank_is_a_new_attempt(tmp_path, spawn):
    worker = spawn(*load("hear"), **PIPES)
    for rank in ("task1", "task2"):
        agent = Agent(
            spawn, tmp_path, "watch", "--no-bpf", env={**os.environ, "JVM_PID": str(worker.pid), "RANK": rank}
        )
        assert agent.wait()["worker"] == rank
        agent.stop()
