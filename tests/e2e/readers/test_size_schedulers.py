"""What `size` and the findings make of steps, arrays and executors."""

import json
import os

import pytest

from support import MIB, proctally
from workers import load
from written_reports import SECOND, report, write_document


def worker(name, start, seconds, mib=100, **fields):
    return report(name, seconds, started_ms=1_700_000_000_000 + int(start * 1000),
                  counters={"cpu_ns": int(seconds * SECOND)}, peaks={"footprint_peak_bytes": mib * MIB},
                  **fields)


def advise(folder, form, *reports):
    return proctally("size", write_document(folder / "d.json", *reports), "--format", form).stdout


def step(number):
    return {"scheduler": {"name": "slurm", "step": str(number)}}


@pytest.mark.parametrize("ending", [{"exit": {"signal": 9}}, {"exit": {"code": 0}}])
def test_executors_that_replace_others_do_not_add_to_the_count(tmp_path, ending):
    """`watch` has seen each end a little after the start of the replacement."""
    executors = [worker("executor-1", 0, 100), worker("executor-2", 0, 100),
                 worker("executor-3", 0, 41, **ending), worker("executor-4", 0, 61, **ending),
                 worker("executor-5", 40, 60), worker("executor-6", 60, 40)]
    assert "spark.executor.instances=4\n" in advise(tmp_path, "spark", worker("driver", 0, 100), *executors)
    advice = json.loads(advise(tmp_path, "json", *executors))
    assert (advice["workers"], advice["workers_at_once"]) == (6, 4)
    assert advice["memory_bytes"]["job_total"] == 4 * advice["memory_bytes"]["request"]


def test_executors_that_join_later_do_add(tmp_path):
    executors = [worker(f"executor-{n}", 20 * n, 100 - 20 * n) for n in range(4)]
    assert "spark.executor.instances=4\n" in advise(tmp_path, "spark", *executors)


def test_a_driver_is_sized_apart_from_its_executors(tmp_path):
    path = write_document(tmp_path / "d.json", worker("driver", 0, 100, 4000, scheduler={"step": "driver"}),
                          worker("executor-1", 0, 100, 700, scheduler={"step": "executor"}))
    for options, mib in (([], 700), (["--worker=driver"], 4000)):
        advice = json.loads(proctally("size", path, "--format=json", *options).stdout)
        assert (advice["workers"], advice["memory_bytes"]["used"]) == (1, mib * MIB)
    assert "--worker driver" in proctally("size", path).stdout


@pytest.mark.parametrize("second_start, tasks", [(50, 3), (10, 5)])
def test_steps_need_room_together_only_if_they_ran_together(tmp_path, second_start, tasks):
    reports = [worker("batch", 0, 100, **step("batch")),
               *(worker(str(n), 0, 50, **step(0)) for n in range(2)),
               *(worker(f"1.{n}", second_start + 15 * n, 10, **step(1)) for n in range(3))]
    assert f"#SBATCH --ntasks={tasks}\n" in advise(tmp_path, "slurm", *reports)


def test_a_straggler_is_found_among_its_own_step(tmp_path):
    reports = [worker("batch", 0, 900, **step("batch")), worker("2.0", 500, 400, **step(2)),
               *(worker(str(n), 0, 20, **step(0)) for n in range(8)),
               *(worker(f"1.{n}", 20, 400 if n == 3 else 100, **step(1)) for n in range(4))]
    path = write_document(tmp_path / "d.json", *reports)
    dump = json.loads(proctally("dump", path, "--format=json").stdout)
    assert [finding["worker"] for finding in dump["findings"]] == ["1.3"]


def test_ranks_that_happened_not_to_overlap_are_all_counted(tmp_path):
    ranks = [worker(str(n), n, 0.5, exit={"code": n % 2}) for n in range(4)]
    assert "#SBATCH --ntasks=4\n" in advise(tmp_path, "slurm", *ranks)


@pytest.mark.parametrize("task_variables", [
    lambda task: {"SLURM_JOB_ID": f"88{task}", "SLURM_PROCID": "0", "SLURM_ARRAY_JOB_ID": "884",
                  "SLURM_ARRAY_TASK_ID": f"{task}"},
    lambda task: {"LSB_JOBID": "52", "LSB_JOBINDEX": f"{task}"},
], ids=["slurm", "lsf"])
def test_an_array_is_sized_from_its_hungriest_task(tmp_path, task_variables):
    job = f"--job={tmp_path.name}"
    for task, mib in enumerate([10, 20, 90, 10], 1):
        proctally("run", job, "--interval=20ms", "--", *load(f"touch {mib} sleep 200"),
                  env={**os.environ, **task_variables(task)})
    memory = json.loads(proctally("size", job, "--format=json").stdout)["memory_bytes"]
    assert 90 * MIB <= memory["used"] < 100 * MIB and memory["basis"].endswith("task 3")
    lines = proctally("size", job, "--format=slurm").stdout
    assert "--ntasks=1\n" in lines and f"--mem={memory['request'] // MIB}M\n" in lines
    assert proctally("size", job).stdout.startswith(f"Each task of {tmp_path.name}@array:")
