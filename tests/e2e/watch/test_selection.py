"""Workers that are hard to find or to see, and rules that find nothing."""

import json
import os
import signal

import pytest

from stepped_clock import DAY, SteppedClock
from support import AGENT, MIB, needs_root, proctally, read_reports, wait_for
from workers import (
    AS_NOBODY,
    FAST,
    LOAD,
    PID_NAMESPACE,
    PIPES,
    Agent,
    heard,
    open_folder,
    state_of,
    tagged,
    tell,
)


@pytest.mark.parametrize("user", [[], pytest.param(AS_NOBODY, marks=needs_root)], ids=["self", "nobody"])
def test_a_process_whose_first_thread_has_ended_is_matched_and_measured(spawn, tag, user):
    with open_folder() as folder:
        steps = f"leave touch 64 say {tag} hear write 1000 say a hear".split()
        worker = spawn(*user, folder / LOAD.name, *steps, env={"RANK": "7"}, **PIPES)
        heard(worker)
        wait_for(lambda: state_of(worker.pid) == "Z")
        agent = Agent(
            spawn,
            folder,
            "watch",
            *FAST,
            "--no-bpf",
            "--pss",
            "--match",
            tag,
            "--state-dir",
            folder / "state",
            wrapper=user,
            program=folder / AGENT.name,
        )
        report = agent.wait(lambda report: "pss_bytes" in report["gauges"])
        assert report["worker"] == "7"
        assert 64 * MIB <= report["gauges"]["pss_bytes"] <= report["gauges"]["rss_bytes"] < 72 * MIB
        tell(worker)
        heard(worker)
        assert 1000 <= agent.fresh()["counters"]["io_write_bytes"] <= 1002 + len(tag) + 1
        agent.stop()


@needs_root
@pytest.mark.parametrize("verb", ["run", "watch"])
def test_a_child_with_a_chosen_lower_pid_is_found(tmp_path, spawn, verb):
    worker = f"{LOAD} hear chosen 5 touch 64 sleep 600000 end hear"
    agent = f"{AGENT} {verb} {' '.join(FAST)} --no-bpf --dump {tmp_path}/dump"
    script = f"{agent} -- {worker}" if verb == "run" else f"{worker} <&3 & {agent} --pid $!"
    shell = spawn(
        *PID_NAMESPACE, "sh", "-c", f"exec 3<&0; for i in $(seq 99); do /bin/true; done; {script}", **PIPES
    )

    def latest():
        return next(iter(read_reports(tmp_path / "dump")), {"seq": 0})

    wait_for(lambda: latest()["seq"] > 3)
    tell(shell)
    wait_for(lambda: latest()["gauges"]["rss_bytes"] > 64 * MIB, "the child's memory")
    assert latest()["gauges"]["processes"] == 2


@needs_root
@pytest.mark.parametrize("hidepid", [1, 2])
@pytest.mark.parametrize("verb", ["run", "watch"])
@pytest.mark.parametrize("hides", [True, False])
def test_memory_is_marked_when_proc_hides_a_child(spawn, verb, hidepid, hides):
    with open_folder() as folder:
        worker = f"./load {'hide' * hides} touch 32 say ready hear"
        agent = f"./proctally {verb} {' '.join(FAST)} --no-bpf --state-dir state --dump dump"
        if verb == "run":
            script = f"{agent} --interval 200ms -- sh -c 'read go; {worker}; :'"
        else:
            ready = "until [ -e ready ]; do sleep 0.02; done"
            script = f"exec 3<&0; sh -c '{worker}; :' <&3 & {ready}; {agent} --pid $!"
        mount = f'mount -t proc -o hidepid={hidepid} proc /proc && exec "$@"'
        shell = spawn(
            *PID_NAMESPACE, "sh", "-c", mount, "-", *AS_NOBODY, "sh", "-c", script, cwd=folder, **PIPES
        )
        if verb == "run":
            wait_for(lambda: read_reports(folder / "dump"))
            tell(shell)
        heard(shell)
        (folder / "ready").touch()
        seq = wait_for(lambda: read_reports(folder / "dump"))[0]["seq"]
        (report,) = wait_for(lambda: [r for r in read_reports(folder / "dump") if r["seq"] > seq + 3])
        shell.stdin.close()
        shell.wait(60)
    # A child that was met before it hid can still be read, through the files that the agent keeps open.
    whole = report["gauges"]["rss_bytes"] > 32 * MIB
    marked = "hidepid" in report.get("approximate", {}).get("rss_peak_bytes", "")
    assert (whole or marked) if hides else (whole and not marked)
    assert marked or not hides or verb == "run"


