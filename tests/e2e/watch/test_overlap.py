"""Two agents on one host never count one process twice into the same totals."""

import json
import signal

import pytest

from agents import PATIENTLY, dump
from receivers import HeldPort
from sink_server import SinkServer
from support import wait_for
from workers import PIPES, children_of, heard, load, tagged, tell, wait_until_asleep

WRITING = "hear write 1000 say a hear write 20 say b hear"


def step(worker):
    tell(worker)
    heard(worker)


def written(job):
    return dump("--job", job)["totals"]["counters"]["io_write_bytes"]


@pytest.mark.parametrize("shared", ["state directory", "sink"])
def test_a_second_agent_with_the_same_config_is_refused(tmp_path, spawn, watch, tag, shared):
    worker = tagged(spawn, tag, WRITING)
    with SinkServer(tmp_path) as sink:
        config = {"job": tag, "sink": sink.url, "workers": [{"match": tag}]}
        first = watch("--no-bpf", *PATIENTLY, config=config)
        first.wait()
        other = ["--state-dir", tmp_path / "other"] if shared == "sink" else ["--sink="]
        second = watch("--no-bpf", *other, config=config)
        assert second.process.wait(60) == 1
        assert f"another agent (PID {first.process.pid})" in second.log.read_text()
        step(worker)
        first.fresh()
        first.stop()
        assert sink.totals(tag)["counters"]["io_write_bytes"] == written(tag) == 1002


def test_a_successor_waits_for_the_agent_that_is_stopping(spawn, watch, tag):
    tagged(spawn, tag)
    first = watch("--no-bpf", "--match", tag, "--job", tag)
    attempt = first.wait()["attempt"]
    second = watch("--no-bpf", "--match", tag, "--job", tag)
    first.stop()
    assert second.wait()["attempt"] == attempt


@pytest.mark.parametrize("name", ["TERM", "INT"])
def test_a_signal_ends_the_wait_for_another_agent(tmp_path, spawn, watch, tag, name):
    """strace sends the signal during the first of the sleeps between tries at the lock."""
    tagged(spawn, tag)
    options = ("--no-bpf", "--match", tag, "--job", tag)
    watch(*options).wait()
    trace = tmp_path / "trace"
    inject = f"--inject=clock_nanosleep:signal={name}:when=1"
    second = watch(*options, wrapper=["strace", "-o", trace, "--trace=clock_nanosleep", inject])
    assert second.process.wait(60) == 1 and "another agent" in second.log.read_text()
    assert trace.read_text().count("clock_nanosleep(") == 1


@pytest.mark.parametrize("difference", ["--job=other", "--run-id=other", "--state-dir=other"])
def test_agents_whose_totals_never_meet_both_count(tmp_path, spawn, watch, tag, difference):
    worker = tagged(spawn, tag, WRITING)
    agents = [
        watch("--no-bpf", "--match", tag, "--job", tag, *more, cwd=tmp_path) for more in ([], [difference])
    ]
    for agent in agents:
        agent.wait()
    step(worker)
    assert [agent.fresh()["counters"]["io_write_bytes"] for agent in agents] == [1002, 1002]


def test_another_rule_leaves_the_process_alone_and_takes_over_without_its_past(spawn, watch, tag):
    bystander = tagged(spawn, f"{tag}-bystander")
    second = watch("--no-bpf", "--match", f"{tag}-(bystander|worker)", "--job", tag)
    second.wait()
    second.process.send_signal(signal.SIGSTOP)
    worker = tagged(spawn, f"{tag}-worker", WRITING)
    first = watch("--no-bpf", "--pid", worker.pid, "--job", tag)
    first.wait()
    second.process.send_signal(signal.SIGCONT)
    wait_for(lambda: f"already counts process {worker.pid}" in second.log.read_text())
    step(worker)
    first.fresh()
    assert len(second.live_workers()) == 1

    first.stop()
    step(worker)
    wait_for(lambda: len(second.reports()) == 2, "the second agent to take over")
    second.stop()
    assert bystander.poll() is None and 1002 <= written(tag) <= 1002 + 22


@pytest.mark.parametrize("order", ["parent first", "child first"])
def test_a_worker_inside_another_agents_worker_is_counted_once(spawn, watch, source, tag, order):
    parent = spawn(*load(f"child say ready {WRITING} end"), **PIPES)
    heard(parent)
    wait_until_asleep(parent.pid)
    pids = [parent.pid, *children_of(parent.pid)][:: 1 if order == "parent first" else -1]
    agents = [watch(*source, "--pid", pids[0], "--job", tag)]
    agents[0].wait()
    second = watch(*source, "--pid", pids[1], "--job", tag)
    if order == "parent first":
        assert second.process.wait(60) == 1 and "already counts" in second.log.read_text()
    else:
        second.wait()
        agents.append(second)
    step(parent)
    for agent in agents:
        agent.fresh()
        agent.stop()
    assert written(tag) == 1002


def test_a_reload_into_another_agents_rules_is_refused(tmp_path, spawn, watch, tag):
    tagged(spawn, f"{tag}-a"), tagged(spawn, f"{tag}-b")
    watch("--no-bpf", "--match", f"{tag}-a", "--job", tag).wait()
    agent = watch("--no-bpf", config={"job": tag, "workers": [{"name": "b", "match": f"{tag}-b"}]})
    agent.wait()
    (tmp_path / "agent.yaml").write_text(json.dumps({"job": tag, "workers": [{"match": f"{tag}-a"}]}))
    agent.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "the old config stays in force" in agent.log.read_text())
    assert agent.live_workers() == ["b"]


def test_an_agents_failed_pushes_count_once_in_each_run(spawn, watch, tag):
    for job in "aaab":
        tagged(spawn, f"{tag}-{job}")
    with HeldPort() as closed:
        agent = watch("--no-bpf", "--match", tag + "-(.)", "--job=${1}", "--sink", f"http://{closed.address}")

        def failures(job):
            return sum(report["counters"]["agent_push_failures"] for report in agent.reports(job=job))

        wait_for(lambda: len(agent.reports()) == 4)
        before = wait_for(lambda: failures("a") and failures("b") and agent.reports())
        wait_for(lambda: failures("b") >= 4)
        after = agent.stop()

    def growth(job):
        return sum(
            sign * report["counters"]["agent_push_failures"]
            for sign, reports in ((1, after), (-1, before))
            for report in reports
            if report["job"] == job
        )

    assert growth("a") == growth("b") > 0
