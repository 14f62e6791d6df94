"""`watch --preset`, on stand-ins. tests/slurm and tests/spark have the real processes."""

import signal
import sys
from pathlib import Path

import pytest

from private_host import PrivateHost
from support import MIB, proctally, wait_for
from workers import FAST, PIPES, heard

STAND_IN = Path(__file__).with_name("spark_stand_in.py")
DRIVER = "-Xmx1g org.apache.spark.deploy.SparkSubmit --master spark://head:7077"
EXECUTOR = "org.apache.spark.executor.CoarseGrainedExecutorBackend --executor-id {} --cores 2 --app-id {} --x"


class Node(PrivateHost):
    def watch(self, *options):
        return super().watch(*FAST, *options)

    def worker(self, variables, *command):
        command = command or ["sh", "-c", "echo ready; read line"]
        process = self.start("env", *variables.split(), *command, **PIPES)
        assert heard(process) == "ready"
        return process

    def java(self, action, arguments, variables=""):
        named_java = ["bash", "-c", 'exec -a java "$@"', "-", sys.executable]
        return self.worker(f"PYTHONHOME={sys.prefix} {variables}", *named_java, STAND_IN, action,
                           *arguments.split())


@pytest.fixture
def node(spawn, tmp_path):
    return Node(spawn, tmp_path)


def names(agent, count):
    wait_for(lambda: len(agent.reports()) >= count, f"{count} workers")
    agent.fresh(25)
    return sorted((report["job"], report["run_id"], report["worker"]) for report in agent.reports())


def test_an_unknown_preset_is_refused():
    assert "spark, slurm or yarn" in proctally("watch", "--preset=mesos", status=2).stderr


def test_check_says_in_words_what_each_rule_of_a_preset_finds():
    checked = proctally("check", "--no-bpf", "--preset=slurm", "--preset=spark").stdout
    rules = checked.split("What each rule finds now\n")[1].splitlines()[::2]
    assert [rule.strip() for rule in rules] == [
        "preset spark: executors", "preset spark: drivers", "preset spark: application masters on YARN",
        "preset slurm: batch scripts and tasks of srun"]


def test_check_counts_only_the_entries_that_the_config_has(tmp_path):
    (tmp_path / "agent.yaml").write_text(f"preset: spark\nworkers: [{{cgroup: /{tmp_path.name}-absent}}]\n")
    result = proctally("check", "--no-bpf", "--config", tmp_path / "agent.yaml")
    assert "is valid, with 1 under workers:" in result.stdout and "waiting" not in result.stderr


def test_a_slurm_script_gives_its_request_up_to_its_steps(node):
    job = ("SLURM_JOB_ID=7 SLURM_JOB_NAME=fit SLURM_CPUS_ON_NODE=4 SLURM_TASKS_PER_NODE=2 "
           "SLURM_MEM_PER_CPU=100")
    agent = node.watch("--preset=slurm")
    node.worker(f"{job} SLURM_PROCID=0")
    node.worker("SLURM_JOB_ID=8 SLURM_JOB_NAME=salloc")
    assert agent.wait(worker="batch")["request"] == {"host:cpu": 4000, "host:memory": 400 * MIB}
    for step, task in ((0, 0), (0, 1), (1, 0)):
        node.worker(f"{job} SLURM_STEP_ID={step} SLURM_PROCID={task}")
    assert names(agent, 4) == [("fit", "7", worker) for worker in ("0", "1", "1.0", "batch")]
    requests = {report["worker"]: report.get("request") for report in agent.reports()}
    share = {"host:cpu": 2000, "host:memory": 200 * MIB}
    assert requests == {"batch": None, "0": share, "1": share, "1.0": share}

    node.stop(agent)
    again = node.watch("--preset=slurm")
    names(again, 4)
    assert {r["attempt"]: r.get("request") for r in again.reports()} == {
        r["attempt"]: r.get("request") for r in agent.reports()}


