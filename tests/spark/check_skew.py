"""The findings on four real executors, with and without skew. `make test-spark` names this file."""

import json
import os
from collections import Counter

import pytest

from spark.launch import ENVIRONMENT
from support import AGENT, ROOT, needs_root, proctally
from workers import PID_NAMESPACE, require_tracer

RULE = {
    "name": "executor-${id}",
    "match": r"ExecutorBackend.*--executor-id (?<id>\d+).*--app-id (?<app>\S+)",
    "run_id": "${app}",
}

# One agent traces I/O and the other does not. Both stay until they have seen the executors end.
SCRIPT = """
    "$0" watch --config agent.yaml --job traced --dump traced.json --trace-fs & traced=$!
    "$0" watch --config agent.yaml --job plain --dump plain.json & plain=$!
    "$@"
    while grep -q '"state": *"running"' traced.json plain.json; do sleep 0.2; done
    kill $traced $plain
    wait
"""


def shuffle_bytes_read(folder):
    """By Spark's own account."""
    [log] = (folder / "events").glob("app-*")
    read = Counter()
    for event in map(json.loads, log.read_text().splitlines()):
        if event["Event"] == "SparkListenerTaskEnd":
            metrics = event["Task Metrics"]["Shuffle Read Metrics"]
            name = "executor-" + event["Task Info"]["Executor ID"]
            read[name] += metrics["Remote Bytes Read"] + metrics["Local Bytes Read"]
    return read


def stragglers(path):
    dump = json.loads(proctally("dump", path, "--format", "json").stdout)
    assert len(dump["reports"]) == 4
    print("", path.name, *(f"{each['worker']} {each['text']}" for each in dump["findings"]), sep="\n  ")
    return {each["worker"]: each["cause"] for each in dump["findings"] if each["kind"] == "straggler"}


@needs_root
@pytest.mark.parametrize("times", [10, 1])
def test_only_an_executor_that_reads_far_more_shuffle_data_is_a_straggler(spawn, tmp_path, times):
    require_tracer()
    (tmp_path / "agent.yaml").write_text(json.dumps({"workers": [RULE]}))
    # Executors work in a folder under Spark's home.
    for name in ("bin", "jars", "python"):
        (tmp_path / name).symlink_to(next(ENVIRONMENT.glob(f"lib/python3*/site-packages/pyspark/{name}")))
    variables = {**os.environ, "SPARK_HOME": str(tmp_path), "SPARK_SCALA_VERSION": "2.13",
                 "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": str(ENVIRONMENT / "bin/python")}
    job = spawn(*PID_NAMESPACE, "sh", "-ec", SCRIPT, AGENT, ENVIRONMENT / "bin/python",
                ROOT / "tests/spark/skewed_job.py", tmp_path, times, cwd=tmp_path, env=variables)
    assert job.wait(1800) == 0

    (most, most_bytes), *others = shuffle_bytes_read(tmp_path).most_common()
    assert [most_bytes / count for _, count in others] == pytest.approx([times] * 3, rel=0.05)
    expected = {most: "more_data"} if times > 1 else {}
    assert stragglers(tmp_path / "traced.json") == expected
    # Spark receives with recv(), which only tracing counts. Without it, nobody else may take the blame.
    assert set(stragglers(tmp_path / "plain.json")) <= set(expected)
