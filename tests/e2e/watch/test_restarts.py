"""`watch` across a reload of its config, and across its own restart."""

import json
import os
import signal

import pytest

from agents import PATIENTLY, dump, journaled
from sink_server import SinkServer
from support import AGENT, ROOT, proctally, wait_for
from workers import (CPU_WAIT, JAVA, LOAD, MS, PIPES, TRUTH, Agent, children_of, cpu_ns_of, heard, load,
                     state_of, tagged, tell, wait_until_asleep)


def test_sighup_reloads_and_a_bad_config_leaves_the_old_one(tmp_path, spawn, watch, tag):
    kept, dropped, added = ({"name": name, "match": f"{tag}-{name}"} for name in ("kept", "dropped", "added"))
    for rule in (kept, dropped, added):
        tagged(spawn, rule["match"])
    agent = watch("--no-bpf", config={"job": tag, "workers": [kept, dropped]})
    attempt = agent.wait(worker="kept")["attempt"]

    (tmp_path / "agent.yaml").write_text("intervall: 1s\n")
    agent.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "agent.yaml:1:1" in agent.log.read_text())
    assert agent.live_workers() == ["dropped", "kept"]

    (tmp_path / "agent.yaml").write_text(json.dumps({"job": tag, "workers": [kept, added]}))
    agent.process.send_signal(signal.SIGHUP)
    agent.wait(worker="added")
    assert agent.fresh(worker="kept")["attempt"] == attempt
    stored = json.loads(proctally("dump", "--job", tag, "--worker=dropped", "--format=json").stdout)
    assert [report["state"] for report in stored["reports"]] == ["detached"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_restarted_agent_neither_loses_nor_doubles(tmp_path, spawn, watch, tag, source, number):
    worker = tagged(
        spawn,
        tag,
        "hear burn 100 write 100 say a hear burn 100 child write 20 end say b "
        "hear burn 100 write 3 say c hear",
    )

    def start():
        return watch(*source, "--match", tag, f"--job={tag}")

    def step():
        tell(worker)
        heard(worker)

    agent = start()
    agent.fresh()
    before_ns = cpu_ns_of(worker.pid)
    step()
    first = agent.fresh()
    wait_for(lambda: journaled(tmp_path) and list(tmp_path.glob("state/**/watch/*.json")))
    agent.process.send_signal(number)
    agent.process.wait()
    last = journaled(tmp_path)[-1]
    step()

    agent = start()
    assert agent.wait()["seq"] > last["seq"]
    step()
    report = agent.fresh()
    assert (report["attempt"], report["started_ms"], report["state"]) == (
        first["attempt"],
        first["started_ms"],
        "running",
    )
    assert report["counters"]["io_write_bytes"] == 123 + len("a\nb\nc\n")
    assert report["counters"]["cpu_ns"] == pytest.approx(cpu_ns_of(worker.pid) - before_ns, rel=0.01)
    assert "agent was down" in report["approximate"]["cpu_ns"]


def test_a_restart_resumes_a_jvms_pauses_and_closes_what_ended_meanwhile(tmp_path, spawn, watch, tag):
    jvm = spawn(
        *JAVA,
        f"-Xlog:gc:file={tmp_path}/gc.log",
        "-XX:+UseSerialGC",
        f"-D{tag}-jvm",
        "Allocate",
        10,
        "wait",
        **PIPES,
    )
    heard(jvm)
    brief = tagged(spawn, f"{tag}-brief")
    pauses = 'gc_pauses{runtime="jvm"}'
    arguments = ["--no-bpf", "--match", tag + r"-(\w+)", f"--job={tag}", "--worker=${1}"]
    agent = watch(*arguments)
    agent.wait(lambda report: pauses in report["counters"], worker="jvm")
    attempt = agent.wait(worker="brief")["attempt"]
    before = (tmp_path / "gc.log").read_text().count("Pause")
    agent.stop()
    brief.kill()
    tell(jvm)
    heard(jvm)

    agent = watch(*arguments)
    agent.wait(attempt=attempt, state="exited")
    report = agent.wait(lambda report: report["counters"][pauses] > 0, worker="jvm")
    assert report["counters"][pauses] == (tmp_path / "gc.log").read_text().count("Pause") - before


@pytest.mark.parametrize("saved_format", [1, 2])
def test_a_checkpoint_of_format_1_is_resumed_and_a_newer_one_is_left_alone(
    tmp_path, spawn, watch, saved_format
):
    worker = tagged(spawn, "x")
    (tmp_path / "pid").write_text(str(worker.pid))
    arguments = ["--no-bpf", "--pidfile", "pid"]
    agent = watch(*arguments, cwd=tmp_path)
    agent.wait()
    agent.stop()
    (path,) = (tmp_path / "state").rglob("watch/*.json")
    present = json.loads(path.read_text())
    sample = json.loads((ROOT / "tests/data/checkpoint-1.json").read_text())
    sample.update(format=saved_format, boot_id=present["boot_id"])
    sample["attempts"][0].update(
        {name: present["attempts"][0][name] for name in ("root", "processes", "level")}
    )
    path.write_text(json.dumps(sample))

    agent = watch(*arguments, cwd=tmp_path)
    report, saved = agent.wait(), sample["attempts"][0]["report"]
    agent.stop()
    if saved_format == 1:
        assert (
            report["attempt"] == saved["attempt"]
            and report["counters"]["cpu_ns"] == saved["counters"]["cpu_ns"]
        )
    else:
        assert "newer release" in agent.log.read_text() and json.loads(path.read_text()) == sample


def test_restarts_count_neither_a_zombie_nor_old_waits_again(spawn, watch):
    def start():
        return watch("--no-bpf", "--pid", worker.pid)

    worker = spawn(*load("hear orphan burn 100 end hear"), **PIPES)
    agent = start()
    agent.wait()
    tell(worker)
    wait_for(lambda: [state_of(child) for child in children_of(worker.pid)] == ["Z"])
    agent.fresh()
    before = agent.stop()[0]["counters"]
    agent = start()
    after = agent.fresh()["counters"]
    assert (after["cpu_ns"], after[CPU_WAIT]) == (before["cpu_ns"], before[CPU_WAIT])


def test_a_reused_process_under_a_new_rank_is_a_new_attempt(tmp_path, spawn):
    worker = spawn(*load("hear"), **PIPES)
    for rank in ("task1", "task2"):
        agent = Agent(
            spawn, tmp_path, "watch", "--no-bpf", env={**os.environ, "JVM_PID": str(worker.pid), "RANK": rank}
        )
        assert agent.wait()["worker"] == rank
        agent.stop()


def test_what_was_saved_long_ago_is_removed_once_its_processes_have_ended(tmp_path, spawn, watch):
    def watched():
        """A worker, its agent, and the files that the agent made."""
        before = set(tmp_path.glob("state/**/watch/*"))
        worker = spawn(*load("hear"), **PIPES)
        agent = watch("--no-bpf", "--pid", worker.pid, "--report-interval=1h")
        agent.wait()
        wait_for(lambda: len(list(tmp_path.glob("state/**/watch/[0-9a-f]*"))) == len(before) + 2)
        return worker, agent, set(tmp_path.glob("state/**/watch/*")) - before

    def abandoned(ended):
        worker, agent, files = watched()
        for process in [agent.process] + [worker] * ended:
            process.kill()
            process.wait()
        return files

    old, recent, alive, held = abandoned(True), abandoned(True), abandoned(False), watched()[2]
    for path in old | alive | held:
        os.utime(path, (1e9, 1e9))
    watch("--no-bpf", "--pid", spawn(*load("hear"), **PIPES).pid).wait()
    assert {path for path in old | recent | alive | held if path.exists()} == (
        recent | held | {path for path in alive if path.suffix == ".json"}
    )


def test_the_last_state_is_saved_on_a_slow_disk_too(tmp_path, spawn, watch):
    slow = [
        "strace",
        "-fqq",
        "-o/dev/null",
        "--seccomp-bpf",
        "-etrace=/^rename",
        "-einject=/^rename:delay_enter=300ms",
    ]
    agent = watch("--no-bpf", "--pid", spawn(*load("hear"), **PIPES).pid, wrapper=slow)
    agent.wait()
    os.kill(children_of(agent.process.pid)[0], signal.SIGTERM)
    (last,) = agent.finish()
    (path,) = tmp_path.glob("state/**/watch/*.json")
    assert json.loads(path.read_text())["attempts"][0]["report"]["seq"] == last["seq"]


@pytest.mark.parametrize("saw_the_end", [False, True])
def test_a_checkpoint_that_lags_the_reports_takes_nothing_back(tmp_path, spawn, watch, tag, saw_the_end):
    worker = tagged(spawn, tag, "hear write 1000 say a hear")
    with SinkServer(tmp_path) as sink:
        arguments = ["--no-bpf", "--match", tag, "--job=etl", "--sink", sink.url, *PATIENTLY]
        agent = watch(*arguments)
        path = wait_for(lambda: next(tmp_path.glob("state/**/watch/*.json"), None))
        early = path.read_bytes()
        agent.fresh(20)
        tell(worker)
        heard(worker)
        agent.fresh()
        if saw_the_end:
            worker.kill()
            agent.wait(state="exited")
        (last,) = agent.stop()
        worker.kill()
        worker.wait()
        path.write_bytes(early)  # as if the agent had been killed while a slow disk held up its saves

        agent = watch(*arguments)
        wait_for(path.with_suffix(".lock").exists, "the agent to start")
        agent.stop()
        for (final,) in (sink.reports(), dump()["reports"]):
            assert (final["state"], final["counters"]["io_write_bytes"]) == ("exited", 1000 + len("a\n"))
            assert final == last if saw_the_end else final["seq"] > last["seq"]


def test_many_restarts_keep_the_cpu_of_brief_children_just_below_the_truth(tmp_path, spawn, watch, source):
    """The kernel shows reaped children's time in ticks, and each restart meets that rounding again."""
    restarts = 40
    steps = "hear waited 2 3 say a " * (2 * restarts)
    worker = spawn(TRUTH, tmp_path / "truth", *load(f"say ready {steps} hear"), **PIPES)
    heard(worker)
    wait_until_asleep(worker.pid)
    (shell,) = children_of(worker.pid)
    before_ns = cpu_ns_of(shell) + cpu_ns_of(worker.pid)

    for _ in range(restarts):
        agent = watch(*source, "--pid", shell)
        agent.wait()
        tell(worker)
        heard(worker)
        agent.fresh(2)
        agent.process.kill()
        agent.process.wait()
        tell(worker)
        heard(worker)
    report = watch(*source, "--pid", shell).fresh()
    tell(worker)
    worker.wait()

    truth_ns = int((tmp_path / "truth").read_text()) - before_ns
    assert len(dump()["reports"]) == 1
    assert truth_ns - 30 * MS <= report["counters"]["cpu_ns"] <= truth_ns


def test_time_that_the_kernel_had_rounded_away_before_an_attach_is_not_counted(spawn, watch):
    children = 7  # of 4 ms each, so one of them completes a tick of 10 ms
    worker = tagged(spawn, "x", "hear waited 1 4 say a " * children + "hear")
    for number in range(children):
        agent = watch("--no-bpf", "--pid", worker.pid, f"--job={number}")
        agent.wait()
        tell(worker)
        heard(worker)
        assert agent.fresh()["counters"]["cpu_ns"] < 10 * MS
        agent.stop()


def test_a_run_that_ends_inside_a_worker_while_the_agent_is_down_stays_out_of_it(spawn, watch, source):
    inner = f"{AGENT} run --quiet --job inner -- {LOAD} write 100000 say a hear"
    worker = spawn("sh", "-c", f"read go; {inner}; echo b; read end", **PIPES)
    agent = watch(*source, "--pid", worker.pid)
    agent.wait()
    tell(worker)
    heard(worker)
    agent.fresh()
    agent.stop()
    tell(worker)
    heard(worker)
    assert watch(*source, "--pid", worker.pid).fresh()["counters"]["io_write_bytes"] < 100000


def test_no_summary_falls_after_a_resume_from_a_stale_checkpoint(tmp_path, spawn, watch):
    worker = tagged(spawn, "x", "hear burn 100 say a hear")
    agent = watch("--no-bpf", "--pid", worker.pid)
    agent.wait(lambda report: report.get("summaries"))
    path = wait_for(lambda: next(tmp_path.glob("state/**/watch/*.json"), None))
    early = path.read_bytes()
    tell(worker)
    heard(worker)
    agent.fresh(30)
    before = agent.stop()[0]["summaries"]["cpu_cores"]
    path.write_bytes(early)

    after = watch("--no-bpf", "--pid", worker.pid).wait()["summaries"]["cpu_cores"]
    buckets = dict(after["sketch"])
    assert after["count"] == sum(buckets.values()) >= before["count"] and after["sum"] >= before["sum"]
    assert all(buckets.get(bucket, 0) >= count for bucket, count in before["sketch"])


def test_a_checkpoint_with_a_changed_digit_is_not_believed(tmp_path, spawn, watch):
    worker = tagged(spawn, "x")
    agent = watch("--no-bpf", "--pid", worker.pid)
    attempt = agent.wait()["attempt"]
    agent.stop()
    (path,) = tmp_path.glob("state/**/watch/*.json")
    path.write_text(path.read_text().replace('"io_write_bytes":0', '"io_write_bytes":9'))

    agent = watch("--no-bpf", "--pid", worker.pid)
    report = agent.wait()
    assert report["attempt"] != attempt and report["counters"]["io_write_bytes"] == 0
    assert "damaged" in agent.log.read_text()
