"""wall_ns: which state each kind of wait has, and that the states always add up."""

import fcntl
import os
import shutil
import signal
import socket
import time

import pytest

from phase_peer import FILES, Peer, merged, wall_seconds
from support import PYTHON, needs_root, proctally, read_reports, wait_for
from workers import (AS_NOBODY, FAST, LOAD, PIPES, STOPPED, Agent, children_of, heard, inside, load,
                     open_folder, run, tagged, tell)

OFTEN = ["--interval", "200ms", "--report-interval", "200ms"]


def settles_in(agent, state, **fields):
    """Waits for a second of reports of which nine tenths went to that state."""
    def next_second():
        before = agent.wait(**fields)
        after = agent.wait(lambda report: report["elapsed_ms"] >= before["elapsed_ms"] + 1000, **fields)
        seen.append(wall_seconds(after) - wall_seconds(before))
        return seen[-1][state] >= 0.9 * seen[-1].total()

    seen = []
    while not next_second():
        assert len(seen) < 30, seen[-3:]


def python(code):
    return f"{PYTHON} -S -c '{code}' $1"


CONNECT = 'import socket, sys; server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))'
RECEIVER = "import threading, time; side = threading.Thread(target=server.recv, args=[1]); side.start()"

# Shell commands. $1 is a port that never answers, $2 a file that is locked, and the input a silent pipe.
WAITS = {
    "flock": ("lock", 'flock "$2" true'),
    "pipe from outside": ("pipe", "cat | cat"),
    "full pipe to outside": ("pipe", "yes"),
    "select on a pipe": ("pipe", "bash -c 'read -t 600'"),
    "pipe beside a timer": ("pipe", "sleep 600 & cat"),
    "pipe from a sleeper": ("sleep", "sleep 600 | cat"),
    "parents": ("sleep", "timeout --foreground 600 bash -c 'sleep 600 & wait'"),
    "server beside a timer": ("network", 'sleep 600 & curl -s "http://127.0.0.1:$1/"'),
    "node's timer": ("sleep", "node -e 'setTimeout(() => 0, 600000)'"),
    "node's socket": ("network", """node -e 'net.connect(process.argv[1], "127.0.0.1").resume()' "$1" """),
    "asyncio's timer": ("sleep", python("import asyncio; asyncio.run(asyncio.sleep(600))")),
    "idle pool": ("sleep", python("import multiprocessing as m, time; pool = m.Pool(2); time.sleep(600)")),
    "joined thread": ("network", python(f"{CONNECT}; {RECEIVER}; side.join(600)")),
    "idle thread": ("sleep", python(f"{CONNECT}; {RECEIVER}; time.sleep(600)")),
    "socket after many files": ("network", python(
        f'files = [open("/etc/passwd") for _ in range(300)]; {CONNECT}; '
        "server.settimeout(600); server.recv(1)")),
    "deadlock": ("other", python("import threading; threading.Event().wait()")),
}


@pytest.fixture
def outside(tmp_path):
    """The arguments for the commands in WAITS."""
    with socket.create_server(("127.0.0.1", 0)) as server, open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield server.getsockname()[1], lock.name


@pytest.fixture
def group(spawn):
    """As `spawn`, for a process whose whole group is killed when the test ends."""
    leaders = []

    def start(*command, **options):
        leaders.append(spawn(*command, start_new_session=True, **options))
        return leaders[-1]

    yield start
    for leader in leaders:
        if leader.returncode is None:
            os.killpg(leader.pid, signal.SIGKILL)


@pytest.mark.parametrize("name", WAITS)
def test_the_state_of_a_wait(group, tmp_path, outside, name):
    state, script = WAITS[name]
    settles_in(Agent(group, tmp_path, "run", *OFTEN, "--", "sh", "-c", script, "-", *outside, **PIPES), state)


@needs_root
@pytest.mark.parametrize("owner, state", [(AS_NOBODY, "pipe"), ([], "other")], ids=["own", "root's"])
def test_an_ordinary_user_sees_the_waits_of_their_own_processes_only(spawn, owner, state):
    with open_folder() as folder:
        worker = spawn(*owner, folder / "load", "say", "ready", "hear", **PIPES)
        heard(worker)
        agent = Agent(spawn, folder, "watch", *OFTEN, "--state-dir", folder / "state", "--pid", worker.pid,
                      wrapper=AS_NOBODY, program=folder / "proctally")
        settles_in(agent, state)
        assert ("run as its user" in agent.stop()[0].get("approximate", {}).get("wall_ns", "")) == (not owner)


@pytest.mark.parametrize("crowd", ["100 1 0", "2 100 300"])
def test_a_large_tree_has_a_state_too(group, tmp_path, outside, crowd):
    script = f'{LOAD} crowd {crowd} say ready sleep 600000 | (read r; flock "$2" true)'
    settles_in(Agent(group, tmp_path, "run", *OFTEN, "--", "sh", "-c", script, "-", *outside), "lock")


def test_a_frozen_cgroup_is_stopped(spawn, watch, cgroup):
    worker = spawn(*inside(cgroup), *load("say ready sleep 600000"), **PIPES)
    heard(worker)
    agent = watch("--no-bpf", "--pid", worker.pid)
    (cgroup / "cgroup.freeze").write_text("1")
    settles_in(agent, "stopped")
    (cgroup / "cgroup.freeze").write_text("0")
    settles_in(agent, "sleep")


