"""Help, man pages and completions, as a user meets them."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest

from support import AGENT, BUILD, ROOT, SINK, proctally, wait_for

COMMANDS = ["run", "watch", "dump", "top", "history", "runs", "usage", "report",
            "diff", "size", "fit", "flush", "check"]
PAGES = {"proctally-sink": [SINK], **{f"proctally-{command}": [AGENT, command] for command in COMMANDS}}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def render(page):
    return output_of("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", BUILD / "man" / page)


def flags_in(help_text):
    return {flag.replace("[no-]", "no-") for flag in re.findall(r"^  (--\S+)", help_text, re.M)}


def test_the_programs_help_lists_every_command():
    text = proctally("--help").stdout
    assert re.findall(r"^  (\w+)  +[A-Z]", text, re.M) == COMMANDS
    assert "Examples:\n  proctally run" in text
    assert proctally(status=2).stderr == text
    assert proctally("help", "fit").stdout == proctally("fit", "--help").stdout


@pytest.mark.parametrize("word, advice", [
    ("wacth", 'did you mean "watch"?'),
    ("frobnicate", "lists the commands"),
    ("--job", "the command comes first"),
])
def test_an_unknown_command_gets_advice(word, advice):
    assert advice in proctally(word, status=2).stderr


def test_every_command_prints_the_version():
    version = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    for command in [[AGENT], *PAGES.values()]:
        assert output_of(*command, "--version") == f"{command[0].name} {version}\n"


@pytest.mark.parametrize("page", PAGES)
def test_help_has_examples_of_real_flags_and_the_man_page_agrees(page):
    text = output_of(*PAGES[page], "--help")
    manual = render(f"{page}.1")
    examples = text.split("\nExamples:\n")[1].splitlines()
    assert examples
    for example in examples:
        words = shlex.split(example.split(" -- ")[0])
        assert {word for word in words if word.startswith("--")} <= flags_in(text)
        assert example.strip() in manual
    assert flags_in(text) <= set(re.findall(r"--[a-z-]+", manual.split("\nOPTIONS\n")[1]))


@pytest.mark.parametrize("page", ["proctally.1", "proctally.yaml.5"])
def test_the_other_man_pages_render_without_a_warning(page):
    assert "proctally-watch(1)" in render(page)


FOLDER = shlex.quote(str(BUILD / "completions"))
SHELLS = {
    "bash": (["bash", "--norc"], ". /usr/share/bash-completion/bash_completion; "
             f'for file in {FOLDER}/bash/*; do . "$file"; done'),
    "zsh": (["zsh", "-f"], f"fpath+=({FOLDER}/zsh); autoload compinit; compinit -uD"),
}

# What is typed before a tab, and what the program then gets.
COMPLETIONS = {
    "proctally wat": "watch",
    "proctally run --report-i": "run --report-interval",
    "proctally run --no-b": "run --no-bpf",
    "proctally run --probe py": "run --probe python",
    "proctally run --config rep": "run --config report.json",
    "proctally run --state-dir ": "run --state-dir folder",
    "proctally run --job rep": "run --job rep",
    "proctally run --label a=b --sink http://host:1 --qui": "run --label a=b --sink http://host:1 --quiet",
    "proctally run --job a -- sha256s": "run --job a -- sha256sum",
    "proctally run --quiet sha256s": "run --quiet sha256sum",
    "proctally run -- cat --squ": "run -- cat --squeeze-blank",
    "proctally run --quiet cat rep": "run --quiet cat report.json",
    "proctally watch --qui": "watch --qui",
    "proctally watch --cgroup ": "watch --cgroup folder",
    "proctally dump rep": "dump report.json",
    "proctally dump --format had": "dump --format hadoop",
    "proctally size --format=kub": "size --format=kubernetes",
    "proctally-sink --retention-s": "--retention-size",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_in_a_real_shell(shell, spawn, tmp_path):
    (tmp_path / "report.json").touch()
    (tmp_path / "folder").mkdir()
    command, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    spawn("setsid", "--ctty", *command, "-i", stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path,
          env={"PATH": "/usr/bin:/bin", "TERM": "dumb", "HOME": str(tmp_path)})

    def enter(line):
        os.write(ours, f"{line}\n".encode())
        screen = bytearray()

        def answer():
            if select.select([ours], [], [], 1)[0]:
                screen.extend(os.read(ours, 4096))
            return re.search(rb"GOT<(.*?)>.*READY>", screen, re.S)

        return wait_for(answer, f"an answer to {line!r}", pause=0)[1].decode().rstrip("/=")

    enter(f"""{setup}; PS1=READY\\>; proctally() {{ echo GOT\\<"$*"\\>; }}; """
          """proctally-sink() { proctally "$@"; }; proctally""")
    assert {typed: enter(f"{typed}\t") for typed in COMPLETIONS} == COMPLETIONS
    os.close(ours)
    os.close(theirs)
