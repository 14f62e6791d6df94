"""Findings that rest on what workers wait for: on real workers, then on written reports."""

import fcntl
import json
import re
import shutil
import signal

import pytest

from phase_peer import FILES, Peer, wall_seconds
from support import AGENT, MIB, PYTHON, proctally, wait_for
from workers import PIPES, heard, run
from written_reports import SECOND, report, write_document

OFTEN = ["--interval", "100ms", "--report-interval", "200ms"]

# Reads a MiB at a time, each under a lock on its own file, until its input ends.
READER = """
import fcntl, select, sys
with open(sys.argv[1], "w") as lock, open("/dev/zero", "rb", buffering=0) as data:
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        fcntl.flock(lock, fcntl.LOCK_EX)
        data.read(1 << 20)
        fcntl.flock(lock, fcntl.LOCK_UN)
"""

CLIENT = """
import sys, time, urllib.request
urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/7000", timeout=60).read()
while time.time() < float(sys.argv[2]) + 10:
    pass
"""


def dump(*source):
    return json.loads(proctally("dump", *source, "--format", "json").stdout)


def verdicts(*source):
    return [(each["worker"], each["kind"], each["cause"]) for each in dump(*source)["findings"]]


def test_a_client_of_a_slow_server_is_told_that_it_waits_for_the_network(tmp_path):
    with Peer(tmp_path) as peer:
        script = 'exec "$0" -S -c "$1" "$2" "$(date +%s.%N)"'
        summary = proctally("run", "--", "sh", "-c", script, PYTHON, CLIENT, peer.server_address[1]).stderr
    [client] = dump()["reports"]
    assert wall_seconds(client)["network"] == pytest.approx(peer.seconds["network"], abs=0.5)
    assert [verdict[1:] for verdict in verdicts()] == [("waiting", "network")]
    told = re.search(r"spent (\d+)% of its time waiting for the network", summary)
    assert int(told[1]) == pytest.approx(700_000 / client["elapsed_ms"], abs=5)


@pytest.mark.parametrize("wait", [
    pytest.param("server.accept()", id="idle server"),
    pytest.param("socket.create_connection(server.getsockname()).recv(1)", id="stuck client"),
])
def test_the_advice_on_a_wait_for_the_network_suits_a_server_too(spawn, wait):
    script = f"import socket; server = socket.create_server(('127.0.0.1', 0)); print(flush=True); {wait}"
    waiter = spawn(PYTHON, "-S", "-c", script, **PIPES)
    heard(waiter)
    spawn(AGENT, "watch", "--no-bpf", "--job", "j", *OFTEN, "--pid", waiter.pid)
    [finding] = wait_for(lambda: proctally("dump", status=None).returncode == 0 and dump().get("findings"))
    assert (finding["kind"], finding["cause"]) == ("waiting", "network")
    assert "unless it is a server waiting for requests, look at what it talks to" in finding["text"]


def test_the_advice_on_a_long_sleep_suits_a_service_too(tmp_path):
    [finding] = dump(write_document(tmp_path / "d.json", worker("w", running=1, sleep=99)))["findings"]
    assert "unless it is a service" in finding["text"]


def test_a_short_sleep_is_no_finding(tmp_path):
    assert wall_seconds(run(tmp_path, "--", "sleep", 1))["sleep"] > 0.8
    assert verdicts() == []


@pytest.mark.parametrize("cause", ["lock", "stopped"])
def test_one_worker_of_six_is_found_far_behind_while_all_still_run(spawn, tmp_path, cause):
    with open(tmp_path / "lock4", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if cause == "lock" else fcntl.LOCK_UN)
        workers = [spawn(PYTHON, "-S", "-c", READER, tmp_path / f"lock{number}", **PIPES)
                   for number in range(6)]
        for number, each in enumerate(workers):
            spawn(AGENT, "watch", "--no-bpf", "--job", "j", "--worker", f"w{number}", *OFTEN,
                  "--pid", each.pid)
        wait_for(lambda: proctally("dump", status=None).returncode == 0 and len(dump()["reports"]) == 6)
        if cause == "stopped":
            workers[4].send_signal(signal.SIGSTOP)
        wait_for(lambda: verdicts() == [("w4", "straggler", cause)], "the finding", pause=0.2)
        found = dump()
    assert [each["state"] for each in found["reports"]] == ["running"] * 6
    assert found["findings"][0]["text"].startswith("is far behind")


