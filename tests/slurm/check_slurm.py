"""Jobs on a real Slurm, with no flag but the job's name at most. `make test-slurm` names this file."""

import json
import re
from pathlib import Path

import pytest

from slurm.jobs import finish, requests, sbatch, shell, submit, wait_for_jobs, workers
from support import MIB, proctally, wait_for
from workers import Agent


def test_a_batch_script_has_the_request_that_sbatch_was_given():
    job_id = sbatch("proctally run -- load burn 20",
                    "--mem=2G --cpus-per-task=4 --job-name=fit --account=physics")
    [report] = workers("load").values()
    assert (report["run_id"], requests(workers("load"))) == (job_id, {"0": (4, 2048)})
    assert report["scheduler"] == {"name": "slurm", "job_name": "fit", "user": "root", "account": "physics",
                                   "queue": "main", "step": "batch"}


def test_two_steps_and_their_script_are_told_apart_in_one_run():
    job_id = sbatch("srun proctally run -- load burn 20\n" * 2 + "proctally run -- load burn 20",
                    "--nodes=2 --ntasks=3 --cpus-per-task=2 --mem=600M")
    reports = workers("load")
    assert {report["run_id"] for report in reports.values()} == {job_id}
    assert requests(reports) == {"0": (2, 300), "1": (2, 300), "2": (2, 600),
                                 "1.0": (2, 300), "1.1": (2, 300), "1.2": (2, 600), "batch.0": (4, 600)}
    assert "--ntasks=3\n" in proctally("size", "--job=load", "--format=slurm").stdout


def test_an_array_is_sized_from_its_third_task():
    script = "proctally run -- load touch $((SLURM_ARRAY_TASK_ID == 3 ? 90 : 10)) sleep 300"
    array_id = sbatch(script, "--array=1-4 --mem=200M")
    listed = shell(f"squeue --noheader --states=all --array --format='%K %A' --jobs={array_id}").stdout
    tasks = dict(line.split() for line in listed.splitlines())
    assert sorted(tasks) == ["1", "2", "3", "4"]
    for task, job_id in tasks.items():
        [report] = workers(f"load@{job_id}").values()
        assert (report["scheduler"]["array_id"], report["scheduler"]["array_task"]) == (array_id, task)
        assert requests({report["worker"]: report}) == {"0": (1, 200)}
    advice = json.loads(proctally("size", "--job=load", "--format=json").stdout)
    assert 90 * MIB < advice["memory_bytes"]["used"] < 100 * MIB and advice["workers_at_once"] == 1
    assert advice["memory_bytes"]["basis"].endswith("task 3")


@pytest.mark.parametrize("launcher", ["mpirun.openmpi", "mpirun.mpich", "srun --mpi=pmi2"])
def test_the_ranks_in_an_allocation_are_its_workers(launcher):
    job_id = sbatch(f"{launcher} proctally run -- load burn 20",
                    "--nodes=2 --ntasks-per-node=2 --ntasks=4 --cpus-per-task=2 --mem-per-cpu=50M")
    reports = workers("load")
    assert {report["run_id"] for report in reports.values()} == {job_id}
    assert requests(reports) == {str(rank): (2, 100) for rank in range(4)}


def test_a_step_and_two_launches_of_mpirun_keep_their_workers_apart():
    sbatch("srun proctally run -- true\n" + "mpirun.openmpi proctally run -- true\n" * 2, "--ntasks=2")
    reports = workers("true")
    assert len(reports) == 6 and {"0", "1"} < set(reports)
    assert len({report["scheduler"]["step"] for report in reports.values()}) == 3


