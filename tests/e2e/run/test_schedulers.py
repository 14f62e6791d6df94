"""What `run` makes of each scheduler's variables. `make test-slurm` has the same under real programs."""

import json
import os
import shutil
import socket

import pytest

import released
from support import AGENT, MIB, proctally, read_reports
from workers import PIPES, Agent, load, run

HOST = socket.gethostname()


def variables(text):
    return {**os.environ, **dict(pair.split("=", 1) for pair in text.split())}


def run_under(folder, text, *options):
    """The job is the test's own, since live workers' names are unique across the host."""
    return run(folder, f"--job={folder}", *options, "--", "true", env=variables(text))


def request(cores=None, mib=None):
    entries = {"host:cpu": cores and cores * 1000, "host:memory": mib and mib * MIB}
    return {name: amount for name, amount in entries.items() if amount}


SLURM = "SLURM_JOB_ID=881 SLURM_PROCID=0"
GITHUB = "GITHUB_RUN_ID=1658821493 GITHUB_JOB=build"


@pytest.mark.parametrize("text, run_id, worker, scheduler", [
    (f"{SLURM} SLURM_JOB_NAME=fit SLURM_JOB_USER=u SLURM_JOB_ACCOUNT=a SLURM_JOB_PARTITION=q", "881", "0",
     {"name": "slurm", "job_name": "fit", "user": "u", "account": "a", "queue": "q", "step": "batch"}),
    (f"{SLURM} SLURM_STEP_ID=2 SLURM_ARRAY_JOB_ID=879 SLURM_ARRAY_TASK_ID=3", "881", "2.0",
     {"name": "slurm", "step": "2", "array_id": "879", "array_task": "3"}),
    (f"{SLURM} SLURM_STEP_ID=4294967290", "881", "0", {"name": "slurm", "step": "batch"}),
    (f"{SLURM} SLURM_STEP_ID=1 OMPI_COMM_WORLD_RANK=5", "881", "5", {"name": "slurm", "step": "mpi"}),
    (f"{SLURM} SLURM_STEP_ID=1 PMI_RANK=0", "881", "1.0", {"name": "slurm", "step": "1"}),
    (f"{SLURM} SLURM_STEP_ID=0 TORCHELASTIC_RUN_ID=x RANK=7", "881", "7", {"name": "slurm", "step": "0"}),
    (f"{SLURM} PBS_JOBID=881 {GITHUB}", "881", "0", {"name": "slurm", "step": "batch"}),
    ("CONTAINER_ID=container_14_0002_01_000005 USER=u", "application_14_0002", "container_14_0002_01_000005",
     {"name": "yarn", "user": "u"}),
    ("CONTAINER_ID=toolbox", "", "toolbox", None),
    ("PBS_JOBID=7.head PBS_JOBNAME=fit PBS_QUEUE=q PBS_ACCOUNT=a USER=u", "7.head", HOST,
     {"name": "pbs", "job_name": "fit", "user": "u", "account": "a", "queue": "q"}),
    ("PBS_JOBID=7[4].head PBS_ARRAY_ID=7[].head PBS_ARRAY_INDEX=4 USER=", "7[4].head", "4",
     {"name": "pbs", "array_id": "7[].head", "array_task": "4"}),
    ("PBS_JOBID=7[4].head PBS_ARRAYID=4 USER=", "7[4].head", "4",
     {"name": "pbs", "array_id": "7[].head", "array_task": "4"}),
    ("LSB_JOBID=52 LSB_JOBINDEX=0 LSB_JOBNAME=fit LSB_QUEUE=q LSB_PROJECT_NAME=a USER=u", "52", HOST,
     {"name": "lsf", "job_name": "fit", "user": "u", "account": "a", "queue": "q"}),
    ("LSB_JOBID=52 LSB_JOBINDEX=3 USER=", "52", "3", {"name": "lsf", "array_id": "52", "array_task": "3"}),
    ("LSB_JOBID=52 LSB_JOBINDEX=3 PMI_RANK=1 USER=", "52", "3.1",
     {"name": "lsf", "array_id": "52", "array_task": "3"}),
    ("JOB_ID=9 SGE_TASK_ID=undefined JOB_NAME=fit QUEUE=q SGE_ACCOUNT=a USER=u", "9", HOST,
     {"name": "gridengine", "job_name": "fit", "user": "u", "account": "a", "queue": "q"}),
    ("JOB_ID=9 SGE_TASK_ID=2 USER=", "9", "2", {"name": "gridengine", "array_id": "9", "array_task": "2"}),
    ("JOB_ID=9 JOB_NAME=nightly", "", HOST, None),
    ("JOB_COMPLETION_INDEX=2 HOSTNAME=fit-29113-2 PROCTALLY_RUN_ID=uid", "uid", "2",
     {"name": "kubernetes", "job_name": "fit-29113"}),
    ("JOB_COMPLETION_INDEX=1 HOSTNAME=x TORCHELASTIC_RUN_ID=x RANK=9", "x", "9", {"name": "kubernetes"}),
    (f"{GITHUB} GITHUB_RUN_ATTEMPT=1 GITHUB_WORKFLOW=CI GITHUB_ACTOR=u GITHUB_REPOSITORY=o/r", "1658821493",
     "build", {"name": "github", "job_name": "CI", "user": "u", "account": "o/r"}),
    (f"{GITHUB} GITHUB_RUN_ATTEMPT=2", "1658821493.2", "build", {"name": "github"}),
    ("CI_PIPELINE_ID=77 CI_JOB_NAME=unit GITLAB_USER_LOGIN=u CI_PROJECT_PATH=g/p", "77", "unit",
     {"name": "gitlab", "job_name": "unit", "user": "u", "account": "g/p"}),
    ("CI_PIPELINE_ID=77 CI_JOB_RETRY_COUNT=1", "77.2", HOST, {"name": "gitlab"}),
    ("TORCHELASTIC_RUN_ID=x RANK=3", "x", "3", {"name": "torchrun"}),
    ("TORCHELASTIC_RUN_ID=none RANK=3", "", "3", {"name": "torchrun"}),
    ("PMIX_RANK=3", "", "3", {"name": "mpi"}),
    ("RANK=2 OMPI_COMM_WORLD_RANK=3", "", "2", {"name": "mpi"}),
])
def test_each_scheduler_names_the_run_and_the_worker(tmp_path, text, run_id, worker, scheduler):
    report = run_under(tmp_path, text)
    assert (report["run_id"], report["worker"], report.get("scheduler")) == (run_id, worker, scheduler)


