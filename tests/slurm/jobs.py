"""Submits jobs to the cluster that with-cluster has started, and reads back what was counted."""

import json
import subprocess
from pathlib import Path

from support import MIB, proctally, wait_for


def shell(script, status=0):
    result = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def submit(script, *options):
    """Returns the job's id. The script may begin with #SBATCH lines."""
    path = Path(f"job{len(list(Path().glob('job*.sh')))}.sh")
    path.write_text(f"#!/bin/bash -e\n{script}\n")
    return shell(f"sbatch --parsable {' '.join(options)} {path}").stdout.strip()


def wait_for_jobs():
    wait_for(lambda: not shell("squeue --noheader").stdout, "the queue to empty", timeout=300, pause=0.2)


def finish(job_id):
    """Waits for every job, and checks that this one, or each task of it, succeeded."""
    wait_for_jobs()
    states = shell(f"squeue --noheader --states=all --array --format=%T --jobs={job_id}").stdout.split()
    assert set(states) == {"COMPLETED"}, [path.read_text() for path in Path().glob("slurm-*.out")]
    return job_id


def sbatch(script, *options):
    return finish(submit(script, *options))


def workers(job, *source):
    """The reports of the job's latest run, by worker. Each must have had one attempt."""
    reports = json.loads(proctally("dump", *source, "--job", job, "--format=json").stdout)["reports"]
    by_name = {report["worker"]: report for report in reports}
    assert len(by_name) == len(reports), [report["worker"] for report in reports]
    return by_name


def requests(reports):
    """Cores and MiB, by worker."""
    return {name: (report["request"]["host:cpu"] / 1000, report["request"]["host:memory"] / MIB)
            for name, report in reports.items() if "request" in report}
