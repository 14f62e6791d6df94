"""Programs and steps under `watch`, and across its restart."""

import signal

import pytest

from program_rows import commands, load_called, rows_of
from support import AGENT, MIB, wait_for
from workers import MS, PIPES, heard, require_tracer, tell, wait_until_asleep


def started(spawn, folder, script, *words):
    worker = spawn("sh", "-c", script, *words, cwd=folder, **PIPES)
    heard(worker)
    wait_until_asleep(worker.pid)
    return worker


def step(worker):
    tell(worker)
    heard(worker)


def test_only_what_is_used_after_the_attach_is_counted(tmp_path, spawn, watch, source):
    load_called(tmp_path, "old", "new")
    worker = started(spawn, tmp_path, "./old burn 200 write 9000 say a hear write 5 say b hear;"
                                      "./new burn 60 write 70 say c hear; :")
    agent = watch(*source, "--pid", worker.pid)
    for _ in range(2):
        agent.fresh()
        step(worker)
    report = agent.fresh()
    rows = rows_of(report)
    assert rows["old"]["cpu_ns"] < 100 * MS and rows["old"]["io_write_bytes"] == 5 + 2
    assert rows["new"]["cpu_ns"] >= 59 * MS and rows["new"]["io_write_bytes"] == 70 + 2
    assert commands(report) == ["old", "new"] and report["command"] == "sh"


def test_the_tracer_names_what_no_sample_sees(tmp_path, spawn, watch):
    require_tracer()
    load_called(tmp_path, "brief")
    worker = started(spawn, tmp_path, "echo; read line; for i in 1 2 3; do ./brief write 10; done")
    agent = watch("--pid", worker.pid, "--interval=500ms")
    agent.fresh()
    tell(worker)
    worker.wait()
    (report,) = agent.finish()
    assert rows_of(report)["brief"]["processes"] == 3 and rows_of(report)["brief"]["io_write_bytes"] == 30


def test_a_process_has_its_figures_though_the_kernel_never_frees_it(tmp_path, spawn, watch):
    """The tracer's event for that can also come late, or be skipped."""
    require_tracer()
    load_called(tmp_path, "parent")
    script = "echo; read line; ./parent orphan write 10 end orphan write 20 end hear"
    worker = started(spawn, tmp_path, script)
    agent = watch("--pid", worker.pid, "--interval=500ms")
    agent.fresh()
    tell(worker)
    agent.wait(lambda report: report["counters"]["io_write_bytes"] == 30)
    assert rows_of(agent.fresh())["parent"].get("io_write_bytes") == 30


def test_a_run_inside_the_worker_is_in_none_of_its_rows(tmp_path, spawn, watch, source):
    load_called(tmp_path, "inner", "outer")
    worker = started(spawn, tmp_path, f"echo; read line; ./outer waited 10 5;"
                                      f"{AGENT} run -q -- ./inner burn 50 say a hear; echo; read line")
    agent = watch(*source, "--pid", worker.pid)
    for _ in range(2):
        agent.fresh()
        step(worker)
    assert "inner" not in rows_of(agent.fresh())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_programs_and_steps_survive_a_restart(tmp_path, spawn, watch, tag, source, number):
    load_called(tmp_path, "first", "second", "third")
    worker = started(spawn, tmp_path, "echo; read line; ./first touch 60 burn 50 say a hear;"
                                      "./second write 100 say b hear write 20 say c hear;"
                                      "./third say d hear; :", tag)

    def start():
        return watch(*source, "--match", tag, f"--job={tag}")

    agent = start()
    for _ in range(2):
        agent.fresh()
        step(worker)
    before = agent.fresh(6)
    wait_for(lambda: any("second" in path.read_text() for path in tmp_path.glob("state/**/watch/*.json")))
    agent.process.send_signal(number)
    agent.process.wait()

    agent = start()
    for _ in range(2):
        agent.fresh()
        step(worker)
    after = agent.fresh()
    rows = rows_of(after)
    assert after["attempt"] == before["attempt"] and commands(after) == ["first", "second", "third"]
    assert [rows[name]["processes"] for name in ("sh", "first", "second", "third")] == [1, 1, 1, 1]
    assert rows["first"]["cpu_ns"] == pytest.approx(rows_of(before)["first"]["cpu_ns"], abs=2 * MS)
    assert rows["second"]["io_write_bytes"] == after["steps"][1]["io_write_bytes"] == 100 + 2 + 20 + 2
    assert after["steps"][0] == before["steps"][0] and after["steps"][0]["footprint_peak_bytes"] >= 60 * MIB
    assert after["steps"][1]["start_ms"] == before["steps"][1]["start_ms"]
    assert after["memory_peak"] == before["memory_peak"] and after["memory_peak"]["program"] == "first"


def test_what_was_used_while_the_agent_was_down_marks_the_programs_and_steps(
    tmp_path, spawn, watch, tag, source
):
    load_called(tmp_path, "busy")
    worker = started(spawn, tmp_path, f"./busy say a hear burn 300 write {8 * MIB} say b hear; :", tag)
    agent = watch(*source, "--match", tag, f"--job={tag}")
    agent.fresh(6)
    agent.stop()
    step(worker)

    report = watch(*source, "--match", tag, f"--job={tag}").fresh()
    assert rows_of(report)["(unattributed)"]["cpu_ns"] >= 250 * MS > report["steps"][0]["cpu_ns"]
    for key in ("programs", "steps", "programs_io"):
        assert "agent was down" in report["approximate"][key]
