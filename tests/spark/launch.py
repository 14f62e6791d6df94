"""Runs the Spark job under the agent, for its test and its benchmark."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

from spark.webhdfs import webhdfs_server
from support import proctally, read_reports

ENVIRONMENT = Path(os.environ.get("SPARK_ENV", "/nonexistent"))


def run_job(folder, *options, wrapper=()):
    python, dump = ENVIRONMENT / "bin/python", folder / "dump.json"
    variables = {**os.environ, "PYSPARK_PYTHON": str(python), "SPARK_LOCAL_IP": "127.0.0.1"}
    with webhdfs_server() as server:
        result = proctally(
            "run",
            "--job",
            "spark",
            "--dump",
            dump,
            "--state-dir",
            folder / "state",
            "--linger",
            "60s",
            *options,
            "--",
            *wrapper,
            python,
            Path(__file__).with_name("job.py"),
            folder,
            server.url,
            env=variables,
            cwd=folder,
            timeout=900
        )
    return SimpleNamespace(
        dump=dump,
        report=read_reports(dump)[0],
        log=result.stderr,
        uploaded=server.received,
        inside=json.loads((folder / "inside.json").read_text()),
    )
