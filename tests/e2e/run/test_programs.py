"""Which program used it. tests/programs has the same checks on a whole build."""

import json
import os
import shutil
import subprocess

import pytest

from program_rows import EXITS, NO_PERF, load_called, named_share, needs_perf, read_exits, rows_of
from support import AGENT, MIB, PYTHON, ROOT, WORKLOADS, proctally, read_reports, wait_for
from workers import FAST, JAVA, LOAD, MS, PIPES, children_of, heard, require_tracer, run, tell

WITH_PERF = ["--exact", "--no-bpf"]
SECRET = "hunter2"


@pytest.fixture(params=["tracer", pytest.param("perf", marks=needs_perf)])
def exact(request):
    if request.param == "perf":
        return WITH_PERF
    require_tracer()
    return ["--exact"]


def shell(folder, script, *options):
    return run(folder, *options, "--", "sh", "-c", script, cwd=folder)


def test_each_short_program_has_its_own_processes_and_cpu_time(tmp_path, exact):
    load_called(tmp_path, "compile", "link")
    script = "for i in 1 2 3 4 5 6 7 8; do ./compile burn 40 & ./link burn 20; wait; done"
    report = run(tmp_path, *exact, "--", EXITS, "exits.txt", "sh", "-c", script, cwd=tmp_path)
    rows, seen = rows_of(report), read_exits(tmp_path / "exits.txt")
    # perf's clock also runs while a hypervisor has the CPU, so on a shared machine it is the looser.
    tolerance = 0.1 if exact == WITH_PERF else 0.01
    for name in ("compile", "link"):
        assert rows[name]["processes"] == len(seen[name]) == 8
        assert rows[name]["cpu_ns"] == pytest.approx(sum(seen[name]), rel=tolerance)
    assert report["programs"][0]["program"] == "compile"
    assert "programs" not in report.get("approximate", {})


def test_a_programs_threads_count_as_one_process(tmp_path, exact):
    (tmp_path / "threads.py").write_text(
        "import threading, time\n"
        "def burn():\n"
        "    while time.thread_time() < 0.05: pass\n"
        "for _ in range(4): threading.Thread(target=burn).start()\n"
    )
    rows = rows_of(shell(tmp_path, f"{PYTHON} threads.py; true", *exact))
    (python,) = (row for name, row in rows.items() if name.startswith("python3"))
    assert python["processes"] == 1 and python["cpu_ns"] >= 190 * MS


def test_the_tracer_gives_each_program_its_own_io_and_peak(tmp_path):
    require_tracer()
    load_called(tmp_path, "writer", "parent")
    script = "./writer write 70000; ./writer touch 64 write 500; ./parent write 11 child write 3 end"
    rows = rows_of(shell(tmp_path, script, "--exact"))
    assert (rows["writer"]["io_write_bytes"], rows["parent"]["io_write_bytes"]) == (70500, 14)
    assert 64 * MIB <= rows["writer"]["rss_peak_bytes"] < 70 * MIB
    assert rows["sh"]["io_write_bytes"] == 0 and rows["sh"]["rss_peak_bytes"] < 8 * MIB


def test_a_large_parents_memory_is_not_its_small_childs_peak(tmp_path):
    require_tracer()
    code = "import subprocess; held = bytearray(100 << 20); subprocess.run('/bin/true')"
    rows = rows_of(run(tmp_path, "--exact", "--", PYTHON, "-c", code))
    assert rows["python3"]["rss_peak_bytes"] > 100 * MIB > 10 * rows["true"].get("rss_peak_bytes", 0)


def test_a_shell_is_not_charged_with_what_its_children_wrote(launch, tmp_path):
    script = f"printf 12345 >/dev/null; {LOAD} write 900000; echo a; read line"
    agent = launch("--", "sh", "-c", script, **PIPES)
    heard(agent.process)
    assert rows_of(agent.fresh())["sh"]["io_write_bytes"] == 5 + 2


@needs_perf
def test_short_children_get_names_by_default_once_they_matter(launch, tmp_path):
    load_called(tmp_path, "compile")
    loop = "i=0; while [ $i -lt {} ]; do ./compile burn 2; i=$((i + 1)); done"
    agent = launch("--interval=200ms", "--", "sh", "-c",
                   f"{loop.format(20)}; echo a; read line; {loop.format(400)}", cwd=tmp_path, **PIPES)
    heard(agent.process)
    agent.fresh(2)
    tell(agent.process)
    (report,) = agent.finish()
    assert rows_of(report)["compile"]["processes"] >= 400


