"""Which worker a process's counts go to, and from when."""

import signal
import subprocess

import pytest

from library_support import (
    PUBLISH, SELDOM, finish, follow, needs_namespaces, own_shm, python, run, run_unsampled, started,
)
from support import AGENT, WORKLOADS, needs_root, read_reports
from workers import FAST, PIPES, heard, tell, wait_until_asleep


def test_both_of_two_nested_runs_count_everything(tmp_path):
    inner = tmp_path / "inner.json"
    command = (AGENT, "run", "--dump", inner, *SELDOM, "--", PUBLISH, "add", 20, 1, 50_000, "_exit")
    outer, _ = run(tmp_path, *command, options=FAST)
    assert outer["counters"]["app:adds"] == read_reports(inner)[0]["counters"]["app:adds"] == 1_000_000


def test_a_neighbours_counts_stay_out(launch):
    script = 'echo ready; read _; "$0" add 1 1 "$1" exit; echo done; cat'
    agents = {adds: launch("--", "sh", "-c", script, PUBLISH, adds, **PIPES) for adds in (5, 7)}
    assert [heard(agent.process) for agent in agents.values()] == ["ready", "ready"]
    for agent in agents.values():
        tell(agent.process)
        assert heard(agent.process) == "done"
    for adds, agent in agents.items():
        agent.process.stdin.close()
        assert agent.finish()[0]["counters"]["app:adds"] == adds


@pytest.mark.parametrize(
    "wrapper",
    [
        ("env", "-i"),
        ("setsid", "--fork", "env", "-i"),
        pytest.param(("unshare", "-mpf", "--mount-proc"), marks=needs_namespaces),
    ],
    ids=["no-environment", "orphan", "pid-namespace"],
)
def test_children_that_no_sample_sees_are_counted(launch, wrapper):
    report = run_unsampled(launch, *wrapper, PUBLISH, "add", 3, 1, 5, "exit")
    assert report["counters"]["app:adds"] == 15


def test_a_child_whose_parent_ends_as_it_makes_its_shared_file_is_counted(launch):
    report = run_unsampled(launch, "env", "-i", WORKLOADS / "orphan")
    assert report["counters"]["app:adds"] == 15


@needs_root
def test_a_child_of_another_user_is_counted(launch):
    report = run_unsampled(launch, *python('os.setuid(65534); p.Counter("adds").add(4)'))
    assert report["counters"]["app:adds"] == 4


def test_run_with_its_standard_streams_closed_still_counts(tmp_path):
    command = [AGENT, "run", "--dump", tmp_path / "dump.json", "--", PUBLISH, "add", "2", "1", "5", "exit"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=True)
    assert read_reports(tmp_path / "dump.json")[0]["counters"]["app:adds"] == 10


STEPPING = f"""
    count = p.Counter("adds")
    count.add(1000)
    print("ready", flush=True)
    for _ in sys.stdin:
        count.add(1)
        assert os.system("{PUBLISH} add 2 1 10 kill") == 0
    count.add(300)
"""


@pytest.mark.parametrize("contained", [False, pytest.param(True, marks=needs_namespaces)])
def test_watch_counts_from_the_attach_to_the_end(spawn, watch, contained):
    container = own_shm(unshare="-mpf --mount-proc --kill-child") if contained else []
    worker = started(spawn, *container, *python(STEPPING))
    watcher = follow(watch, worker)
    watcher.wait(lambda report: report["counters"].get("app:adds") == 0)
    tell(worker)
    tell(worker)
    finish(worker)
    assert watcher.finish()[0]["counters"]["app:adds"] == 2 * 21 + 300


def test_a_child_that_had_counted_nothing_at_the_attach_loses_nothing(spawn, watch):
    command = python("""
        count = p.Counter("adds")
        if os.fork() == 0:
            print("ready", flush=True)
            sys.stdin.read()
            count.add(5)
        else:
            os.wait()""")
    worker = started(spawn, *command)
    watcher = follow(watch, worker)
    finish(worker)
    assert watcher.finish()[0]["counters"]["app:adds"] == 5


def test_orphans_keep_their_last_counts_once_the_root_has_gone(spawn, watch):
    command = python("""
        count = p.Counter("adds")
        for _ in range(2):
            if os.fork() == 0:
                p.Gauge("waiting").set(1)
                sys.stdin.read()
                sys.exit(count.add(5))
        print("ready", flush=True)
        os.wait()""")
    worker = started(spawn, *command)
    watcher = follow(watch, worker)
    watcher.wait(lambda report: report["gauges"].get("app:waiting") == 2)
    wait_until_asleep(worker.pid)
    watcher.fresh()
    worker.kill()
    watcher.wait(lambda report: report["gauges"]["processes"] == 2)
    watcher.fresh()
    watcher.process.send_signal(signal.SIGSTOP)
    worker.communicate()
    watcher.process.send_signal(signal.SIGCONT)
    assert watcher.finish()[0]["counters"]["app:adds"] == 10


@needs_namespaces
def test_watch_follows_a_process_into_a_container(spawn, watch):
    script = 'p.Counter("adds").add(3); sys.stdin.read(); p.Counter("adds").add(4)'
    worker = started(spawn, "sh", "-c", 'echo ready; read _; exec "$@"', "sh", *own_shm(*python(script)))
    watcher = follow(watch, worker)
    tell(worker)
    watcher.wait(lambda report: report["counters"].get("app:adds") == 3)
    finish(worker)
    assert watcher.finish()[0]["counters"]["app:adds"] == 7


def test_a_restarted_agent_goes_on_without_loss_or_repeat(spawn, watch):
    worker = started(spawn, *python(STEPPING))
    first = follow(watch, worker)
    tell(worker)
    before = first.wait(lambda report: report["counters"].get("app:adds") == 21)
    first.stop()
    second = follow(watch, worker)
    finish(worker)
    (after,) = second.finish()
    assert (after["attempt"], after["counters"]["app:adds"]) == (before["attempt"], 321)
