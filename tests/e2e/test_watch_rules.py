"""How `watch` selects workers, reloads and restarts."""

import contextlib
import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from support import AGENT, ROOT, needs_root, proctally, wait_for
from workers import (
    AS_NOBODY,
    FAST,
    JAVA,
    LOAD,
    MS,
    PIPES,
    Agent,
    cpu_ns_of,
    heard,
    load,
    open_folder,
    require_tracer,
    tell,
    wait_until_asleep,
)

SOURCES = [pytest.param([], id="tracer"), pytest.param(["--no-bpf"], id="sampled")]


@pytest.fixture
def tag():
    """A word that is in the command line of no other test's processes."""
    return uuid.uuid4().hex


def tagged(spawn, word, steps="hear", **options):
    worker = spawn(*load(f"say {word} {steps}"), **PIPES, **options)
    heard(worker)
    wait_until_asleep(worker.pid)
    return worker


def watch_config(spawn, folder, config, *options):
    (folder / "agent.yaml").write_text(json.dumps(config))
    return Agent(spawn, folder, "watch", *FAST, "--config", folder / "agent.yaml", *options)


def live_workers(agent, samples=25):
    """Long enough for every older process to have had its turn."""
    agent.fresh(samples, state="running")
    return sorted(report["worker"] for report in agent.reports(state="running"))


def test_groups_and_variables_fill_the_names_however_long_the_command_line(tmp_path, spawn, tag):
    entry = {
        "name": "executor-${id}",
        "match": tag + r".*--executor-id (?<id>\d+).*--app-id (?<app>\S+)",
        "job": "spark",
        "run_id": "${app}",
        "labels": {"queue": "${env:QUEUE}", "price": "$$${1}", "unset": "${env:UNSET}"},
    }
    agent = watch_config(spawn, tmp_path, {"labels": {"team": "ads"}, "workers": [entry]}, "--no-bpf")
    arguments = [tag, *["x" * 100_000] * 5, "--executor-id", "7", "--app-id", "app-42"]
    spawn("sh", "-c", "read line", *arguments, env={"QUEUE": "night"}, **PIPES)
    report = agent.wait()
    assert (report["job"], report["run_id"], report["worker"]) == ("spark", "app-42", "executor-7")
    assert report["labels"] == {"team": "ads", "queue": "night", "price": "$7"}


def test_identical_commands_are_workers_of_their_own_and_a_restart_keeps_its_name(tmp_path, spawn, tag):
    agent = Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--match", tag, "--job", tag, "--worker=w")
    workers = []
    for name in ("w", "w-2", "w-3"):
        workers.append(tagged(spawn, tag, "crowd 2 1 0 hear"))
        first = agent.wait(lambda report: report["gauges"]["processes"] == 3, worker=name)
    workers[2].kill()
    workers[2].wait()
    agent.wait(attempt=first["attempt"], state="exited")
    tagged(spawn, tag)
    assert agent.wait(worker="w-3", state="running")["attempt"] != first["attempt"]
    assert live_workers(agent) == ["w", "w-2", "w-3"]


def test_a_worker_that_restarts_often_exports_a_bounded_number_of_series(tmp_path, spawn, tag):
    prom = tmp_path / "out.prom"
    agent = spawn(
        AGENT,
        "watch",
        "--interval=1ms",
        "--report-interval=1s",
        "--no-bpf",
        "--match",
        tag,
        f"--job={tag}",
        "--worker=w",
        "--dump",
        prom,
    )

    def is_watched(pid):
        """The agent keeps a member's files open, which shows sooner than any output does."""
        with contextlib.suppress(FileNotFoundError):
            return f"/proc/{pid}/statm" in map(os.readlink, Path(f"/proc/{agent.pid}/fd").iterdir())

    with tagged(spawn, tag):
        wait_for(prom.exists)
    script = 'printf 0123456789; exec "$0" hear "$TAG"'
    for _ in range(1000):
        with subprocess.Popen(["sh", "-c", script, LOAD], env={"TAG": tag}, **PIPES) as worker:
            wait_for(lambda: is_watched(worker.pid), pause=0.001)
            worker.kill()
    agent.terminate()
    assert agent.wait() == 0
    lines = prom.read_text().splitlines()
    written = [int(line.split()[-1]) for line in lines if line.startswith("proctally_io_write_bytes_total{")]
    assert written in ([10_000], [10_000 + len(f"{tag}\n")]) and len(lines) < 150


def test_the_first_rule_and_the_topmost_process_win(tmp_path, spawn, tag):
    tagged(spawn, f"{tag}-both")
    nested = spawn("sh", "-c", '"$@"; true', f"{tag}-outer", *load(f"say {tag}-inner hear"), **PIPES)
    heard(nested)
    patterns = {
        "inner": rf"^\S+ say {tag}-inner",
        "first": f"{tag}-both",
        "second": f"{tag}-bo",
        "outer": f"{tag}-outer",
    }
    rules = [{"name": name, "match": pattern} for name, pattern in patterns.items()]
    agent = watch_config(spawn, tmp_path, {"job": tag, "workers": rules}, "--no-bpf")
    assert live_workers(agent) == ["first", "outer"]
    assert agent.wait(worker="outer")["gauges"]["processes"] == 2