@released.needs_release
@pytest.mark.parametrize("text", [
    SLURM, f"{SLURM} SLURM_STEP_ID=0", f"{SLURM} RANK=4", "SLURM_JOB_ID=881", "SLURM_PROCID=2", "RANK=4",
    "SLURM_JOB_ID=881 CONTAINER_ID=box", "CONTAINER_ID=container_e1_14_0002_01_000005", "",
])
def test_the_names_that_the_release_gave_stay(tmp_path, text):
    old = tmp_path / "old.json"
    released.proctally("run", f"--job={tmp_path}", "--dump", old, "--", "true", env=variables(text))
    [before], after = read_reports(old), run_under(tmp_path, text)
    assert (after["run_id"], after["worker"]) == (before["run_id"], before["worker"])


def test_steps_that_follow_each_other_are_told_apart(tmp_path):
    steps = ["", "SLURM_STEP_ID=0", "SLURM_STEP_ID=1", "OMPI_COMM_WORLD_RANK=0", "", "SLURM_STEP_ID=0"]
    names = [run_under(tmp_path, f"{SLURM} {step}")["worker"] for step in steps]
    assert names == ["0", "0.0", "1.0", "mpi.0", "0", "0.0"]
    assert run_under(tmp_path, "SLURM_JOB_ID=882 SLURM_PROCID=0 SLURM_STEP_ID=0")["worker"] == "0"
    assert run_under(tmp_path, f"{SLURM} SLURM_STEP_ID=1", "--worker=mine")["worker"] == "mine"


def test_the_tasks_of_an_array_are_told_apart_in_one_run(tmp_path):
    task = f"{SLURM} SLURM_ARRAY_JOB_ID=879 SLURM_ARRAY_TASK_ID=3"
    assert run_under(tmp_path, task, "--run-id=879")["worker"] == "3.0"
    last = "SLURM_JOB_ID=879 SLURM_PROCID=0 SLURM_ARRAY_JOB_ID=879 SLURM_ARRAY_TASK_ID=4"
    assert run_under(tmp_path, last, "--run-id=879")["worker"] == "4.0"


@pytest.mark.parametrize("launch, rank", [
    ("PMIX_NAMESPACE=3510304769 OMPI_MCA_orte_precondition_transports=8a99-{}", "OMPI_COMM_WORLD_RANK"),
    ("PMIX_NAMESPACE=prterun-head-{}@1", "OMPI_COMM_WORLD_RANK"),
    ("TORCHELASTIC_RUN_ID=rendezvous-{}", "RANK"),
    ("TORCHELASTIC_RUN_ID=none GROUP_WORLD_SIZE=1 TORCHELASTIC_ERROR_FILE=/tmp/t_{}/none/attempt_0/{rank}/e",
     "RANK"),
])
def test_the_ranks_of_one_launch_are_one_run_with_no_flag(tmp_path, launch, rank):
    def start(number, index):
        text = f"{launch.format(number, rank=index)} {rank}={index}"
        return run(tmp_path, "true", env=variables(text))

    first = [start(os.getpid(), index) for index in range(4)]
    assert [report["worker"] for report in first] == ["0", "1", "2", "3"]
    assert len({report["run_id"] for report in first}) == 1
    assert start(0, 0)["run_id"] != first[0]["run_id"]


TASK = f"{SLURM} SLURM_STEP_ID=0"