def test_a_straggler_that_waited_for_a_server_is_blamed_on_the_network(spawn, tmp_path):
    shutil.copy(FILES[0], tmp_path)
    with Peer(tmp_path) as peer:
        workers = [spawn(AGENT, "run", "-q", "--job", "j", "--worker", f"w{number}", "--",
                         *peer.command("c", f"sleep 1500 network {4000 if number == 2 else 100}"))
                   for number in range(4)]
        assert [worker.wait() for worker in workers] == [0] * 4
    assert verdicts() == [("w2", "straggler", "network")]


def test_a_run_that_encloses_four_others_is_not_their_straggler(tmp_path):
    script = 'for n in 1 2 3 4; do "$0" run -q --job j --worker w$n -- sleep 1.5 & done; wait; sleep 2'
    proctally("run", "--job", "j", "--worker", "w0", "--", "sh", "-c", script, AGENT)
    reports = {each["worker"]: each for each in dump()["reports"]}
    assert reports["w0"]["elapsed_ms"] > 1.5 * reports["w1"]["elapsed_ms"]
    assert verdicts() == []
    # The agents inside it, which wait for their commands, do not decide its state.
    assert wall_seconds(reports["w0"])["sleep"] > 2.8


def worker(name, *, state="exited", mib=1024, extra=None, fields=None, **seconds):
    counters = {f'wall_ns{{state="{key}"}}': int(value * SECOND) for key, value in seconds.items()}
    counters |= {"cpu_ns": int(seconds["running"] * SECOND), "io_read_bytes": mib * MIB, **(extra or {})}
    return report(name, sum(seconds.values()), state=state, counters=counters, **(fields or {}))


def judged(tmp_path, *reports):
    return verdicts(write_document(tmp_path / "d.json", *reports))


@pytest.mark.parametrize("state, cause", [
    *((state, state) for state in ("disk", "network", "pipe", "lock", "sleep", "stopped")),
    ("cpu_wait", "cpu_starved"), ("throttled", "cpu_starved"), ("other", "unknown"),
])
def test_the_wait_that_made_a_straggler_is_named(tmp_path, state, cause):
    peers = [worker(f"w{number}", running=90, gc=10) for number in range(4)]
    slow = worker("w9", running=90, gc=10, **{state: 200})
    assert judged(tmp_path, *peers, slow) == [("w9", "straggler", cause)]


def test_a_little_more_data_does_not_take_the_blame_for_a_long_wait(tmp_path):
    peers = [worker(f"w{number}", running=10) for number in range(4)]
    slow = worker("w9", mib=1700, running=17, lock=200)
    assert judged(tmp_path, *peers, slow) == [("w9", "straggler", "lock")]


@pytest.mark.parametrize("own, cause", [
    (dict(mib=200, running=16, network=84), "network"),
    (dict(mib=200, running=100), "more_cpu"),
    (dict(mib=1024, running=20, cpu_wait=80), "cpu_starved"),
    (dict(mib=700, running=60, network=40), None),
    (dict(mib=1024, running=30, sleep=70), None),  # a faster machine
    (dict(mib=200, running=16, network=4), None),  # it began later
])
def test_who_is_far_behind_peers_that_still_run(tmp_path, own, cause):
    peers = [worker(f"w{number}", state="running", running=80, network=20) for number in range(5)]
    found = judged(tmp_path, *peers, worker("w9", state="running", **own))
    assert found == ([("w9", "straggler", cause)] if cause else [])


