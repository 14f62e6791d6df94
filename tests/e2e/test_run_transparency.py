"""A command under `run` behaves as it does alone."""

import fcntl
import os
import pty
import select
import signal
import subprocess

import pytest

from support import AGENT, PYTHON, needs_root, proctally, read_reports, wait_for
from workers import (
    PID_NAMESPACE,
    PIPES,
    STOPPED,
    Agent,
    children_of,
    heard,
    load,
    run,
    state_of,
    tell,
    wait_until_asleep,
)

COUNT_SIGNALS = """
import signal
wanted = {signal.SIGINT, signal.SIGUSR1, signal.SIGTERM, signal.SIGHUP, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (info := signal.sigwaitinfo(wanted)).si_signo != signal.SIGRTMIN:
    print("got", info.si_signo, "relayed" if info.si_pid else "direct", flush=True)
print("finished", flush=True)
"""


@pytest.mark.parametrize("code", [0, 1, 42, 125, 255])
def test_the_exit_code_is_the_commands(tmp_path, code):
    assert run(tmp_path, "--", "sh", "-c", f"exit {code}", status=code)["exit"] == {"code": code}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_it_dies_of_the_commands_signal(tmp_path, number):
    report = run(tmp_path, "--", "sh", "-c", f"kill -{int(number)} $$", status=-number)
    assert (report["state"], report["exit"]) == ("exited", {"signal": number})


@needs_root
def test_as_pid_1_a_signal_becomes_128_plus_its_number():
    command = [*PID_NAMESPACE, AGENT, "run", "--", "sh", "-c", "kill -TERM $$"]
    assert subprocess.run(command, capture_output=True).returncode == 143


@needs_root
def test_with_another_namespaces_proc_the_totals_still_come(tmp_path):
    command = [
        "unshare",
        "--pid",
        "--fork",
        AGENT,
        "run",
        "--dump",
        tmp_path / "d.json",
        "--",
        *load("write 9"),
    ]
    assert "/proc does not show" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    (report,) = read_reports(tmp_path / "d.json")
    assert report["counters"]["io_write_bytes"] == 9 and "rss_bytes" in report["unavailable"]


def test_failures_to_start_have_the_codes_of_env(tmp_path):
    (tmp_path / "plain").touch()
    assert "No such file" in proctally("run", "--", "no-such-command", status=127).stderr
    assert "Permission denied" in proctally("run", "--", tmp_path / "plain", status=126).stderr
    assert "no command" in proctally("run", status=125).stderr
    proctally("run", "--interval=5", "--", "touch", tmp_path / "ran", status=125)
    assert not (tmp_path / "ran").exists()


def test_the_streams_pass_untouched_and_the_summary_goes_to_stderr():
    data = bytes(range(256)) * 1000
    result = proctally("run", "--job=copy", "cat", "-", input=data, text=False)
    assert result.stdout == data and b"job copy" in result.stderr
    assert proctally("run", "--quiet", "sh", "-c", "echo oops >&2").stderr == "oops\n"


@pytest.mark.parametrize("options", [[], ["--exact"]])
def test_the_command_inherits_what_the_agent_did(options):
    def unusual():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        os.umask(0o027)
        os.close(0)

    def both(*command):
        prefix = ["prlimit", "--nofile=200:4000"]
        return [
            subprocess.check_output([*prefix, *agent, *command], preexec_fn=unusual)
            for agent in ([], [AGENT, "run", "--quiet", *options, "--"])
        ]

    alone, under = both(
        "grep", "-hE", "^(Sig[BI]|Umask|NSpgid|NSsid|Max )", "/proc/self/status", "/proc/self/limits"
    )
    assert alone == under
    alone, under = both("ls", "/proc/self/fd")
    assert alone == under


def test_a_reader_sees_the_end_when_the_command_closes_stdout(spawn):
    process = spawn(AGENT, "run", "--quiet", "sh", "-c", "exec >&-; read line", **PIPES)
    assert heard(process) == "" and process.poll() is None
    tell(process)


def test_signals_sent_to_run_are_forwarded_once(spawn):
    process = spawn(AGENT, "run", "--quiet", PYTHON, "-c", COUNT_SIGNALS, **PIPES)
    assert heard(process) == "ready"
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGUSR1):
        process.send_signal(number)
        assert heard(process) == f"got {number} relayed"
    process.send_signal(signal.SIGRTMIN)
    assert heard(process) == "finished" and process.wait() == 0