@pytest.mark.parametrize("text, expected", [
    (f"{SLURM} SLURM_CPUS_PER_TASK=4 SLURM_MEM_PER_NODE=2048", request(4, 2048)),
    (f"{SLURM} SLURM_CPUS_ON_NODE=6 SLURM_TASKS_PER_NODE=6 SLURM_MEM_PER_CPU=100", request(6, 600)),
    (f"{TASK} SLURM_CPUS_ON_NODE=6 SLURM_TASKS_PER_NODE=6 SLURM_MEM_PER_CPU=100", request(1, 100)),
    (f"{TASK} SLURM_CPUS_PER_TASK=2 SLURM_TASKS_PER_NODE=4(x3),2,1 SLURM_NODEID=2 SLURM_MEM_PER_NODE=800",
     request(2, 200)),
    (f"{TASK} SLURM_CPUS_PER_TASK=2 SLURM_TASKS_PER_NODE=4(x3),2,1 SLURM_NODEID=3 SLURM_MEM_PER_NODE=800",
     request(2, 400)),
    (f"{TASK} SLURM_CPUS_PER_TASK=2 SLURM_CPUS_ON_NODE=8 SLURM_TASKS_PER_NODE=1(x2) SLURM_MEM_PER_NODE=800 "
     "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=4", request(2, 200)),
    (f"{TASK} SLURM_CPUS_PER_TASK=8 TORCHELASTIC_RUN_ID=x RANK=0 LOCAL_WORLD_SIZE=4", request(2)),
    (f"{SLURM} SLURM_CPUS_PER_TASK=2 SLURM_MEM_PER_NODE=0", request(2)),
    ("SLURM_JOB_ID=881 SLURM_JOB_NODELIST=n1 SLURM_CPUS_PER_TASK=2", {}),
    (f"{TASK} SLURM_CPUS_PER_TASK=-1 SLURM_TASKS_PER_NODE=(x SLURM_MEM_PER_NODE=99999999999999999999", {}),
    (f"{TASK} SLURM_CPUS_PER_TASK=1 SLURM_TASKS_PER_NODE=2(x0) SLURM_NODEID=9 SLURM_MEM_PER_CPU=1G",
     request(1)),
    ("PBS_JOBID=7.head NCPUS=3", request(3)),
    ("LSB_JOBID=52 LSB_DJOB_NUMPROC=3", request(3)),
    ("JOB_ID=9 SGE_TASK_ID=undefined NSLOTS=3 NHOSTS=1", request(3)),
    ("JOB_ID=9 SGE_TASK_ID=undefined NSLOTS=8 NHOSTS=2", {}),
])
def test_a_worker_requests_its_part_of_the_allocation(tmp_path, text, expected):
    assert run_under(tmp_path, text).get("request", {}) == expected


def test_a_request_that_is_given_beats_the_schedulers_entry_by_entry(tmp_path):
    report = run_under(tmp_path, f"{SLURM} SLURM_CPUS_PER_TASK=4 SLURM_MEM_PER_NODE=2048",
                       "--request=memory=1GiB,gpu:slots=1")
    assert report["request"] == {**request(4, 1024), "gpu:slots": 1}


def test_workers_side_by_side_in_one_script_request_its_allocation_once(tmp_path, spawn):
    script = variables(f"{SLURM} SLURM_CPUS_PER_TASK=4")
    agents = [Agent(spawn, tmp_path, "run", f"--job={tmp_path}-{n}", *load("hear"), env=script, **PIPES)
              for n in range(3)]
    assert [agent.wait()["request"] for agent in agents if "request" in agent.wait()] == [request(4)]
    for agent in agents:
        agent.process.stdin.close()
        agent.finish()


def test_a_task_that_a_daemon_started_is_not_within_the_run_around_srun(tmp_path):
    """The variable reaches the task, but the outer `run` cannot count it."""
    daemon = shutil.copy("/bin/sh", tmp_path / "slurmstepd")
    task = ["-c", '"$@"; exit', "-", AGENT, "run", "--dump", tmp_path / "task.json", "--", "true"]
    outer = run(tmp_path, "--", daemon, *task, env=variables(TASK))
    assert read_reports(tmp_path / "task.json")[0]["within"] == outer["attempt"]
    assert os.spawnve(os.P_WAIT, daemon, [daemon, *task], variables(f"{TASK} PROCTALLY_WITHIN=a1")) == 0
    assert "within" not in read_reports(tmp_path / "task.json")[0]


def test_odd_variables_make_a_valid_report(tmp_path):
    odd = {**os.environ, "SLURM_JOB_ID": "8" * 5000, "SLURM_JOB_NAME": os.fsdecode(b'\xff"\n' + b"n" * 5000)}
    report = run(tmp_path, "true", env=odd)
    assert (report["run_id"], report["scheduler"]["job_name"]) == ("8" * 255, '?"\n' + "n" * 252)
    [stored] = json.loads(proctally("dump", "--format=json").stdout)["reports"]
    assert stored["scheduler"] == report["scheduler"]
