"""Real processes whose names would do harm if a reader took them for anything but text."""

import os
import shlex
import shutil
import subprocess
import unicodedata

from support import AGENT, PYTHON, read_reports, wait_for
from workers import FAST, LOAD

# The kernel keeps 15 bytes of a name, so each has its harm within those.
PROGRAMS = [
    "\x1b[2J\x9b31m", "a\nb\r", "\u202egpj\u200f", "名前の幅", "=1+1,\"x\";", "<img src=x>", "%s%n\\", "@x'$(y)",
]
SCRIPT = "-\x1b]0;t\x07\u2066" + "長" * 60 + ".py"
NOT_UTF8 = os.fsdecode(b"bad\xff\xc3")


def run_odd_programs(folder, *options):
    """Runs each as a step of the job `odd`, and returns the summary. Each waits until a report lists it."""
    # It uses the most CPU time, so a table that is cut short still has it.
    (folder / SCRIPT).write_text("import sys, time\nwhile time.process_time() < 0.2: pass\nsys.stdin.read()")
    commands = [[PYTHON, f"./{SCRIPT}"]]
    for name in *PROGRAMS, NOT_UTF8:
        shutil.copy(LOAD, folder / name)
        commands.append([f"./{name}", "burn", "10", "hear"])
    script = "exec 3<&0\n" + "".join(f"{shlex.join(command)} <&3 &\n" for command in commands) + "wait"
    words = [AGENT, "run", "--job", "odd", "--dump", "odd.json", *FAST, *options, "--", "sh", "-c", script]
    with subprocess.Popen(words, cwd=folder, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as agent:
        def all_listed():
            steps = {step["command"] for report in read_reports(folder / "odd.json")
                     for step in report.get("steps", [])}
            return steps >= set(PROGRAMS) and any("長" in name for name in steps) and "bad??" in steps

        wait_for(all_listed, "every program to be listed")
        return agent.communicate()[1].decode()


def assert_inert(text):
    assert not [c for c in text if c != "\n" and unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp")]


def columns_of(text):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
