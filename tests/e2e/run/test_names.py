"""How attempts get their job, run and worker."""

import json
import os
import socket

import pytest

from support import AGENT, proctally, read_reports
from workers import PIPES, Agent, load, run


def test_the_defaults_are_the_command_the_host_and_a_fresh_run(tmp_path):
    first, second = (run(tmp_path, "/bin/true") for _ in range(2))
    assert (first["job"], first["worker"]) == ("true", socket.gethostname())
    assert first["run_id"] and first["run_id"] != second["run_id"]
    assert run(tmp_path, "--job=etl", "true")["run_id"] == ""


@pytest.mark.parametrize(
    "variables, run_id, worker",
    [
        ({"SLURM_JOB_ID": "881", "SLURM_PROCID": "3"}, "881", "3"),
        ({"RANK": "5", "SLURM_PROCID": "3"}, "", "5"),
        ({"CONTAINER_ID": "container_e17_141090_0001_01_000005"}, "application_141090_0001", None),
        ({"CONTAINER_ID": "container_141090_0002_01_000005"}, "application_141090_0002", None),
    ],
)
def test_schedulers_name_the_run_and_the_worker(tmp_path, variables, run_id, worker):
    report = run(tmp_path, "--job=etl", "true", env={**os.environ, **variables})
    assert (report["run_id"], report["worker"]) == (run_id, worker or variables["CONTAINER_ID"])


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path):
    (tmp_path / "agent.yaml").write_text("job: file\nworker: file\nrun_id: file\n")
    variables = {**os.environ, "PROCTALLY_JOB": "variable", "PROCTALLY_WORKER": "variable"}
    report = run(tmp_path, "--config", tmp_path / "agent.yaml", "--job=flag", "true", env=variables)
    assert (report["job"], report["worker"], report["run_id"]) == ("flag", "variable", "file")


def test_eight_workers_started_at_once_get_the_lowest_free_names(tmp_path, spawn):
    job, host = f"--job={tmp_path}", socket.gethostname()
    agents = [Agent(spawn, tmp_path, "run", job, *load("hear"), **PIPES) for _ in range(8)]
    by_name = {agent.wait()["worker"]: agent for agent in agents}
    assert set(by_name) == {host, *(f"{host}-{n}" for n in range(2, 9))}
    by_name[f"{host}-4"].process.stdin.close()
    by_name[f"{host}-4"].finish()
    assert run(tmp_path, job, "true")["worker"] == f"{host}-4"


def test_a_worker_inside_another_counts_once_in_their_job(tmp_path):
    inner = [AGENT, "run", "--quiet", "--job=etl", "--worker=inner", "--dump", tmp_path / "inner.json"]
    outer = run(tmp_path, "--job=etl", "--worker=outer", "--", *inner, *load("burn 50"))
    assert read_reports(tmp_path / "inner.json")[0]["within"] == outer["attempt"]
    document = json.loads(proctally("dump", "--job=etl", "--format=json").stdout)
    assert len(document["reports"]) == 2
    assert document["totals"]["counters"]["cpu_ns"] == outer["counters"]["cpu_ns"]


def test_a_process_name_of_odd_bytes_is_read_and_stays_valid(tmp_path):
    odd = os.fsdecode(os.fsencode(tmp_path) + b'/a) S 1 \n"\xff(')
    os.symlink(load("")[0], odd)
    report = run(tmp_path, "--label", os.fsdecode(b"k=\xfe<b>"), "--", odd, "write", "3", "sleep", "200")
    assert (report["job"], report["labels"]) == ('a) S 1 \n"?(', {"k": "?<b>"})
    assert report["counters"]["io_write_bytes"] == 3


def test_an_entry_without_a_selector_overrides_the_jobs_request(tmp_path):
    (tmp_path / "agent.yaml").write_text(
        "request: cpu=2,memory=1GiB\nworkers:\n- {name: big, request: memory=4GiB}\n"
    )
    requests = [
        run(tmp_path, "--config", tmp_path / "agent.yaml", "--worker", name, "true")["request"]
        for name in ("big", "other")
    ]
    assert requests == [
        {"host:cpu": 2000, "host:memory": 4 << 30},
        {"host:cpu": 2000, "host:memory": 1 << 30},
    ]