def test_the_agent_and_its_parent_shell_are_not_matched(tmp_path, spawn, tag):
    shell = ["sh", "-c", 'exec 3<&0; (read line <&3) & "$@"; true', "-"]
    agent = Agent(
        spawn,
        tmp_path,
        "watch",
        *FAST,
        "--no-bpf",
        "--match",
        tag,
        "--job",
        tag,
        "--worker=w",
        wrapper=shell,
        start_new_session=True,
        **PIPES,
    )
    try:
        tagged(spawn, tag)
        assert live_workers(agent) == ["w"] and agent.wait()["gauges"]["processes"] == 1
    finally:
        os.killpg(agent.process.pid, signal.SIGKILL)


def test_rules_skip_a_tree_that_is_under_run(tmp_path, spawn, tag):
    heard(spawn(AGENT, "run", "--quiet", *load(f"say {tag} hear"), **PIPES))
    tagged(spawn, tag)
    assert live_workers(
        Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--match", tag, "--job", tag, "--worker=w")
    ) == ["w"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_run_inside_a_matched_worker_is_not_counted_twice(tmp_path, spawn, tag, source):
    if not source:
        require_tracer()
    inner = [AGENT, "run", "--quiet", *load("say started hear burn 400 write 1000000 say burnt hear")]
    worker = spawn("sh", "-c", 'echo ready; read line; "$@"; echo done; read line', tag, *inner, **PIPES)
    heard(worker)
    agent = Agent(spawn, tmp_path, "watch", *FAST, *source, "--match", tag)
    for _ in ("started", "burnt", "done"):
        agent.fresh()
        tell(worker)
        heard(worker)
    report = agent.fresh()
    assert report["counters"]["cpu_ns"] < 150 * MS and report["counters"]["io_write_bytes"] < 100_000


def test_an_old_process_that_execs_into_a_match_is_found(tmp_path, spawn, tag):
    sleeper = spawn("sh", "-c", 'read word; exec "$0" say "$word" hear', LOAD, **PIPES)
    tagged(spawn, f"{tag}-0")
    agent = Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--match", tag + r"-(\d)", "--worker=w${1}")
    assert live_workers(agent) == ["w0"]
    sleeper.stdin.write(f"{tag}-1\n".encode())
    agent.wait(worker="w1")


@needs_root
def test_selection_by_user_and_by_variable(tmp_path, spawn, tag):
    variable = f"TEST_{tag}"
    rules = [
        {"name": "of-nobody", "user": "nobody", "env": variable},
        {"name": "task-${env:%s}" % variable, "env": f"{variable}=2"},
    ]
    with open_folder() as folder:
        heard(
            spawn(
                *AS_NOBODY,
                folder / "load",
                "say",
                "ready",
                "hear",
                env={variable: "1", "PATH": os.defpath},
                **PIPES,
            )
        )
    for value in "23":
        tagged(spawn, "x", env={variable: value, "SLURM_JOB_ID": "881"})
    agent = watch_config(spawn, tmp_path, {"job": tag, "workers": rules}, "--no-bpf")
    assert live_workers(agent) == ["of-nobody", "task-2"]
    assert agent.wait(worker="task-2")["run_id"] == "881"


def test_a_stale_or_garbled_pidfile_is_not_believed(tmp_path, spawn):
    pidfile = tmp_path / "pid"
    pidfile.write_text("none\n")
    agent = Agent(spawn, tmp_path, "watch", *FAST, "--no-bpf", "--pidfile", pidfile)
    wait_for(lambda: "does not begin with a PID" in agent.log.read_text())
    (tmp_path / "old").write_text(str(tagged(spawn, "x").pid))
    os.utime(tmp_path / "old", (1e9, 1e9))
    (tmp_path / "old").rename(pidfile)
    wait_for(lambda: "older than the process" in agent.log.read_text())
    assert not agent.reports()
    pidfile.touch()
    agent.wait()
    assert len(agent.log.read_text().splitlines()) == 2


@needs_root
def test_a_command_line_that_never_arrives_holds_up_no_other_worker(tmp_path, spawn, tag):
    stuck = tagged(spawn, f"{tag}-0")
    os.mkfifo(tmp_path / "fifo")
    cover = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'mount --bind {tmp_path}/fifo /proc/{stuck.pid}/cmdline && exec "$@"',
        "-",
    ]
    tagged(spawn, f"{tag}-1")
    agent = Agent(
        spawn,
        tmp_path,
        "watch",
        *FAST,
        "--no-bpf",
        "--match",
        tag + r"-(\d)",
        "--worker=w${1}",
        wrapper=cover,
    )
    agent.fresh(20, worker="w1")
    tagged(spawn, f"{tag}-2")
    agent.wait(worker="w2")
    assert [report["worker"] for report in sorted(agent.stop(), key=lambda r: r["worker"])] == ["w1", "w2"]


