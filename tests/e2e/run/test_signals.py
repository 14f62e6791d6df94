"""However a signal is sent, a command under `run` gets it once."""

import ctypes
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import AGENT, WORKLOADS, wait_for
from workers import PIPES, STOPPED, children_of, heard, load, state_of

LISTENER = WORKLOADS / "listener"
QUEUED = signal.SIGRTMIN + 2
COMMON = [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGWINCH, signal.SIGCONT, QUEUED]


def sigqueue(pid, number, value):
    assert ctypes.CDLL(None).sigqueue(pid, number, ctypes.c_void_p(value)) == 0


class Job:
    """workloads/listener under `run`, in a session of their own."""

    def __init__(self, spawn, *before, agent=AGENT, **options):
        options = {"start_new_session": True, **PIPES, **options}
        self.process = spawn(*before, agent, "run", "--quiet", LISTENER, **options)
        self.command, self.pid = map(int, heard(self.process).split())
        wait_for(lambda: Path(f"/proc/{self.children()[-1]}/comm").read_text() == "proctally\n")

    def children(self):
        return children_of(self.pid)

    def witness(self):
        def find():
            return [pid for pid in self.children() if "witness" in Path(f"/proc/{pid}/comm").read_text()]

        return wait_for(find)[0]

    def next(self):
        """The number, sender and value of the next signal that the command got."""
        return tuple(map(int, heard(self.process).split()))

    def rest(self):
        """The signals that are still on their way. SIGRTMAX goes last, in `run` and in the command."""
        sigqueue(self.pid, signal.SIGRTMAX, 0)
        return list(iter(lambda: self.next()[0], signal.SIGRTMAX))


@pytest.fixture
def job(spawn):
    jobs = []

    def start(*before, **options):
        jobs.append(Job(spawn, *before, **options))
        return jobs[-1]

    yield start
    for started in jobs:
        subprocess.run(["kill", "-KILL", "--", f"-{started.process.pid}"], capture_output=True)


def test_a_signal_to_the_group_or_to_run_arrives_once(job):
    j = job()
    for number in COMMON * 10:
        os.killpg(j.pid, number)
        assert j.next()[:2] == (number, os.getpid()) and j.rest() == []
        os.kill(j.pid, number)
        assert j.next()[0] == number and j.rest() == []


def test_a_burst_of_queued_signals_is_neither_doubled_nor_thinned(job):
    j = job()
    for _ in range(500):
        os.killpg(j.pid, QUEUED)
        os.kill(j.pid, QUEUED)
        os.killpg(j.pid, QUEUED)
    assert j.rest() == [QUEUED] * 1500


def test_queued_signals_keep_their_order_sender_and_value(job):
    j = job()
    for value in range(200):
        sigqueue(j.pid, QUEUED, value)
    assert [j.next() for _ in range(200)] == [(QUEUED, os.getpid(), value) for value in range(200)]
    assert j.rest() == []


def test_group_signals_do_not_pile_up_in_the_agent(job):
    j = job()
    j.rest()  # the sampler has left the group by now
    for _ in range(50):
        os.killpg(j.pid, QUEUED)
    j.rest()
    for pid in [j.pid, *j.children()]:
        pending = Path(f"/proc/{pid}/status").read_text().partition("ShdPnd:")[2].split()[0]
        assert int(pending, 16) >> (QUEUED - 1) == 0


@pytest.mark.parametrize("order", [list, reversed])
def test_a_signal_to_each_process_in_turn_arrives_once(job, order):
    """As from systemd or Slurm. A sender that pauses can cause a second copy, but never a loss."""
    j = job()
    j.witness()
    processes = list(order([j.pid, *j.children()]))
    repeats = 0
    for _ in range(20):
        for pid in processes:
            os.kill(pid, signal.SIGTERM)
        assert j.next()[0] == signal.SIGTERM
        repeats += len(j.rest())
    assert repeats < 10