def test_workers_with_other_names_are_behind_only_if_they_run_the_same_command(tmp_path):
    def named(*commands):
        return [worker(name, state="running", mib=10 if name == "red" else 900, running=60, other=40,
                       fields={"command": command})
                for name, command in zip(("red", "green", "blue"), commands)]
    assert [verdict[0] for verdict in judged(tmp_path, *named("etl", "etl", "etl"))] == ["red"]
    assert judged(tmp_path, *named("cron", "etl", "etl")) == []


def test_a_worker_that_computes_while_the_others_wait_for_it_is_a_straggler(tmp_path):
    ranks = [worker(f"{number}", running=40, network=60) for number in range(3)]
    assert judged(tmp_path, *ranks, worker("3", running=100)) == [("3", "straggler", "more_cpu")]


def traced(**mib):
    """Takes names such as read_socket."""
    return {'fs_{}_bytes{{scheme="{}",source="kernel"}}'.format(*name.split("_")): count * MIB
            for name, count in mib.items()}


def test_the_reader_of_skewed_data_is_named_and_not_those_who_serve_it(tmp_path):
    usual = traced(read_ext4=70, read_socket=9, write_ext4=80, write_socket=9)
    extras = [usual, usual | traced(write_socket=400), usual | traced(read_proc=900), usual,
              usual | traced(read_socket=90)]
    executors = [worker(f"e{number}", running=13 + number / 10, extra=extra)
                 for number, extra in enumerate(extras)]
    assert judged(tmp_path, *executors) == [("e4", "straggler", "more_data")]


def test_a_little_more_gc_does_not_take_the_blame_for_skewed_data(tmp_path):
    def executor(number, running, socket_mib, pause_ms):
        pauses = {'gc_pause_ns{runtime="jvm"}': pause_ms * 10**6}
        data = traced(read_ext4=70, read_socket=socket_mib)
        return worker(f"e{number}", running=running, extra=data | pauses)

    executors = [executor(number, 12.4, 9, 1920) for number in range(3)] + [executor(3, 13.1, 90, 2290)]
    assert [each for each in judged(tmp_path, *executors) if each[1] == "straggler"] == [
        ("e3", "straggler", "more_data")]


def test_runs_that_enclose_others_are_compared_with_each_other(tmp_path):
    outer = [worker(f"node{number}", running=300 if number == 2 else 100) for number in range(3)]
    inner = [worker(f"node{number + 10}", running=10, fields={"within": each["attempt"]})
             for number, each in enumerate(outer)]
    assert judged(tmp_path, *outer, *inner) == [("node2", "straggler", "more_cpu")]


@pytest.mark.parametrize("seconds, cause", [
    (dict(running=3, network=7), "network"),
    (dict(running=2, disk=4.5, sleep=3.5), "disk"),
    (dict(running=2, throttled=8), "throttled"),
    (dict(running=20, cpu_wait=80), "cpu_starved"),
    (dict(running=20, sleep=80), "sleep"),
    (dict(running=20, sleep=80, state="running"), None),
    (dict(running=2, cpu_wait=8), None),
    (dict(running=4, cpu_wait=10, network=6), None),
    (dict(running=0.1, network=2), None),
    (dict(running=60, network=40), None),
    (dict(running=1, other=99), None),
])
def test_when_a_worker_is_said_to_be_waiting(tmp_path, seconds, cause):
    assert judged(tmp_path, worker("w", **seconds)) == ([("w", "waiting", cause)] if cause else [])


def test_many_workers_that_wait_alike_make_one_finding(tmp_path):
    workers = [worker(f"w{number}", running=20, disk=70 + number) for number in range(9)]
    [finding] = dump(write_document(tmp_path / "d.json", *workers))["findings"]
    assert finding["worker"] == "w8" and "the longest of 9 workers" in finding["text"]