def test_yarn_containers_are_found_and_an_idle_preset_is_silent(node):
    agent = node.watch("--preset=yarn", "--preset=spark")
    node.worker("CONTAINER_ID=container_e3_14_0002_01_000005")
    node.worker("CONTAINER_ID=container_e3_14_0003_01_000001 PROCTALLY_JOB=etl")
    node.worker("CONTAINER_ID=toolbox")
    node.java("", EXECUTOR.format(1, "application_14_0004"), "CONTAINER_ID=container_e3_14_0004_01_000002")
    node.java("", "-Xmx1g org.apache.spark.deploy.yarn.ApplicationMaster --class Etl",
              "CONTAINER_ID=container_e3_14_0004_01_000001")
    assert names(agent, 4) == [
        ("etl", "application_14_0003", "container_e3_14_0003_01_000001"),
        ("spark", "application_14_0004", "driver"),
        ("spark", "application_14_0004", "executor-1"),
        ("yarn", "application_14_0002", "container_e3_14_0002_01_000005"),
    ]
    idle = node.watch("--preset=slurm", "--preset=yarn", "--job=other")
    idle.wait(lambda report: report["seq"] > 150, job="other")
    assert idle.log.read_text() == ""


def test_each_spark_driver_joins_the_executors_that_are_connected_to_it(node):
    agent = node.watch("--preset=spark")
    for port, application in ((5001, "app-1"), (5002, "app-2")):
        node.java(f"listen:{port}", DRIVER, f"SPARK_USER=of-{application}")
    for port, application in ((5002, "app-2"), (5001, "app-1")):
        node.java(f"connect:{port}", EXECUTOR.format(0, application))
    assert names(agent, 4) == [("spark", application, worker)
                               for application in ("app-1", "app-2") for worker in ("driver", "executor-0")]
    assert agent.wait(worker="driver", run_id="app-2")["scheduler"]["user"] == "of-app-2"
    assert agent.wait(worker="executor-0")["request"] == {"host:cpu": 2000}


def test_a_spark_driver_with_no_executor_here_is_asked_for_its_id(node):
    agent = node.watch("--preset=spark")
    node.java("ui:4041", DRIVER)
    node.java("", "-Xmx1g org.apache.spark.deploy.SparkSubmit --master yarn --deploy-mode cluster etl.jar")
    assert names(agent, 1) == [("spark", "app-from-the-ui", "driver")]


def test_a_driver_that_ends_with_no_id_is_named_in_a_warning(node):
    agent = node.watch("--preset=spark")
    driver = node.java("ui:4040", DRIVER.replace("--master", "--conf spark.ui.port=7000 --master"))
    node.java("", EXECUTOR.format(0, "another"))
    assert names(agent, 1) == [("spark", "another", "executor-0")]
    driver.stdin.close()
    wait_for(lambda: "ended before it had an application's id" in agent.log.read_text())


def test_a_reload_keeps_the_requests_and_adds_a_preset(node, tmp_path):
    config = tmp_path / "agent.yaml"
    config.write_text("preset: slurm\n")
    agent = node.watch("--config", config)
    node.worker("SLURM_JOB_ID=9 SLURM_JOB_NAME=fit SLURM_PROCID=0 SLURM_CPUS_ON_NODE=4 SLURM_MEM_PER_NODE=50")
    node.worker("CONTAINER_ID=container_14_0002_01_000005")
    attempt = agent.wait(job="fit")["attempt"]
    config.write_text("preset: [slurm, yarn]\nrequest: cpu=1\n")
    node.signal(agent, signal.SIGHUP)
    agent.wait(job="yarn")
    assert agent.fresh(attempt=attempt)["request"] == {"host:cpu": 1000, "host:memory": 50 * MIB}
    node.stop(agent)


def test_local_spark_applications_are_runs_of_their_own(node):
    agent = node.watch("--preset=spark")
    for _ in range(2):
        node.java("", "-Xmx1g org.apache.spark.deploy.SparkSubmit --master local[2] etl.py")
    (_, first, worker), (_, second, _) = names(agent, 2)
    assert worker == "driver" and first.startswith("local-") and first != second
