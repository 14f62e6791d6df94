"""How `watch` selects workers."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import AGENT, needs_root, proctally, wait_for
from workers import AS_NOBODY, LOAD, MS, PIPES, heard, load, open_folder, tagged, tell


def test_groups_and_variables_fill_the_names_however_long_the_command_line(spawn, watch, tag):
    entry = {
        "name": "executor-${id}",
        "match": tag + r".*--executor-id (?<id>\d+).*--app-id (?<app>\S+)",
        "job": "spark",
        "run_id": "${app}",
        "labels": {"queue": "${env:QUEUE}", "price": "$$${1}", "unset": "${env:UNSET}"},
    }
    agent = watch("--no-bpf", config={"labels": {"team": "ads"}, "workers": [entry]})
    arguments = [tag, *["x" * 100_000] * 5, "--executor-id", "7", "--app-id", "app-42"]
    spawn("sh", "-c", "read line", *arguments, env={"QUEUE": "night"}, **PIPES)
    report = agent.wait()
    assert (report["job"], report["run_id"], report["worker"]) == ("spark", "app-42", "executor-7")
    assert report["labels"] == {"team": "ads", "queue": "night", "price": "$7"}


def test_identical_commands_are_workers_of_their_own_and_a_restart_keeps_its_name(spawn, watch, tag):
    agent = watch("--no-bpf", "--match", tag, "--job", tag, "--worker=w")
    workers = []
    for name in ("w", "w-2", "w-3"):
        workers.append(tagged(spawn, tag, "crowd 2 1 0 hear"))
        first = agent.wait(lambda report: report["gauges"]["processes"] == 3, worker=name)
    workers[2].kill()
    workers[2].wait()
    agent.wait(attempt=first["attempt"], state="exited")
    tagged(spawn, tag)
    assert agent.wait(worker="w-3", state="running")["attempt"] != first["attempt"]
    assert agent.live_workers() == ["w", "w-2", "w-3"]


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


def test_the_first_rule_and_the_topmost_process_win(spawn, watch, tag):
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
    agent = watch("--no-bpf", config={"job": tag, "workers": rules})
    assert agent.live_workers() == ["first", "outer"]
    assert agent.wait(worker="outer")["gauges"]["processes"] == 2


def test_the_agent_and_its_parent_shell_are_not_matched(spawn, watch, tag):
    shell = ["sh", "-c", 'exec 3<&0; (read line <&3) & "$@"; true', "-"]
    agent = watch(
        "--no-bpf", "--match", tag, "--job", tag, "--worker=w", wrapper=shell, start_new_session=True, **PIPES
    )
    try:
        tagged(spawn, tag)
        assert agent.live_workers() == ["w"] and agent.wait()["gauges"]["processes"] == 1
    finally:
        os.killpg(agent.process.pid, signal.SIGKILL)


def test_rules_skip_a_tree_that_is_under_run(spawn, watch, tag):
    heard(spawn(AGENT, "run", "--quiet", *load(f"say {tag} hear"), **PIPES))
    tagged(spawn, tag)
    assert watch("--no-bpf", "--match", tag, "--job", tag, "--worker=w").live_workers() == ["w"]


def test_a_run_inside_a_matched_worker_is_not_counted_twice(spawn, watch, tag, source):
    inner = [AGENT, "run", "--quiet", *load("say started hear burn 400 write 1000000 say burnt hear")]
    worker = spawn("sh", "-c", 'echo ready; read line; "$@"; echo done; read line', tag, *inner, **PIPES)
    heard(worker)
    agent = watch(*source, "--match", tag)
    for _ in ("started", "burnt", "done"):
        agent.fresh()
        tell(worker)
        heard(worker)
    report = agent.fresh()
    assert report["counters"]["cpu_ns"] < 150 * MS and report["counters"]["io_write_bytes"] < 100_000


def test_an_old_process_that_execs_into_a_match_is_found(spawn, watch, tag):
    sleeper = spawn("sh", "-c", 'read word; exec "$0" say "$word" hear', LOAD, **PIPES)
    tagged(spawn, f"{tag}-0")
    agent = watch("--no-bpf", "--match", tag + r"-(\d)", "--worker=w${1}")
    assert agent.live_workers() == ["w0"]
    sleeper.stdin.write(f"{tag}-1\n".encode())
    agent.wait(worker="w1")


@needs_root
def test_selection_by_user_and_by_variable(spawn, watch, tag):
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
    agent = watch("--no-bpf", config={"job": tag, "workers": rules})
    assert agent.live_workers() == ["of-nobody", "task-2"]
    assert agent.wait(worker="task-2")["run_id"] == "881"


def test_a_stale_or_garbled_pidfile_is_not_believed(tmp_path, spawn, watch):
    pidfile = tmp_path / "pid"
    pidfile.write_text("none\n")
    agent = watch("--no-bpf", "--pidfile", pidfile)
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
def test_a_command_line_that_never_arrives_holds_up_no_other_worker(tmp_path, spawn, watch, tag):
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
    agent = watch("--no-bpf", "--match", tag + r"-(\d)", "--worker=w${1}", wrapper=cover)
    agent.fresh(20, worker="w1")
    tagged(spawn, f"{tag}-2")
    agent.wait(worker="w2")
    assert [report["worker"] for report in sorted(agent.stop(), key=lambda r: r["worker"])] == ["w1", "w2"]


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
