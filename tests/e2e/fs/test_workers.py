"""Whose I/O --trace-fs counts, and from when."""

import json
import os
import resource
import signal
import time

import pytest

from fs_support import BLOCKS, BOTH_WAYS, SIZE, ZERO_TO_NULL, reasons_of, traffic_of
from library_support import finish, follow, run, started
from support import wait_for
from workers import PIPES, heard, require_tracer, tell, wait_until_asleep

# Copies once for each line that it is sent.
COPIER = ("sh", "-c", 'echo ready; while read -r _; do "$@"; done', "sh", *ZERO_TO_NULL)


@pytest.fixture(scope="module", autouse=True)
def tracer():
    require_tracer()


def device_bytes(report):
    return traffic_of(report).get("device", (0,))[0]


def test_a_command_counts_from_its_first_call_to_its_last(tmp_path):
    report, _ = run(tmp_path, *ZERO_TO_NULL, options=["--trace-fs"])
    assert traffic_of(report) == {"device": BOTH_WAYS}


def test_agents_see_neither_neighbours_nor_each_other(spawn, launch):
    neighbour = started(spawn, *COPIER)
    agents = {rounds: launch("--trace-fs", "--", *COPIER, **PIPES) for rounds in (3, 5)}
    assert [heard(agent.process) for agent in agents.values()] == ["ready", "ready"]
    neighbour.stdin.write(b"\n" * 50)
    for rounds, agent in agents.items():
        agent.process.stdin.write(b"\n" * rounds)
        agent.process.stdin.close()
    for rounds, agent in agents.items():
        assert traffic_of(agent.finish()[0])["device"] == tuple(rounds * count for count in BOTH_WAYS)
    finish(neighbour)


def test_two_agents_on_one_process_each_count_from_their_attach(spawn, watch):
    worker = started(spawn, *COPIER)
    first = follow(watch, worker, "--trace-fs", "--worker", "first")
    tell(worker)
    first.wait(lambda report: device_bytes(report) == SIZE)
    second = follow(watch, worker, "--trace-fs", "--worker", "second")
    tell(worker)
    finish(worker)
    assert [device_bytes(agent.finish()[0]) for agent in (first, second)] == [2 * SIZE, SIZE]


def test_watch_keeps_workers_apart_through_a_reload_and_a_restart(spawn, watch, tmp_path):
    workers = {name: started(spawn, *COPIER) for name in "ab"}

    def config(names):
        return {"trace_fs": True, "workers": [{"name": name, "pid": workers[name].pid} for name in names]}

    def reach(**rounds):
        wanted = {name: count * SIZE for name, count in rounds.items()}
        wait_for(lambda: {each["worker"]: device_bytes(each) for each in watcher.reports()} == wanted)

    watcher = watch(config=config("a"))
    reach(a=0)
    tell(workers["a"])
    reach(a=1)

    (tmp_path / "agent.yaml").write_text(json.dumps(config("ab")))
    watcher.process.send_signal(signal.SIGHUP)
    reach(a=1, b=0)
    for name in "abb":
        tell(workers[name])
    reach(a=2, b=2)

    watcher.stop()
    watcher = watch(config=config("ab"))
    reach(a=2, b=2)
    tell(workers["a"])
    reach(a=3, b=2)


def test_what_a_worker_did_before_watch_found_it_is_unattributed(spawn, watch, tmp_path):
    pidfile = tmp_path / "pid"
    entries = [{"name": "idle", "pid": spawn("sleep", "600").pid}, {"name": "late", "pidfile": str(pidfile)}]
    watcher = watch("--trace-fs", config={"workers": entries})
    watcher.wait()
    worker = started(spawn, "sh", "-c", '"$@"; echo ready; read _', "sh", *ZERO_TO_NULL)
    wait_until_asleep(worker.pid)
    (tmp_path / "new").write_text(str(worker.pid))
    (tmp_path / "new").rename(pidfile)
    report = watcher.wait(worker="late")
    assert traffic_of(report)["unattributed"][1::2] == (SIZE + len("ready\n"), BLOCKS + 1)


def test_the_schemes_of_a_worker_that_is_busy_at_the_attach_add_up_to_its_total(spawn, watch):
    # About a write a millisecond, which keeps them clear of the instant at which the tracer marks it.
    step = "echo; i=0; while [ $((i += 1)) -lt 500 ]; do :; done"
    worker = started(spawn, "sh", "-c", f"trap exit TERM; echo ready; while :; do {step}; done >/dev/null")
    wait_for(lambda: os.readlink(f"/proc/{worker.pid}/fd/1") == "/dev/null")
    watcher = follow(watch, worker, "--trace-fs")
    watcher.wait(lambda report: "device" in traffic_of(report))
    worker.terminate()
    (report,) = watcher.finish()
    written = sum(counts[1] for counts in traffic_of(report).values())
    # The one byte that is being written as the worker is marked can count twice.
    assert written - report["counters"]["io_write_bytes"] in (0, 1)


def test_figures_are_marked_once_the_agent_has_failed_to_update_the_tracer(spawn, watch):
    worker = started(spawn, "sh", "-c", "echo ready; while sleep 0.01; do echo; done >/dev/null")
    watcher = follow(watch, worker, "--trace-fs")
    assert not reasons_of(watcher.wait(lambda report: "device" in traffic_of(report)))

    def is_marked_after_a_moment_without_files():
        limits = resource.prlimit(watcher.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(watcher.process.pid, resource.RLIMIT_NOFILE, (0, limits[1]))
        time.sleep(0.2)
        resource.prlimit(watcher.process.pid, resource.RLIMIT_NOFILE, limits)
        return reasons_of(watcher.fresh())

    (reason,) = wait_for(is_marked_after_a_moment_without_files)
    assert "could not update the kernel tracer" in reason
    assert [watcher.wait()["approximate"][key] for key in ("cpu_ns", "io_write_bytes")] == [reason, reason]
