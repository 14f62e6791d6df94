"""`watch --preset spark` on a real standalone cluster. `make test-spark` names this file."""

import json
import os
import signal
from pathlib import Path

from private_host import PrivateHost
from spark.launch import ENVIRONMENT
from support import proctally, wait_for
from workers import children_of

MASTER = "spark://127.0.0.1:7077"

APPLICATION = """
import pathlib, sys, time
from pyspark import SparkContext
context = SparkContext()
id_file = pathlib.Path(sys.argv[1])
id_file.write_text(context.applicationId)
while id_file.exists():
    time.sleep(0.2)
assert context.parallelize(range(1000), 4).sum() == 499500
context.stop()
"""


class Cluster:
    def __init__(self, spawn, folder):
        self.host, self.folder = PrivateHost(spawn, folder), folder
        self.agent = self.host.watch("--preset=spark", "--report-interval=1s")
        (folder / "application.py").write_text(APPLICATION)
        self.start("master", "spark-class", "org.apache.spark.deploy.master.Master", "--host", "127.0.0.1")
        wait_for(lambda: "ALIVE" in (folder / "master.log").read_text(), "the master", timeout=300)

    def start(self, name, *command):
        variables = {**os.environ, "PATH": f"{ENVIRONMENT}/bin:{os.environ['PATH']}",
                     "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(self.folder),
                     "SPARK_SCALA_VERSION": "2.13", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
        with (self.folder / f"{name}.log").open("wb") as log:
            return self.host.start(*command, env=variables, stdout=log, stderr=log)

    def submit(self, name, *options):
        """Returns the process, and the id that Spark gave the application."""
        id_file = self.folder / f"{name}.id"
        script = self.folder / "application.py"
        process = self.start(name, ENVIRONMENT / "bin/spark-submit", "--master", MASTER,
                             "--executor-cores", "1", "--executor-memory", "512m", *options, script, id_file)
        return process, wait_for(lambda: id_file.exists() and id_file.read_text(), "the id", timeout=300)

    def wait_for_workers(self, application_id, *names):
        def running():
            return {report["worker"] for report in self.agent.reports(run_id=application_id, state="running")}

        wait_for(lambda: running() == set(names), f"the workers {names}", timeout=300)

    def finish(self, process, application_id):
        Path(process.args[-1]).unlink()
        assert process.wait(600) == 0
        self.wait_for_workers(application_id)


def executors_of(worker):
    [jvm] = children_of(worker.pid)
    children = [int(pid) for task in Path(f"/proc/{jvm}/task").iterdir()
                for pid in (task / "children").read_text().split()]
    lines = {pid: Path(f"/proc/{pid}/cmdline").read_text().split("\0") for pid in children}
    return {line[line.index("--executor-id") + 1]: pid
            for pid, line in lines.items() if "--executor-id" in line}


def test_drivers_are_in_their_executors_runs_and_replacements_do_not_add_to_the_count(spawn, tmp_path):
    cluster = Cluster(spawn, tmp_path)

    # With no worker yet, only the driver's UI has the id.
    first, first_id = cluster.submit("first")
    cluster.wait_for_workers(first_id, "driver")

    worker = cluster.start("worker", "spark-class", "org.apache.spark.deploy.worker.Worker", "--cores", "4",
                           "--memory", "4g", "--work-dir", tmp_path / "work", MASTER)
    cluster.wait_for_workers(first_id, "driver", *(f"executor-{n}" for n in range(4)))
    cluster.agent.fresh(10, run_id=first_id, worker="executor-3")
    for number in "01":
        os.kill(executors_of(worker)[number], signal.SIGKILL)
    cluster.wait_for_workers(first_id, "driver", *(f"executor-{n}" for n in range(2, 6)))
    cluster.finish(first, first_id)

    # With no UI, only its executor has the id.
    second, second_id = cluster.submit("second", "--conf", "spark.ui.enabled=false",
                                       "--total-executor-cores", "1")
    cluster.wait_for_workers(second_id, "driver", "executor-0")
    cluster.finish(second, second_id)

    assert {report["run_id"] for report in cluster.host.stop(cluster.agent)} <= {first_id, second_id}
    print("\n" + proctally("size", f"--job=spark@{first_id}").stdout)
    reports = json.loads(proctally("dump", f"--job=spark@{first_id}", "--format=json").stdout)["reports"]
    assert len(reports) == 7
    assert all(report["request"] == {"host:cpu": 1000} for report in reports if report["worker"] != "driver")
    settings = proctally("size", f"--job=spark@{first_id}", "--format=spark").stdout
    assert "spark.executor.instances=4\n" in settings