def test_the_last_interval_of_a_pipeline_goes_to_the_program_that_was_busy(tmp_path):
    load_called(tmp_path, "busy", "idle")
    rows = rows_of(shell(tmp_path, "./busy burn 1500 | ./idle hear"))
    assert rows["busy"]["cpu_ns"] >= 1200 * MS and rows["idle"]["cpu_ns"] < 100 * MS


def test_io_that_no_program_was_seen_to_do_is_marked(tmp_path):
    report = shell(tmp_path, f"for i in $(seq 200); do {LOAD} write 100000; done")
    assert rows_of(report)["(short-lived children of sh)"]["io_write_bytes"] > 2 * MIB
    assert "kernel tracer" in report["approximate"]["programs_io"]


def test_a_file_on_tmpfs_is_named_as_the_holder_of_the_peak(unprivileged):
    agent = unprivileged("sh", "-c", "exec 3>/dev/shm/x; head -c 80M /dev/zero >&3; echo; read line")
    heard(agent.process)
    agent.wait(lambda report: report.get("memory_peak", {}).get("program") == "(files on tmpfs)")
    tell(agent.process)
    agent.finish()


def test_without_perf_the_remainder_names_the_parent_and_the_remedy(tmp_path):
    script = f"for i in $(seq 400); do {LOAD} burn 1; done"
    subprocess.run([NO_PERF, AGENT, "run", "-q", "--dump", tmp_path / "run.json", "--", "sh", "-c", script],
                   check=True, timeout=120)
    (report,) = read_reports(tmp_path / "run.json")
    assert report["programs"][0]["program"] == "(short-lived children of sh)" and named_share(report) < 0.5
    assert "perf_event_paranoid" in report["approximate"]["programs"]


def holds_perf(agent):
    folders = [f"/proc/{child}/fd" for child in children_of(agent.process.pid)]
    return "perf_event" in subprocess.run(["ls", "-l", *folders], capture_output=True, text=True).stdout


@needs_perf
def test_perf_waits_until_a_worker_does_more_than_fork(launch):
    agent = launch("--", LOAD, *"vforked 10000 say a waited 10000 2".split(), **PIPES)
    heard(agent.process)
    agent.fresh()
    wait_for(lambda: holds_perf(agent), "perf to be put on")
    agent.process.terminate()
    agent.process.wait(60)


@needs_perf
def test_perf_is_taken_off_a_worker_that_does_little_but_fork(launch):
    agent = launch("--", LOAD, *"waited 300 1 say a hear waited 6000 0 say b hear".split(), **PIPES)
    heard(agent.process)
    wait_for(lambda: holds_perf(agent), "perf to be put on")
    tell(agent.process)
    heard(agent.process)
    agent.fresh()
    assert not holds_perf(agent)


def test_a_command_that_ends_before_any_sample_has_its_name_and_all_the_totals(tmp_path):
    report = run(tmp_path, "--", "env", "A=1", LOAD, "write", "123")
    assert list(rows_of(report)) == ["load"] and report["command"] == "load" and "steps" not in report


def test_what_a_process_used_before_an_exec_stays_with_the_earlier_program(launch):
    code = "import os, sys, time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); input()\n" \
           "os.execv(sys.argv[1], sys.argv[1:])"
    agent = launch("--", PYTHON, "-c", code, LOAD, *"say b hear".split(), **PIPES)
    heard(agent.process)
    agent.fresh()
    tell(agent.process)
    heard(agent.process)
    rows = rows_of(agent.fresh())
    assert rows["python3"]["cpu_ns"] >= 200 * MS > rows["load"]["cpu_ns"]
    assert "running" not in rows["python3"] and rows["load"]["running"] == 1


def script_file(folder, name, text):
    (folder / name).write_text(text)
    (folder / name).chmod(0o755)


WAIT = "print(flush=True); input()"
RENAME = "import ctypes; ctypes.CDLL(None).prctl(15, b'pt_main_thread'); "
LONG_NAME = "a-program-with-a-long-name"