class Terminal:
    """An interactive shell, with job control, on a terminal of its own."""

    def __init__(self, spawn):
        self.fd, follower = pty.openpty()
        command = ["setsid", "--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"]
        self.shell = spawn(
            *command, stdin=follower, stdout=follower, stderr=follower, env={**os.environ, "HISTFILE": ""}
        )
        os.close(follower)
        self.screen = ""

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, text):
        def shown():
            if select.select([self.fd], [], [], 0)[0]:
                self.screen += os.read(self.fd, 4096).decode()
            return text in self.screen

        wait_for(shown, text)


@pytest.fixture
def terminal(spawn):
    terminal = Terminal(spawn)
    yield terminal
    os.close(terminal.fd)


def test_ctrl_c_reaches_the_command_once(tmp_path, terminal):
    (tmp_path / "count.py").write_text(COUNT_SIGNALS)
    terminal.type(f"{AGENT} run --quiet {PYTHON} {tmp_path}/count.py\n")
    terminal.expect("ready")
    (agent,) = children_of(terminal.shell.pid)
    # Held back like this, a second copy could not merge with the first.
    os.kill(agent, signal.SIGSTOP)
    terminal.expect("Stopped")
    terminal.type("fg\n")
    wait_for(lambda: state_of(agent) != "T" and os.tcgetpgrp(terminal.fd) == agent)
    for _ in range(20):
        terminal.screen = ""
        terminal.type("\x03")
        terminal.expect("got 2 direct")
        assert "relayed" not in terminal.screen
    os.kill(agent, signal.SIGRTMIN)
    terminal.expect("finished")
    assert "relayed" not in terminal.screen


def test_ctrl_c_ends_it_as_it_would_the_command(terminal):
    terminal.type(f"{AGENT} run {' '.join(map(str, load('say sta$((1+1))ted hear')))}\n")
    terminal.expect("sta2ted")
    terminal.type("\x03")
    terminal.expect("SIGINT")
    terminal.type("echo status=$?\n")
    terminal.expect("status=130")


def test_ctrl_z_stops_the_job_and_fg_resumes_it(terminal):
    terminal.type(f"{AGENT} run --quiet sh -c 'echo sta$((1+1))ted; read line; echo got-$line; exit 7'\n")
    terminal.expect("sta2ted")
    (agent,) = children_of(terminal.shell.pid)
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert state_of(agent) == state_of(children_of(agent)[0]) == "T"
    terminal.type("fg; echo status=$?\n")
    wait_for(lambda: state_of(children_of(agent)[0]) != "T")
    terminal.type("hello\n")
    terminal.expect("got-hello")
    terminal.expect("status=7")


def test_a_stop_aimed_at_the_command_alone_does_not_hang_the_agent(launch):
    agent = launch("--", *load("say ready hear"), **PIPES)
    heard(agent.process)
    command = children_of(agent.process.pid)[0]
    os.kill(command, signal.SIGSTOP)
    agent.wait(lambda report: report["counters"][STOPPED] > 0)
    os.kill(command, signal.SIGCONT)
    tell(agent.process)
    agent.finish()


@pytest.mark.parametrize("ending", ["linger", "signal"])
def test_descendants_are_counted_as_far_as_they_got_and_never_killed(launch, ending):
    linger = "--linger=200ms" if ending == "linger" else "--linger=1h"
    agent = launch(linger, "--", *load("orphan write 77 say ready hear say alive end sleep 999999"), **PIPES)
    heard(agent.process)
    command = children_of(agent.process.pid)[0]
    wait_until_asleep(command)
    os.kill(command, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{command}"))
    if ending == "signal":
        agent.fresh()
        agent.process.terminate()
    assert agent.process.wait(60) == -signal.SIGKILL
    assert agent.reports()[0]["counters"]["io_write_bytes"] == 77 + len("ready\n")
    tell(agent.process)
    assert heard(agent.process) == "alive"


def test_the_death_of_the_sampler_leaves_the_command_alone(tmp_path, spawn):
    agent = Agent(spawn, tmp_path, "run", "--", "sh", "-c", "read line; exit 3", **PIPES)
    agent.wait()
    os.kill(children_of(agent.process.pid)[1], signal.SIGKILL)
    wait_for(lambda: "unmeasured" in agent.log.read_text())
    tell(agent.process)
    assert agent.process.wait(60) == 3


def test_a_full_stderr_cannot_hold_up_the_exit(spawn):
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        assert spawn(AGENT, "run", "--flush-timeout=0", "sh", "-c", "exit 3", stderr=pipe).wait(60) == 3
