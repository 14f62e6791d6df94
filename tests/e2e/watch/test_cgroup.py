"""`watch --cgroup` counts what the group holds, as it empties, fills and is made again."""

import json
import signal
import subprocess
import time

import pytest

from support import proctally, wait_for
from workers import PIPES, heard, inside, load, state_of, tell, usage_ns


def test_a_cgroup_gives_exact_cpu_without_the_tracer_and_restarts_as_new_attempts(spawn, watch, cgroup):
    subprocess.run([*inside(cgroup), *load("burn 100")], check=True)
    resident = spawn(*inside(cgroup), *load("say ready hear"), **PIPES)
    heard(resident)
    agent = watch("--no-bpf", "--cgroup", cgroup, "--job=etl", "--worker=w")
    agent.wait()
    before_ns = usage_ns(cgroup)
    subprocess.run([*inside(cgroup), *load("ignored 100 2")], check=True)
    tell(resident)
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


def test_a_cgroup_of_tasks_shorter_than_an_interval_loses_nothing(spawn, watch, cgroup):
    resident = spawn(*inside(cgroup), *load("say ready hear"), **PIPES)
    heard(resident)
    agent = watch("--no-bpf", "--cgroup", cgroup, "--worker=w")
    agent.wait()
    before_ns = usage_ns(cgroup)
    resident.kill()
    for _ in range(20):
        subprocess.run([*inside(cgroup), *load("burn 3")], check=True)
        time.sleep(0.03)
    wait_for(lambda: job_cpu_ns(agent, "w") == pytest.approx(usage_ns(cgroup) - before_ns, rel=0.01))


def test_a_cgroup_made_again_between_samples_is_a_new_attempt(spawn, watch, cgroup):
    first = spawn(*inside(cgroup), *load("burn 200 say ready hear"), **PIPES)
    heard(first)
    agent = watch("--no-bpf", "--cgroup", cgroup, "--worker=w")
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


def test_a_process_that_moves_into_a_cgroup_leaves_its_past_behind(spawn, watch, cgroup, source):
    worker = spawn(*load("say ready hear burn 200 write 900 say a hear burn 50 write 70 say b hear"), **PIPES)
    rules = [{"name": "tree", "pid": worker.pid}, {"name": "group", "cgroup": str(cgroup)}]
    heard(worker)
    agent = watch(*source, config={"workers": rules})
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


@pytest.mark.parametrize(
    "second, status",
    [({"cgroup": "a/b"}, 2), ({"cgroup": "a/b", "job": "other"}, 0), ({"cgroup": "a-b"}, 0)],
    ids=["nested", "another-job", "beside"],
)
def test_nested_cgroups_in_one_job_are_refused(tmp_path, cgroup, second, status):
    rules = [{**rule, "cgroup": str(cgroup / rule["cgroup"])} for rule in (second, {"cgroup": "a"})]
    (tmp_path / "agent.yaml").write_text(json.dumps({"job": "etl", "workers": rules}))
    message = proctally("check", "--no-bpf", "--config", tmp_path / "agent.yaml", status=status).stderr
    assert (f"{cgroup}/a/b is inside {cgroup}/a," in message) == (status == 2)