@pytest.mark.parametrize("tasks, option", [(1, "mem"), (3, "mem-per-cpu")])
def test_sbatch_accepts_what_size_prints_and_grants_it(tasks, option):
    script = "srun proctally run --interval 20ms -- load touch 60 burn 300"
    sbatch(script, f"--ntasks={tasks} --mem=2G")
    advice = json.loads(proctally("size", "--job=load", "--format=json").stdout)
    lines = proctally("size", "--job=load", "--format=slurm").stdout
    assert f"#SBATCH --{option}=" in lines
    job_id = sbatch(lines + script)
    assert re.search(rf"NumTasks={tasks} ", shell(f"scontrol show job {job_id}").stdout)
    reports = workers(f"load@{job_id}")
    assert len(reports) == tasks
    for report in reports.values():
        assert 0 <= report["request"]["host:memory"] - advice["request"]["host:memory"] < 2 * MIB
        assert "host:memory" not in report.get("exceeded", {})


def test_tasks_are_counted_although_srun_is_inside_a_run():
    sbatch("proctally run --job both -- srun proctally run --job both -- load burn 300", "--ntasks=2")
    totals = json.loads(proctally("dump", "--job=both", "--format=json").stdout)["totals"]
    assert len(workers("both")) == 3 and totals["counters"]["cpu_ns"] > 600e6


def test_a_task_that_is_requeued_and_then_cancelled_reports_both_attempts():
    def attempts():
        printed = proctally("dump", "--job=sleep", "--format=json", status=None).stdout
        return json.loads(printed)["reports"] if printed else []

    job_id = submit("srun proctally run -- sleep 600")
    wait_for(attempts, "the first attempt", pause=0.2)
    shell(f"scontrol requeue {job_id}")
    wait_for(lambda: "PENDING" in shell(f"squeue --jobs={job_id} --format=%T").stdout, pause=0.2)
    # slurmd refuses a job that starts again within the second in which it was killed.
    shell(f"scontrol update job={job_id} StartTime=now+2")
    wait_for(lambda: len(attempts()) == 2, "the second attempt", timeout=300, pause=0.2)
    shell(f"scancel {job_id}")
    wait_for_jobs()
    assert [(r["run_id"], r["worker"], r["exit"]) for r in attempts()] == [(job_id, "0", {"signal": 15})] * 2


def test_a_run_around_srun_alone_says_that_it_misses_the_tasks():
    assert "srun proctally run" in shell("proctally run -- srun true").stderr


def test_a_job_that_a_task_submitted_is_not_taken_for_that_tasks_step():
    sbatch("srun true\nsrun sbatch --cpus-per-task=3 --wrap 'proctally run -- true'")
    wait_for_jobs()
    assert workers("true")["0"]["scheduler"]["step"] == "batch"


def test_the_preset_counts_every_job_on_the_node(spawn, tmp_path):
    agent = Agent(spawn, tmp_path, "watch", "--preset=slurm", "--interval=50ms", "--report-interval=100ms")
    # Each process stays until the agent has been seen to have it.
    hold = "sh -c 'load burn 200; until [ -e $0 ]; do sleep 0.1; done'"
    steps = submit(f"srun {hold} first\nsrun {hold} second", "--job-name=steps --ntasks=2 --mem=400M")
    script = submit(f"{hold} second", "--job-name=script --cpus-per-task=3 --mem=1G")
    for worker_names, gate in ((("0", "1"), "first"), (("1.0", "1.1"), "second")):
        for name in worker_names:
            agent.wait(lambda report: report["counters"]["cpu_ns"] >= 200e6, job="steps", worker=name)
        agent.wait(lambda report: report["counters"]["cpu_ns"] >= 200e6, job="script")
        Path(gate).touch()
    finish(steps)
    wait_for(lambda: not agent.reports(state="running"))
    runs = {(report["job"], report["run_id"]) for report in agent.stop()}
    assert runs == {("steps", steps), ("script", script)}
    assert set(workers("steps")) == {"batch", "0", "1", "1.0", "1.1"}
    assert requests(workers("steps")) == {name: (1, 200) for name in ("0", "1", "1.0", "1.1")}
    assert requests(workers("script")) == {"batch": (3, 1024)}
    assert agent.log.read_text() == ""