def test_a_worker_that_shares_its_cpu_waits_for_it_as_long_as_the_scheduler_says(spawn, tmp_path):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    rival = spawn(*one_cpu, *load("burn 60000"))
    script = ("import time\nwhile time.process_time() < 0.6: pass\ntime.sleep(1)\n"
              "print(open('/proc/self/schedstat').read())")
    said = proctally("run", "--dump", tmp_path / "d.json", "--", *one_cpu, PYTHON, "-S", "-c", script).stdout
    rival.kill()
    ran, queued = (int(ns) / 1e9 for ns in said.split()[:2])
    states = wall_seconds(*read_reports(tmp_path / "d.json"))
    assert queued > 0.2
    assert states["running"] == pytest.approx(ran, abs=0.1)
    assert states["cpu_wait"] == pytest.approx(queued, abs=0.1 * states.total())


def test_a_jvms_pauses_are_gc(tmp_path):
    shutil.copy(FILES[-1], tmp_path)
    with Peer(tmp_path) as peer:
        report = run(tmp_path, "--", *peer.command("java", "sleep 1000 gc 1500 sleep 1000"))
    states, paused = wall_seconds(report), report["counters"]['gc_pause_ns{runtime="jvm"}'] / 1e9
    assert paused > 0.5
    assert states["gc"] == pytest.approx(paused, abs=0.1 * states.total())


@pytest.mark.parametrize("options", [[], ["--exact"], ["--interval", "60s"]], ids=" ".join)
@pytest.mark.parametrize("command", [["true"], load("burn 30"), load("sleep 30")],
                         ids=["true", "burn", "sleep"])
def test_the_states_of_a_brief_command_add_up(tmp_path, options, command):
    report = run(tmp_path, *options, "--", *command)
    assert wall_seconds(report)["running"] <= report["counters"]["cpu_ns"] / 1e9


def stop_for_three_seconds(*groups):
    start = time.monotonic()
    for number, pause in ((signal.SIGSTOP, 3), (signal.SIGCONT, 0)):
        for leader in groups:
            os.killpg(leader, number)
        time.sleep(pause)
    return time.monotonic() - start


@pytest.mark.parametrize("steps", ["hear", "crowd 1 1 10 hear"])
def test_a_stop_of_the_whole_process_group_is_counted(group, tmp_path, steps):
    agent = Agent(group, tmp_path, "run", "--", *load(f"say ready {steps}"), **PIPES)
    heard(agent.process)
    agent.wait()
    seconds = stop_for_three_seconds(agent.process.pid)
    tell(agent.process)
    [report] = agent.finish()
    assert wall_seconds(report)["stopped"] == pytest.approx(seconds, abs=0.6)
    assert report["counters"][STOPPED] / 1e9 == pytest.approx(seconds, abs=1.1)


def test_a_stop_that_takes_the_sampler_too_is_marked(group, tmp_path):
    agent = Agent(group, tmp_path, "run", "--", *load("say ready hear"), **PIPES)
    heard(agent.process)
    agent.wait()
    groups = {os.getpgid(pid) for pid in children_of(agent.process.pid)}
    seconds = stop_for_three_seconds(*sorted(groups, reverse=True))
    tell(agent.process)
    [report] = agent.finish()
    states = wall_seconds(report)
    assert states["other"] + states["stopped"] >= seconds - 0.3
    assert "took no sample" in report["approximate"]["wall_ns"] and STOPPED in report["approximate"]


def test_a_worker_that_never_ran_while_the_agent_was_stopped_stayed_in_its_wait(group, tmp_path, spawn):
    agent = Agent(group, tmp_path, "watch", "--no-bpf", "--pid", tagged(spawn, "x").pid)
    agent.wait()
    stop_for_three_seconds(agent.process.pid)
    [report] = agent.stop()
    assert wall_seconds(report)["pipe"] == report["elapsed_ms"] / 1000 >= 3
    assert not {"wall_ns", STOPPED} & set(report.get("approximate", {}))


@pytest.mark.parametrize("stale", [False, True], ids=["latest checkpoint", "stale checkpoint"])
def test_the_states_add_up_and_never_fall_across_a_restart(tmp_path, spawn, watch, stale):
    worker = tagged(spawn, "x", "hear sleep 1000 say slept hear burn 100 say burnt hear")
    agent = watch("--no-bpf", "--pid", worker.pid)
    path = wait_for(lambda: next(tmp_path.glob("state/**/watch/*.json"), None))
    early = path.read_bytes()
    tell(worker)
    heard(worker)
    agent.fresh()
    [before] = agent.stop()
    if stale:
        path.write_bytes(early)
    tell(worker)
    heard(worker)

    after = watch("--no-bpf", "--pid", worker.pid).fresh()
    assert after["attempt"] == before["attempt"]
    assert not wall_seconds(before) - wall_seconds(after)
    assert merged(wall_seconds(after))["active"] - merged(wall_seconds(before))["active"] >= 0.09


def test_the_heartbeats_of_many_idle_workers_carry_their_wait(spawn, tmp_path, tag):
    for _ in range(70):
        tagged(spawn, tag)
    agent = Agent(spawn, tmp_path, "watch", "--no-bpf", *FAST, "--match", tag)
    wait_for(lambda: len(agent.reports()) == 70 and min(each["seq"] for each in agent.reports()) > 10)
    for report in agent.reports():
        assert wall_seconds(report)["pipe"] == report["elapsed_ms"] / 1000
