"""A command under `run` behaves as it does alone."""

import fcntl
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import AGENT, needs_root, proctally, read_reports, wait_for
from workers import (
    PID_NAMESPACE,
    PIPES,
    STOPPED,
    Agent,
    children_of,
    heard,
    load,
    run,
    tell,
    wait_until_asleep,
)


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
    os.kill(children_of(agent.process.pid)[-1], signal.SIGKILL)
    wait_for(lambda: "unmeasured" in agent.log.read_text())
    tell(agent.process)
    assert agent.process.wait(60) == 3


def test_a_full_stderr_cannot_hold_up_the_exit(spawn):
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        assert spawn(AGENT, "run", "--flush-timeout=0", "sh", "-c", "exit 3", stderr=pipe).wait(60) == 3


def test_the_wait_for_a_daemon_is_explained_and_can_be_skipped(spawn, tmp_path):
    command = ["sh", "-c", "exec 3<&0; cat <&3 & echo $!; exit 3"]
    agent = Agent(spawn, tmp_path, "run", "--quiet", "--linger=1h", *command, **PIPES)
    daemon = heard(agent.process)
    message = wait_for(agent.log.read_text)
    assert re.search(rf"up to 1h.* for \w+ \(pid {daemon}\), .*--linger=0", message)
    agent.process.stdin.close()
    assert agent.process.wait(60) == 3

    agent = Agent(spawn, tmp_path, "run", "--quiet", "--linger=0", *command, **PIPES)
    assert agent.process.wait(60) == 3 and agent.log.read_text() == ""
    agent.process.stdin.close()


def test_a_command_that_starts_before_a_slow_tracer_is_marked(tmp_path, spawn):
    """The process that loads the tracer ends with sendmsg, which strace delays."""
    slow = ["strace", "-fo/dev/null", "--trace=sendmsg", "--inject=sendmsg:delay_enter=11s"]
    agent = Agent(spawn, tmp_path, "run", "--exact", *load("say ready hear"), wrapper=slow, **PIPES)
    assert heard(agent.process) == "ready"
    agent.wait()
    tell(agent.process)
    (report,) = agent.finish()
    assert "starts without it" in agent.log.read_text()
    for total in ("cpu_ns", "io_write_bytes"):
        assert "before the kernel tracer" in report["approximate"][total]


def test_the_commands_core_dump_is_not_replaced(tmp_path):
    if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n":
        pytest.skip("core dumps do not go to the working directory")
    command = ["prlimit", "--core=unlimited", AGENT, "run", "sh", "-c", "kill -ABRT $$"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == -signal.SIGABRT
    (core,) = tmp_path.glob("core*")
    assert AGENT.name.encode() + b"\0run\0" not in core.read_bytes()
