"""The manual's examples for schedulers and CI, as they stand but for the sink's address and credentials."""

import json
import re
import shlex
import signal
import textwrap
from pathlib import Path

import pytest

from sink_server import SinkServer
from slurm.jobs import finish, requests, shell, submit, workers
from support import MIB, ROOT, proctally, wait_for


def blocks(page, heading, sink=None):
    text = (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    if sink:
        text = re.sub(r"https?://sink\.example:9788", sink.url, text)
        text = re.sub(r"^export PROCTALLY_TOKEN_FILE=.*\n", "", text, flags=re.MULTILINE)
    return re.findall(r"^```\w+\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def show(script, status=0):
    """`make test-slurm TESTS=-s` prints what a user would read."""
    printed = shell(script, status).stdout
    print(f"\n{textwrap.indent(script, '$ ')}{printed}")
    return printed


def write_program(name, script):
    Path(name).write_text(f"#!/bin/sh\n{script}\n")
    Path(name).chmod(0o755)


@pytest.fixture
def sink(tmp_path):
    with SinkServer(tmp_path) as server:
        yield server


def test_a_slurm_job():
    script, questions = blocks("schedulers.md", "A Slurm job")
    write_program("prepare", "exec load write 1000000 burn 100")
    write_program("fit", "exec load touch 120 burn 1500")
    Path("fit.sh").write_text(script)
    job_id = finish(shell("sbatch --parsable fit.sh").stdout.strip())
    assert requests(workers("fit")) == {"1.0": (2, 1024), "1.1": (2, 1024)}
    printed = show(questions)
    assert f"fit@{job_id}" in printed and "#SBATCH --ntasks=2\n" in printed


def test_a_whole_slurm_cluster(sink, spawn):
    command, _ = blocks("cluster.md", "Start an agent on each node", sink)
    [questions] = blocks("cluster.md", "Ask the sink", sink)
    agent = spawn(*shlex.split(command))
    hold = "load touch 50 burn 500 sleep 0; until [ -e done ]; do sleep 0.1; done"
    jobs = [submit(hold, "--job-name=fit --account=physics --cpus-per-task=4 --mem=4G"),
            submit(f"srun sh -c '{hold}'", "--job-name=align --account=biology --ntasks=2 --mem=400M")]

    def usage():
        printed = proctally("usage", sink.url, "--by=account", "--format=json", status=None).stdout
        return {row["name"]: row for row in json.loads(printed or '{"rows": []}')["rows"]}

    def has_used(account, cpu_ns):
        return usage().get(account, {}).get("cpu_ns", 0) >= cpu_ns

    wait_for(lambda: has_used("physics", 0.5e9) and has_used("biology", 1e9), "both jobs", 120, pause=0.5)
    Path("done").touch()
    finish(jobs[0])
    wait_for(lambda: workers("fit", sink.url)["batch"]["state"] == "exited")
    agent.send_signal(signal.SIGTERM)
    assert agent.wait(60) == 0

    seconds = workers("fit", sink.url)["batch"]["elapsed_ms"] / 1000
    assert usage()["physics"]["requested_cpu_ns"] == pytest.approx(4 * seconds * 1e9)
    assert usage()["physics"]["requested_memory_byte_seconds"] == pytest.approx(4096 * MIB * seconds)
    printed = show(questions)
    assert all(word in printed for word in ("physics", "biology", "align", "#SBATCH --mem="))


def test_mpi():
    [script] = blocks("schedulers.md", "MPI")
    write_program("solve", "exec load touch 30 burn 300")
    assert "4 workers" in show(f"export OMPI_MCA_rmaps_base_oversubscribe=1\n{script}")
    assert sorted(workers("solve")) == ["0", "1", "2", "3"]


def test_snakemake():
    snakefile, script = blocks("schedulers.md", "Snakemake")
    Path("Snakefile").write_text(snakefile)
    shell("for sample in a b c; do seq 500000 >$sample.txt; done")
    assert "Each of the 3 workers of job sort@" in show(script)
    assert requests(workers("sort")) == {f"{sample}.sorted": (2, 1e9 / MIB) for sample in "abc"}


def test_a_ci_gate(sink):
    """The benchmark sleeps, so that its time varies little on a busy host."""
    _, step = blocks("ci.md", "Against the last ten runs", sink)
    script = textwrap.dedent(step.partition("run: |\n")[2])

    def workflow(number, branch, benchmark, status=0, attempt=1):
        write_program("bench", f"exec load {benchmark}")
        Path("summary.md").write_text("")
        variables = (f"GITHUB_RUN_ID={number} GITHUB_RUN_ATTEMPT={attempt} GITHUB_JOB=bench "
                     f"GITHUB_REF_NAME={branch} GITHUB_STEP_SUMMARY=summary.md "
                     f"XDG_STATE_HOME=$PWD/runner-{number}-{attempt}")
        shell(f"export {variables}\n{script}", status)
        return Path("summary.md").read_text()

    usual = "touch 40 sleep 2000"
    for number in range(1, 11):
        workflow(number, "main", usual)
    print(worse := workflow(11, "7/merge", "touch 120 sleep 2000", status=1))
    assert "bench@11" in worse and "memory" in worse.lower()
    assert "bench@11.2" in workflow(11, "7/merge", "touch 40 sleep 500", attempt=2)