@pytest.mark.parametrize("file", ["comm", "cmdline", "exe"])
def test_a_signal_to_every_process_called_proctally_is_not_lost(job, file):
    """As from killall, pkill -f or pidof."""

    def matches(path):
        return path.resolve() == AGENT.resolve() if file == "exe" else "proctally" in path.read_text()

    j = job()
    j.witness()
    for pid in [*j.children()[1:], j.pid]:
        if matches(Path(f"/proc/{pid}/{file}")):
            os.kill(pid, signal.SIGTERM)
    assert j.rest() == [signal.SIGTERM]


def test_timeout_signals_the_command_once(job):
    """timeout(1) signals its child and then its group, and continues both. Stopping `run` takes the pause
    between the two out of the test."""
    j = job("timeout", "1h")
    os.kill(j.pid, signal.SIGSTOP)
    wait_for(lambda: state_of(j.pid) == "T")
    os.kill(j.process.pid, signal.SIGALRM)
    assert j.next()[0] == signal.SIGTERM and signal.SIGTERM not in j.rest()


def test_a_hang_up_reaches_the_command_of_a_session_leader(job):
    leader, follower = pty.openpty()
    j = job("setsid", "--ctty", stdin=follower, start_new_session=False)
    os.close(follower)
    os.close(leader)
    assert [j.next()[0], j.next()[0], *j.rest()] == [signal.SIGHUP, signal.SIGCONT]


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL])
def test_a_stopped_or_dead_sampler_changes_nothing(job, fault):
    j = job()
    j.witness()
    os.kill(j.children()[-1], fault)
    for send in (os.killpg, os.kill):
        send(j.pid, signal.SIGTERM)
        assert j.next()[0] == signal.SIGTERM and j.rest() == []


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL, "missing"])
def test_no_signal_is_lost_with_the_witness(job, tmp_path, fault):
    j = job(agent=shutil.copy(AGENT, tmp_path) if fault == "missing" else AGENT)
    if fault != "missing":
        os.kill(j.witness(), fault)
    os.kill(j.pid, signal.SIGTERM)
    assert j.rest() == [signal.SIGTERM]


@pytest.mark.parametrize("ending", ["continue", "continue run", "kill", "kill the witness"])
def test_run_stops_with_its_command_and_never_stays_stopped(job, ending):
    j = job()
    witness = j.witness()
    os.kill(j.command, signal.SIGSTOP)
    wait_for(lambda: state_of(j.pid) == "T")
    assert os.waitid(os.P_PID, j.pid, os.WSTOPPED).si_status == signal.SIGSTOP
    if ending == "kill":
        os.kill(j.command, signal.SIGKILL)
        assert j.process.wait(60) == -signal.SIGKILL
        return
    if ending == "kill the witness":
        os.kill(witness, signal.SIGKILL)
        wait_for(lambda: witness not in j.children())
    os.kill(j.pid if ending == "continue run" else j.command, signal.SIGCONT)
    assert j.rest() == [signal.SIGCONT]


def test_quick_stops_and_continues_leave_the_job_running(job):
    j = job()
    for _ in range(100):
        for send in (os.killpg, lambda _, number: os.kill(j.command, number)):
            send(j.pid, signal.SIGSTOP)
            send(j.pid, signal.SIGCONT)
            assert j.next()[0] == signal.SIGCONT
    assert set(j.rest()) <= {signal.SIGCONT}


def test_sampling_goes_on_while_the_whole_group_is_stopped(launch):
    agent = launch("--", *load("say ready hear"), start_new_session=True, **PIPES)
    heard(agent.process)
    agent.wait()
    os.killpg(agent.process.pid, signal.SIGSTOP)
    try:
        agent.wait(lambda report: report["counters"][STOPPED] > 0)
    finally:
        os.killpg(agent.process.pid, signal.SIGKILL)


def test_the_command_dies_with_a_parent_that_asked_for_that(job):
    j = job("sh", "-c", '"$@"; :', "-", "setpriv", "--pdeathsig=KILL")
    j.process.kill()
    assert heard(j.process) == ""
