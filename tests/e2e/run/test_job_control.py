"""The same keystrokes to a real shell on a real terminal give the same results, with and without `run`."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
from contextlib import suppress

import pytest

from support import AGENT, PYTHON, ROOT, wait_for
from workers import children_of, state_of

SHELLS = {
    "bash": "bash --norc --noediting -i",
    "zsh": "zsh --no-rcs --no-zle --no-notify --no-prompt-sp --no-prompt-cr -i",
}
PROMPT = "<ready>"
CTRL_C, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x1a", "\x1c"


def until(condition, what):
    return wait_for(condition, what, pause=0.002)


def is_stopped(pid):
    return state_of(pid) == "T"


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Session:
    """A shell in which `w COMMAND` runs a command behind a prefix, and `job` is workloads/job.py."""

    def __init__(self, spawn, folder, shell, prefix):
        folder.mkdir()
        self.folder, self.name, self.screen, self.unread = folder, shell, "", ""
        self.log = folder / "log"
        self.log.touch()
        self.script("w", f'echo $$ >top; exec {prefix} "$@"')
        self.script("job", f'exec {PYTHON} -IS {ROOT}/tests/workloads/job.py log "$@"')

        self.fd, follower = pty.openpty()
        modes = termios.tcgetattr(follower)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(follower, termios.TCSANOW, modes)
        self.shell = spawn(
            *f"prlimit --core=0 setsid --ctty env --default-signal {SHELLS[shell]}".split(),
            **dict.fromkeys(["stdin", "stdout", "stderr"], follower),
            cwd=folder,
            env=dict(os.environ, PATH=f"{folder}:/usr/bin:/bin", PS1=PROMPT, HISTFILE="", TERM="dumb"),
        )
        os.close(follower)
        self.prompt()

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / name).chmod(0o755)

    def close(self):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(ProcessLookupError):
                if os.getsid(int(pid)) == self.shell.pid:
                    os.kill(int(pid), signal.SIGKILL)
        if self.fd is not None:
            os.close(self.fd)

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, text):
        def shown():
            while text not in self.unread and select.select([self.fd], [], [], 0)[0]:
                more = os.read(self.fd, 4096).decode()
                self.screen += more
                self.unread += more
            return text in self.unread

        until(shown, f"{text} after {self.screen}")
        self.unread = self.unread.partition(text)[2]

    def prompt(self):
        self.expect(PROMPT)

    def command(self, line):
        self.type(line + "\n")
        self.prompt()

    def logging(self, line, action):
        """Does something, and waits for the job to log one more such line."""
        before = self.log.read_text().count(line)
        action()
        until(lambda: self.log.read_text().count(line) > before, line)

    def start(self, line):
        self.logging("pid", lambda: self.type(line + "\n"))
        self.job = int(re.findall(r"pid (\d+)", self.log.read_text())[-1])
        self.top = int((self.folder / "top").read_text())
        if line.endswith("&"):
            self.prompt()

    def tell(self, word):
        self.logging(f"did {word}", lambda: self.type(word + "\n"))

    def settle(self):
        """Whatever `run` was going to pass on arrives before this signal does."""
        self.logging("SIGRTMAX", lambda: os.kill(self.top, signal.SIGRTMAX))

    def resume(self, how):
        self.logging("SIGCONT", lambda: self.type(how + "\n"))
        self.settle()
        if how != "fg":
            self.prompt()

    def back_at_prompt(self):
        self.prompt()
        self.command("echo status=$?; jobs -l")

    def after(self, condition):
        """Shows the jobs, once the shell has had the news of a change in the background."""
        until(condition, "the job to change")
        self.command("/bin/true")
        self.command("jobs -l")

    def stopped(self):
        return is_stopped(self.top) and is_stopped(self.job)

    def gone(self):
        return has_ended(self.top)

    def press(self, key):
        self.type(key)
        self.back_at_prompt()

    def finish(self):
        self.press("exit\n")

    def forget_sigcont(self):
        self.log.write_text(self.log.read_text().replace("got SIGCONT\n", ""))

    def results(self):
        """What the terminal showed and the job logged, but for PIDs."""
        text = self.screen.replace(PROMPT, "\n") + self.log.read_text()
        text = re.sub(r"(?m)^(\[\d\][-+ ]*| +|pid )\d+", r"\1 PID", text)
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def suspend_and_resume(s):
    s.start("w job")
    for _ in range(2):
        s.press(CTRL_Z)
        s.resume("fg")
    s.finish()
    return "status=148", "status=7"


def background_and_kill(s):
    s.start("w job deaf")
    s.press(CTRL_Z)
    s.resume("bg")
    s.command("jobs -l")
    s.command("kill -STOP %1")
    s.after(s.stopped)
    s.resume("bg")
    s.command("kill %1")
    s.after(s.gone)
    return ("got SIGTERM",)


def kill_a_stopped_job(s):
    s.start("w job")
    s.press(CTRL_Z)
    # Whether bash repeats "Stopped" here is a matter of timing.
    shown = s.screen
    s.command("kill %1")
    until(s.gone, "the job's end")
    s.command("/bin/true")
    s.screen = shown + re.sub(r".*Stopped.*", "", s.screen.removeprefix(shown))
    s.command("jobs -l")
    s.forget_sigcont()  # it races with the fatal signal
    return "status=148", "got SIGTERM"


def interrupt(s):
    s.start("w job")
    s.press(CTRL_C)
    s.start("w job")
    s.press(CTRL_BACKSLASH)
    return "status=130", "status=131"


def survive_keys_and_resize(s):
    s.start("w job")
    s.tell("survive")
    size = struct.pack("4H", 30, 90, 0, 0)
    s.logging("SIGINT", lambda: s.type(CTRL_C))
    s.logging("SIGQUIT", lambda: s.type(CTRL_BACKSLASH))
    s.logging("SIGWINCH", lambda: fcntl.ioctl(s.fd, termios.TIOCSWINSZ, size))
    s.settle()
    s.finish()
    return ("status=7",)


def use_the_terminal_from_the_background(s):
    s.command("stty tostop")
    for command in ("sh -c 'read line; exit 3'", "sh -c 'echo out; read line; exit 4'"):
        s.command(f"w {command} &")
        (s.top,) = children_of(s.shell.pid)
        s.after(lambda: is_stopped(s.top))
        s.press("fg\nline\n")
    return "status=3", "status=4"


def stop_itself(s):
    s.start("w job")
    for how in ("self-SIGTSTP", "self-SIGSTOP", "group-SIGTSTP", "group-SIGSTOP"):
        s.press(how + "\n")
        s.resume("fg")
    s.finish()
    return "status=147", "status=148", "status=7"


def stopped_and_continued_by_a_third_party(s):
    s.start("w job deaf")
    os.kill(s.job, signal.SIGSTOP)
    s.back_at_prompt()
    s.logging("SIGCONT", lambda: os.kill(s.job, signal.SIGCONT))
    s.settle()
    s.after(lambda: not is_stopped(s.top))
    return ("status=147",)


def terminal_modes(s):
    s.start("w job")
    s.tell("raw")
    s.press(CTRL_Z)
    s.command("stty -g")
    s.resume("fg")
    s.screen += f"{termios.tcgetattr(s.fd)}\n"
    s.press(CTRL_C)
    s.command("stty -g")
    return ("status=130",)


def own_group(s):
    s.start("w job own-group")
    s.tell("hello")
    s.settle()
    # Under `run` it was stopped for reading, and continued with the terminal.
    s.forget_sigcont()
    s.press(CTRL_Z)
    s.resume("fg")
    s.tell("again")
    s.press(CTRL_C)
    return "status=148", "status=130"


def child_of_timeout(s):
    s.start("w timeout 1h job")
    s.tell("hello")
    s.press(CTRL_Z)
    s.logging("SIGCONT", lambda: s.type("fg\n"))
    s.tell("again")
    s.finish()
    s.forget_sigcont()  # as in own_group
    return "status=148", "status=7"


def nested_shell(s):
    s.script("inner", f"exec env 'PS1={PROMPT}' {SHELLS[s.name]}")
    s.command("w inner")
    s.command("inner=yes")
    for _ in range(2):
        s.press("suspend\n")
        s.command("echo outer=$inner")
        s.type("fg\n")
        until(lambda: os.tcgetpgrp(s.fd) != s.shell.pid, "the inner shell")
        s.prompt()
        s.command("echo inner=$inner")
    s.press("exit 5\n")
    return "outer=", "inner=yes", "status=5"


def pipeline(s):
    s.start("w job | cat")
    s.press(CTRL_Z)
    s.resume("fg")
    s.tell("hello")
    s.press(CTRL_C)
    s.start("cat | w job deaf")
    s.press(CTRL_Z)
    s.resume("fg")
    s.press(CTRL_C)
    return ("status=130",)


def loop(s):
    s.start("for i in 1 2; do w job; echo went-on; done")
    s.press(CTRL_C)
    s.start("bash -c 'for i in 1 2; do w job; echo went-on; done'")
    s.press(CTRL_C)
    assert "went-on" not in s.screen
    return ("status=130",)


def hang_up(s):
    s.start("w job deaf")
    s.logging("SIGHUP", lambda: os.close(s.fd))
    s.fd = None
    s.shell.wait(60)
    until(lambda: has_ended(s.job) and has_ended(s.top), "the job's end")
    s.forget_sigcont()  # it races with the fatal signal
    return ("got SIGHUP",)


SCENARIOS = [
    suspend_and_resume,
    background_and_kill,
    kill_a_stopped_job,
    interrupt,
    survive_keys_and_resize,
    use_the_terminal_from_the_background,
    stop_itself,
    stopped_and_continued_by_a_third_party,
    terminal_modes,
    own_group,
    child_of_timeout,
    nested_shell,
    pipeline,
    loop,
    hang_up,
]


@pytest.fixture
def session(spawn, tmp_path):
    sessions = []

    def start(shell, prefix):
        sessions.append(Session(spawn, tmp_path / str(len(sessions)), shell, prefix))
        return sessions[-1]

    yield start
    for started in sessions:
        started.close()


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_run_makes_no_difference(session, shell, scenario):
    results = []
    for prefix in ("", f"{AGENT} run --quiet --"):
        s = session(shell, prefix)
        expected = scenario(s)
        results.append(s.results())
        assert set(expected) <= set(results[-1])
    alone, under = results
    assert under == alone


def test_the_summary_does_not_stop_a_background_job_under_tostop(session):
    s = session("bash", f"{AGENT} run --job=quiet-job --")
    s.command("stty tostop")
    s.command("w true & wait $!; echo status=$?")
    assert "job quiet-job" in s.screen and "status=0" in s.screen


def test_ctrl_c_after_the_commands_end_still_breaks_a_loop(session):
    s = session("bash", f"{AGENT} run --quiet --")
    s.command("stty echo")
    s.start("for i in 1 2; do w job; echo went-$i; done")
    *_, sampler = children_of(s.top)
    os.kill(sampler, signal.SIGSTOP)
    s.type("exit\n")
    until(lambda: children_of(s.top) == [sampler] and state_of(s.top) == "S", "the wait for the sampler")
    s.type(CTRL_C)
    s.expect("^C")
    os.kill(sampler, signal.SIGCONT)
    s.back_at_prompt()
    assert "status=130" in s.screen and "went-1" not in s.screen


def test_ctrl_c_skips_the_wait_for_a_daemon_and_keeps_the_status(session):
    s = session("bash", f"{AGENT} run --quiet --linger=1h --")
    s.type("w sh -c 'sleep 600 & exit 3'\n")
    s.expect("Ctrl-C")
    s.press(CTRL_C)
    assert "status=3" in s.screen