def test_a_second_pid_in_a_pidfile_is_named(tmp_path, spawn, watch):
    first, second = tagged(spawn, "x"), tagged(spawn, "x")
    (tmp_path / "pid").write_text(f"{first.pid}\r\n{second.pid}\r\n")
    agent = watch("--no-bpf", "--pidfile", tmp_path / "pid")
    assert agent.fresh(10)["gauges"]["processes"] == 1
    (warning,) = agent.log.read_text().splitlines()
    assert f"only its first PID, {first.pid}, is watched, and not {second.pid}" in warning


def test_a_pidfile_does_not_go_stale_when_the_clock_steps(tmp_path, spawn, watch):
    clock = SteppedClock(tmp_path / "clock")
    (tmp_path / "pid").write_text(str(tagged(spawn, "x").pid))
    agent = watch("--no-bpf", "--pidfile", tmp_path / "pid", wrapper=clock.wrapper)
    agent.wait()
    clock.set(40 * DAY)
    assert agent.fresh(10)["elapsed_ms"] < DAY * 1000 and not agent.log.read_text()


def test_a_rule_that_finds_nothing_is_warned_of_once_and_shown_until_it_does(tmp_path, spawn, watch, tag):
    present = [tagged(spawn, f"{tag}-present") for _ in range(2)]
    rules = [{"match": f"{tag}-present"}, {"match": f"{tag}-absent"}]
    agent = watch("--no-bpf", config={"job": tag, "workers": rules})
    key = f'agent_unmatched_rules{{rule="match {tag}-absent"}}'

    def total():
        return sum(report["gauges"].get(key, 0) for report in agent.reports())

    assert wait_for(total) == 1
    agent.fresh(20)
    (warning,) = agent.log.read_text().splitlines()
    assert f'no worker has appeared for "match {tag}-absent"' in warning

    checked = proctally("check", "--no-bpf", "--config", tmp_path / "agent.yaml").stdout
    assert f"{tag}-absent\n    finds no process\n" in checked
    found = checked.split(f"{tag}-present\n")[1].split("\n")[0].split()
    assert sorted(found) == sorted(["PIDs", *(str(worker.pid) for worker in present)])

    tagged(spawn, f"{tag}-absent")
    wait_for(lambda: len(agent.reports()) == 3 and total() == 0)


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_a_running_worker_gets_the_labels_and_the_request_of_a_changed_config(
    tmp_path, spawn, watch, tag, how
):
    def config(request, **labels):
        return {
            "job": tag,
            "workers": [{"match": tag + r"-(?<shard>\d)", "labels": labels, "request": request}],
        }

    tagged(spawn, f"{tag}-4", env={**os.environ, "TEAM": "search"})
    agent = watch("--no-bpf", config=config("cpu=1,memory=1GiB", tier="test", old="x"))
    first = agent.wait()
    changed = config("cpu=2", tier="prod", shard="${shard}", team="${env:TEAM}")
    if how == "reload":
        (tmp_path / "agent.yaml").write_text(json.dumps(changed))
        agent.process.send_signal(signal.SIGHUP)
    else:
        agent.stop()
        agent = watch("--no-bpf", config=changed)
    report = agent.wait(lambda report: report["labels"] != first["labels"])
    assert report["labels"] == {"tier": "prod", "shard": "4", "team": "search"}
    assert (report["attempt"], report["request"]) == (first["attempt"], {"host:cpu": 2000})