@pytest.mark.parametrize(
    "command, name",
    [
        ([PYTHON, "-u", "-X", f"key={SECRET}", "train.py", "--key", SECRET], "python3 train.py"),
        ([PYTHON, "-m", "train", SECRET], "python3 train"),
        ([PYTHON, "-c", f"{SECRET} = 1; {WAIT}", SECRET], "python3"),
        ([PYTHON, "renamed.py"], "python3 renamed.py"),
        (["./job.sh", SECRET], "sh job.sh"),
        (["sh", "-ec", "echo; read line", SECRET], "sh"),
        ([f"./{LONG_NAME}", "say", SECRET, "hear"], LONG_NAME),
        ([*JAVA, f"-Dkey={SECRET}", "-cp", ".", "Wait.java", SECRET], "java Wait.java"),
    ],
    ids=["script", "module", "code", "renamed", "shebang", "shell-code", "long", "java"],
)
def test_an_interpreter_is_named_with_its_script_and_no_other_argument(launch, tmp_path, command, name):
    script_file(tmp_path, "train.py", WAIT)
    script_file(tmp_path, "renamed.py", RENAME + WAIT)
    script_file(tmp_path, "job.sh", "#!/bin/sh\necho; read line\n")
    script_file(tmp_path, "Wait.java", "class Wait { public static void main(String[] words) throws Exception"
                                       " { System.out.println(); System.in.read(); } }")
    shutil.copy(LOAD, tmp_path / LONG_NAME)
    agent = launch("--job=j", "--", *command, cwd=tmp_path, env={**os.environ, "TOKEN": SECRET}, **PIPES)
    heard(agent.process)
    agent.wait(lambda report: report["command"] == name)
    tell(agent.process)
    (report,) = agent.finish()
    assert list(rows_of(report)) == [name]
    for path in (agent.dump, *tmp_path.glob("state/proctally/*/reports/*")):
        assert SECRET not in path.read_text()


def test_arguments_are_recorded_when_asked_for(launch):
    agent = launch("--record-arguments", "--", "sh", "-c", f"{LOAD} say {SECRET} hear; true", **PIPES)
    heard(agent.process)
    # Until its exec, the shell's child has the shell's arguments.
    report = agent.wait(lambda report: report.get("steps", [{}])[0].get("command", "").startswith(str(LOAD)))
    assert report["steps"][0]["command"] == f"{LOAD} say {SECRET} hear"
    assert report["command"] == f"sh -c {LOAD} say {SECRET} hear; true"
    assert set(rows_of(report)) == {"sh", "load"}


def test_thousands_of_names_make_a_small_report_that_still_adds_up(tmp_path, exact):
    load_called(tmp_path, "heavy")
    script = f"./heavy burn 50; echo | {WORKLOADS}/many_names . 3000 >/dev/null; ./heavy burn 50"
    report = shell(tmp_path, script, *exact)
    rows = rows_of(report)
    assert len(rows) == 17 and rows["heavy"]["processes"] == 2
    assert sum(row.get("processes", 0) for row in rows.values()) >= 3003
    assert len(json.dumps(report, separators=(",", ":"))) < 8192


def test_a_real_compile_is_led_by_the_compiler_proper(tmp_path, exact):
    sources = [ROOT / "core/base" / name for name in ("units.c", "file.c", "map.c", "text.c")]
    (tmp_path / "Makefile").write_text(
        f"all: {' '.join(source.stem + '.o' for source in sources)}\n"
        f"%.o: {ROOT}/core/base/%.c\n\t/usr/bin/gcc -O2 -D_GNU_SOURCE -I{ROOT} -c $<\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    report = run(tmp_path, *exact, "--", "make", "-j2", cwd=tmp_path, env=environment)
    assert report["programs"][0]["program"] == "cc1" and rows_of(report)["cc1"]["processes"] == 4
    assert report["command"] == "make" and len(report["steps"]) == 4


def test_a_runs_totals_sum_its_workers_programs(tmp_path):
    for worker in ("a", "b"):
        proctally("run", "-q", *FAST, "--job=j", "--run-id=1", "--worker", worker, "--", LOAD, "write", 50)
    totals = json.loads(proctally("dump", "--job=j", "--format=json").stdout)["totals"]
    assert rows_of(totals)["load"]["processes"] == 2 and rows_of(totals)["load"]["io_write_bytes"] == 100


def test_the_collector_can_be_switched_off(tmp_path):
    (tmp_path / "agent.yaml").write_text("collectors: {programs: false}\n")
    report = run(tmp_path, "--config", tmp_path / "agent.yaml", "--", "true")
    assert "programs" not in report and "switched off" in report["unavailable"]["programs"]
