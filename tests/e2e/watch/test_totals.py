"""`watch` counts attached trees from each of its sources."""

import signal
import subprocess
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
    inside,
    load,
    open_folder,
    state_of,
    tell,
    usage_ns,
)


@pytest.mark.parametrize("steps", ["waited 200 2", "orphans 200 2", "ignored 200 2", "burn 400"])
def test_the_tracer_is_within_one_percent_of_a_cgroups_count(spawn, attach, cgroup, steps):
    worker = spawn(
        *inside(cgroup), *load(f"burn 100 write 5 say ready hear {steps} child write 12345 end"), **PIPES
    )
    agent = attach(worker, "--interval=1h")
    before_ns = usage_ns(cgroup)
    tell(worker)
    worker.wait()
    (report,) = agent.finish()
    assert report["counters"]["cpu_ns"] == pytest.approx(usage_ns(cgroup) - before_ns, rel=0.01)
    assert report["counters"]["io_write_bytes"] == 12345
    assert report["state"] == "exited" and "approximate" not in report


def test_samples_alone_are_marked_approximate_and_count_waited_children(spawn, attach):
    worker = spawn(
        *load("burn 200 write 999 touch 64 release say ready hear waited 100 3 write 5 say done hear"),
        **PIPES,
    )
    agent = attach(worker, "--no-bpf", *FAST)
    tell(worker)
    heard(worker)
    agent.fresh()
    (report,) = agent.stop()
    assert 280 * MS <= report["counters"]["cpu_ns"] < 450 * MS
    assert report["counters"]["io_write_bytes"] == 5 + len("done\n")
    assert report["peaks"]["rss_peak_bytes"] < 16 * MIB, "the high-water mark from before is left out"
    assert report["state"] == "detached" and "CAP_BPF" in report["approximate"]["cpu_ns"]


def test_a_process_once_seen_stays_when_it_is_orphaned(spawn, attach, source):
    worker = spawn(*load("orphan say ready hear burn 200 write 1000 say done hear end sleep 999999"), **PIPES)
    agent = attach(worker, *source, *FAST)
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


def test_the_tracer_finds_an_orphan_whose_parent_no_sample_saw(spawn, attach):
    worker = spawn(
        "sh",
        "-c",
        'echo ready; read line; exec 3<&0; ("$@" <&3 &); exec sleep 999',
        "-",
        *load("touch 32 hear"),
        **PIPES,
    )
    agent = attach(worker, "--interval=200ms", "--report-interval=200ms")
    agent.fresh(10)
    tell(worker)
    assert agent.wait(lambda report: report["gauges"]["rss_bytes"] > 32 * MIB)["gauges"]["processes"] == 2
    tell(worker)


def test_the_tracer_sees_the_last_spike_and_threads_that_were_there_before(spawn, attach):
    script = """
import os, sys, threading
def work():
    print("ready", flush=True); sys.stdin.readline()
    os.write(os.open("/dev/null", os.O_WRONLY), b"x" * (100 << 20))
threading.Thread(target=work).start()
"""
    # A process that pytest starts itself has pytest's high-water mark, which can be above the spike.
    worker = spawn("sh", "-c", '"$@"; exit', "sh", PYTHON, "-c", script, **PIPES)
    agent = attach(worker, "--interval=1h")
    tell(worker)
    worker.wait()
    (report,) = agent.finish()
    assert report["counters"]["io_write_bytes"] == 100 * MIB < report["peaks"]["rss_peak_bytes"]


def test_the_agents_own_peak_leaves_out_the_program_that_started_it(spawn, attach):
    held = b"x" * (100 * MIB)
    worker = spawn(*load("say ready hear"), **PIPES)
    agent = attach(worker, "--no-bpf")
    tell(worker)
    worker.wait()
    (report,) = agent.finish()
    assert MIB < report["peaks"]["agent_rss_peak_bytes"] < len(held) / 2


def test_a_worker_that_starts_later_counts_from_its_own_start(tmp_path, spawn, watch, source):
    agent = watch(*source, "--pidfile", tmp_path / "pid")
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


@pytest.mark.parametrize("late", [False, True], ids=["at-once", "late"])
def test_a_worker_below_another_is_not_charged_to_it_when_it_is_reaped(spawn, watch, source, late):
    outer = spawn(*load("child burn 300 say ready hear end say done hear"), **PIPES)
    heard(outer)
    rules = [{"name": "inner", "pid": children_of(outer.pid)[0]}, {"name": "outer", "pid": outer.pid}]
    agent = watch(*source, config={"workers": rules})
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


def test_the_tracer_leaves_out_a_run_that_no_sample_sees(spawn, attach):
    inner = [AGENT, "run", "--quiet", *load("burn 200 write 1000000")]
    worker = spawn("sh", "-c", 'echo ready; read line; "$@"; "$@"; true', "-", *inner, **PIPES)
    agent = attach(worker, "--interval=1h")
    tell(worker)
    counters = agent.finish()[0]["counters"]
    assert counters["cpu_ns"] < 50 * MS and counters["io_write_bytes"] == 0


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
def test_a_reused_pid_is_a_new_process_also_inside_a_pid_namespace(tmp_path, spawn, watch, source):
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
    agent = watch(*source, "--pidfile", tmp_path / "pid", "--worker=w", wrapper=enter)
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


def test_with_few_descriptors_every_process_is_still_counted(spawn, watch):
    worker = spawn(*load("crowd 300 1 50 say ready hear"), **PIPES)
    heard(worker)
    agent = watch("--no-bpf", "--pid", worker.pid, wrapper=["prlimit", "--nofile=160"])
    assert agent.fresh(10)["gauges"]["processes"] == 301
    assert agent.stop()[0]["counters"]["cpu_ns"] > 0 and not agent.log.read_text()


def test_a_spawned_child_does_not_bring_back_an_old_high_water_mark(spawn, attach):
    script = 'import os; len(b"x" * (1 << 27)); print("ready", flush=True); input(); os.system("true")'
    worker = spawn(PYTHON, "-c", script, **PIPES)
    agent = attach(worker)
    tell(worker)
    assert agent.finish()[0]["peaks"]["rss_peak_bytes"] < 64 * MIB


def test_a_child_is_not_doubled_by_a_root_that_reaps_it_and_stays_a_zombie(spawn, attach, source):
    worker = spawn(*load("say ready hear child write 1000 say done hear end"), **PIPES)
    agent = attach(worker, *source, *FAST)
    tell(worker)
    heard(worker)
    agent.wait(lambda report: report["counters"]["io_write_bytes"] == 1005)
    agent.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(agent.process.pid) == "T")
    tell(worker)
    wait_for(lambda: state_of(worker.pid) == "Z")
    agent.process.send_signal(signal.SIGCONT)
    assert agent.finish()[0]["counters"]["io_write_bytes"] == 1005


def test_pss_does_not_count_twice_the_share_of_a_process_that_ends_as_it_is_read(spawn, watch):
    worker = spawn(*load("touch 128 orphan say ready hear end sleep 999999"), **PIPES)
    heard(worker)
    (child,) = children_of(worker.pid)
    slow = [
        "strace",
        "-fqq",
        "-o/dev/null",
        f"-P/proc/{child}/smaps_rollup",
        "-einject=openat:delay_enter=500ms",
    ]
    agent = watch("--no-bpf", "--pss", "--pid", worker.pid, wrapper=slow)
    agent.fresh()
    worker.kill()
    report = agent.wait(lambda report: report["gauges"].get("pss_bytes", 0) > 120 * MIB)
    tell(worker)
    assert report["peaks"]["pss_peak_bytes"] < 135 * MIB
    agent.finish()
