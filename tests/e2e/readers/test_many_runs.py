"""Readers of a source with more jobs and runs than a table shows."""

import csv
import io
import re

import pytest

import released
from agents import dump
from sink_server import SinkServer
from support import proctally
from written_journals import write_journals
from written_reports import report, write_document

JOBS = 230


def two_runs_each():
    return [report("w", job=f"j{n}", run_id=run_id, time_ms=1_700_000_100_000 + n * 60_000,
                   counters={"cpu_ns": n})
            for run_id in ("old", "new") for n in range(JOBS)]


@pytest.fixture(params=["file", "directory", "sink", pytest.param("0.1.0", marks=released.needs_release)])
def source(request, tmp_path):
    if request.param == "file":
        yield write_document(tmp_path / "d.json", *two_runs_each())
    elif request.param == "directory":
        yield write_journals(tmp_path / "kept", *two_runs_each())
    else:
        with SinkServer(tmp_path, wrapper=released.SINK_WRAPPER if request.param == "0.1.0" else ()) as sink:
            sink.push(*two_runs_each())
            yield sink.url


def test_tables_stop_at_the_newest_jobs_and_say_so_while_scripts_get_all(source):
    every = [f"j{n}" for n in range(JOBS)]
    for command in "dump", "top":
        some, whole = proctally(command, source), proctally(command, source, "--all")
        assert re.findall(r"(j\d+)@new", some.stdout) == every[-200:] and "add --all" in some.stderr
        assert re.findall(r"(j\d+)@new", whole.stdout) == every and whole.stderr == ""
    assert [(each["job"], each["run_id"]) for each in dump(source)["reports"]] == [(j, "new") for j in every]
    rows = csv.DictReader(io.StringIO(proctally("dump", source, "--format", "csv").stdout))
    assert [row["job"] for row in rows if row["key"] == "cpu_ns"] == every
    assert proctally("dump", source, "--worker", "w").stdout.count("Job j") == JOBS
    assert "at least 10 jobs; choose one" in proctally("size", source, status=1).stderr
    if released.PRESENT:
        for form in "json", "csv", "prometheus":
            arguments = ("dump", source, "--format", form)
            assert proctally(*arguments).stdout == released.proctally(*arguments).stdout