def test_sighup_reloads_and_a_bad_config_leaves_the_old_one(tmp_path, spawn, tag):
    kept, dropped, added = ({"name": name, "match": f"{tag}-{name}"} for name in ("kept", "dropped", "added"))
    for rule in (kept, dropped, added):
        tagged(spawn, rule["match"])
    agent = watch_config(spawn, tmp_path, {"job": tag, "workers": [kept, dropped]}, "--no-bpf")
    attempt = agent.wait(worker="kept")["attempt"]

    (tmp_path / "agent.yaml").write_text("intervall: 1s\n")
    agent.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "agent.yaml:1:1" in agent.log.read_text())
    assert live_workers(agent) == ["dropped", "kept"]

    (tmp_path / "agent.yaml").write_text(json.dumps({"job": tag, "workers": [kept, added]}))
    agent.process.send_signal(signal.SIGHUP)
    agent.wait(worker="added")
    assert agent.fresh(worker="kept")["attempt"] == attempt
    stored = json.loads(proctally("dump", "--job", tag, "--worker=dropped", "--format=json").stdout)
    assert [report["state"] for report in stored["reports"]] == ["detached"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_restarted_agent_neither_loses_nor_doubles(tmp_path, spawn, tag, source, number):
    if not source:
        require_tracer()
    worker = tagged(
        spawn,
        tag,
        "hear burn 100 write 100 say a hear burn 100 child write 20 end say b "
        "hear burn 100 write 3 say c hear",
    )

    def start():
        return Agent(spawn, tmp_path, "watch", *FAST, *source, "--match", tag, f"--job={tag}")

    def step():
        tell(worker)
        heard(worker)

    agent = start()
    agent.fresh()
    before_ns = cpu_ns_of(worker.pid)
    step()
    first = agent.fresh()
    agent.process.send_signal(number)
    agent.process.wait()
    (last,) = agent.reports()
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


def test_a_restart_resumes_a_jvms_pauses_and_closes_what_ended_meanwhile(tmp_path, spawn, tag):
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
    arguments = ["watch", *FAST, "--no-bpf", "--match", tag + r"-(\w+)", f"--job={tag}", "--worker=${1}"]
    agent = Agent(spawn, tmp_path, *arguments)
    agent.wait(lambda report: pauses in report["counters"], worker="jvm")
    attempt = agent.wait(worker="brief")["attempt"]
    before = (tmp_path / "gc.log").read_text().count("Pause")
    agent.stop()
    brief.kill()
    tell(jvm)
    heard(jvm)

    agent = Agent(spawn, tmp_path, *arguments)
    agent.wait(attempt=attempt, state="exited")
    report = agent.wait(lambda report: report["counters"][pauses] > 0, worker="jvm")
    assert report["counters"][pauses] == (tmp_path / "gc.log").read_text().count("Pause") - before


@pytest.mark.parametrize("saved_format", [1, 2])
def test_a_checkpoint_of_format_1_is_resumed_and_a_newer_one_is_left_alone(tmp_path, spawn, saved_format):
    worker = tagged(spawn, "x")
    (tmp_path / "pid").write_text(str(worker.pid))
    arguments = ["watch", *FAST, "--no-bpf", "--pidfile", "pid"]
    agent = Agent(spawn, tmp_path, *arguments, cwd=tmp_path)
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

    agent = Agent(spawn, tmp_path, *arguments, cwd=tmp_path)
    report, saved = agent.wait(), sample["attempts"][0]["report"]
    agent.stop()
    if saved_format == 1:
        assert (
            report["attempt"] == saved["attempt"]
            and report["counters"]["cpu_ns"] == saved["counters"]["cpu_ns"]
        )
    else:
        assert "newer release" in agent.log.read_text() and json.loads(path.read_text()) == sample


@pytest.mark.parametrize(
    "entry, cause",
    [
        ("{match: 'a(b'}", "bad pattern"),
        ("{match: 'a', name: '${id}'}", "names no group"),
        ("{match: 'a', name: '${id'}", "closing }"),
        ("{match: 'a', pidfile: /x}", "keep one selector"),
        ("{user: no-such-user}", "no user is called"),
        ("{job: etl}", "selects nothing"),
        ("{match: a, labels: {worker: x}}", "reserved"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(tmp_path, entry, cause):
    (tmp_path / "agent.yaml").write_text(f"workers:\n  - {entry}\n")
    message = proctally("check", "--config", tmp_path / "agent.yaml", status=2).stderr
    assert "agent.yaml:2:" in message and cause in message
