"""What `run` prints when its command has ended."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from program_rows import NO_PERF, needs_perf
from shown import assert_shows
from support import AGENT, MIB, PYTHON, proctally, read_reports
from workers import FAST, LOAD


def summarize(folder, *arguments, **options):
    """Returns the summary, and the report that it was made from."""
    summary = proctally("run", "--dump", "run.json", *arguments, cwd=folder, **options).stderr
    return summary, read_reports(folder / "run.json")[0]


def line(summary, title):
    return re.search(rf"^  {title} +(.*)", summary, re.MULTILINE)[1]


def script_of(folder, **steps):
    """A shell script that runs `load` under each of these names in turn."""
    for name in steps:
        shutil.copy(LOAD, folder / name)
    return "sh", "-c", "set -e; " + "; ".join(f"./{name} {work}" for name, work in steps.items()) + "; :"


def test_a_pipeline_is_told_by_its_waits_programs_peak_and_steps(tmp_path):
    command = script_of(tmp_path, fetch="sleep 400", order="burn 150 sleep 100",
                        train="touch 96 burn 500 sleep 100", upload="sleep 300")
    summary, report = summarize(tmp_path, *FAST, "--request", "cpu=2,memory=200Mi", "--", *command)
    assert len(summary.splitlines()) <= 13 and ": exit 0 after " in summary.splitlines()[0]

    shares = {state: int(percent) for percent, state in re.findall(r"(\d+)% (\w+)", line(summary, "Time"))}
    assert sum(shares.values()) == pytest.approx(100, abs=3) and next(iter(shares)) == "running"
    slept = report["counters"]['wall_ns{state="sleep"}'] / 1e6 / report["elapsed_ms"]
    assert shares["sleep"] == pytest.approx(100 * slept, abs=2)
    assert line(summary, "CPU").count("cores on average of 2 requested") == 1
    assert re.match(r"by CPU: \d+% train, \d+% order", line(summary, "Programs"))
    peak, percent = re.fullmatch(
        r"peak footprint (.*) at .*, when train held the most; (\d+)% of the 200 MiB requested",
        line(summary, "Memory")).groups()
    assert_shows(peak, report["peaks"]["footprint_peak_bytes"])
    assert 48 <= int(percent) <= 52

    steps = re.findall(r"^    (\w+) .*  ([#.]{24})$", summary, re.MULTILINE)
    assert [name for name, _ in steps] == ["fetch", "order", "train", "upload"]
    starts = [timeline.index("#") for _, timeline in steps]
    assert starts == sorted(starts) and starts[0] < starts[-1]


def test_the_step_that_failed_is_shown_among_many(tmp_path):
    quick = {f"quick{n}": "sleep 60" for n in range(7)}
    *shell, script = script_of(tmp_path, **quick, slow="sleep 1500")
    script += f"; {PYTHON} -c 'exit(3)'; :"
    summary, _ = summarize(tmp_path, "--exact", *FAST, "--", *shell, script, status=3)
    assert re.search(r"^    slow .*\n    python3.* exit 3\n    and more: proctally dump .* --by step$",
                     summary, re.MULTILINE)


def test_a_plain_command_has_no_caveats_about_what_nobody_asked_for(tmp_path):
    summary, report = summarize(tmp_path, *FAST, "--", "sleep", "0.2")
    assert {"fs", "runtime"} <= set(report["unavailable"])
    assert "not measured" not in summary and "add --" not in summary and "Steps" not in summary


def test_caveats_take_one_line_whose_command_gives_the_reasons(tmp_path):
    job = "-it's $(here)"
    summary, report = summarize(tmp_path, f"--job={job}", "--state-dir", tmp_path / "a b", "--no-bpf", *FAST,
                                "--", LOAD, "ignored", "5", "40", "sleep", "100")
    topics, command = line(summary, "Caveats").split("; why: ")
    assert "approximate: " in topics and "CPU" in topics and report["approximate"]["cpu_ns"] not in summary
    path = {"PATH": f"{AGENT.parent}:{os.environ['PATH']}"}
    detail = subprocess.run(command, shell=True, env={**os.environ, **path}, capture_output=True, text=True)
    assert report["approximate"]["cpu_ns"] in detail.stdout, detail.stderr


@pytest.mark.parametrize("flags", ["--exact", "--probe python", "--trace-fs"])
def test_no_flag_that_was_given_is_offered(tmp_path, flags):
    summary, report = summarize(tmp_path, *shlex.split(flags), "--no-bpf", *FAST,
                                "--", LOAD, "ignored", "5", "40", "sleep", "100")
    offer = "add " + flags.split()[0]
    assert not [text for text in (summary, *report["approximate"].values(), *report["unavailable"].values())
                if offer in text]


def test_traced_io_is_split_by_scheme(tmp_path):
    summary, _ = summarize(tmp_path, "--trace-fs", "--", "sh", "-c", f"head -c {8 * MIB} /dev/zero | wc -c")
    assert re.search(r"pipe: read 8.00 MiB[^,]*, wrote 8.00 MiB", summary)
    assert re.search(r"device: read 8.00 MiB", summary)


def test_q_is_quiet():
    assert proctally("run", "-q", "--", "true").stderr == ""
    assert proctally("run", "echo", "-q").stdout == "-q\n"
    assert "unknown option -q" in proctally("dump", "-q", status=2).stderr


def test_files_on_tmpfs_are_named_in_plain_words_when_they_held_the_peak(tmp_path):
    data = f"/dev/shm/proctally-test-{os.getpid()}"
    script = f"exec 3>{data}; rm {data}; head -c 40M /dev/zero >&3; sleep 2; :"
    summary, report = summarize(tmp_path, *FAST, "--", "sh", "-c", script)
    assert report["memory_peak"]["program"] == "(files on tmpfs)"
    for text in summary, proctally("dump", tmp_path / "run.json").stdout:
        assert "when files on tmpfs held the most" in text
    proctally("report", tmp_path / "run.json", "--output", tmp_path / "run.html")
    assert '"program":"files on tmpfs"' in (tmp_path / "run.html").read_text()


def test_what_the_library_cannot_see_is_shown_with_its_program(tmp_path):
    (tmp_path / "data").write_bytes(b"x" * 200_000)
    summary, _ = summarize(tmp_path, "--trace-fs", "--fs-source", "libc", *FAST, "--", "sh", "-c",
                           "env -i /bin/sh -c 'read line <data; sleep 0.2'; :")
    assert re.search(r"unknown: read ~2\d\d KiB.*; .*\bsh\b", summary), summary


@needs_perf
def test_check_says_how_to_name_more_programs_only_where_perf_is_refused():
    assert re.search(r"run --exact +all, by perf\n", proctally("check", "--no-bpf").stdout)
    refused = subprocess.run([NO_PERF, AGENT, "check", "--no-bpf"], capture_output=True, text=True).stdout
    assert re.search(r"run --exact +those that a sample finds; the rest are in a row named after", refused)
    assert "seccomp" in refused and "shorter --interval" in refused
