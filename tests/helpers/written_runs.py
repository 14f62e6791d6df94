"""Runs written by a test, and the three kinds of source that can hold them."""

import itertools
import json
import time
from contextlib import ExitStack

import pytest

from sink_server import SinkServer
from support import proctally
from written_journals import write_journals
from written_reports import GIB, SECOND, write_document

HOUR = 3600
DAY = 24 * HOUR
MONTH_AGO_MS = (int(time.time()) - 30 * DAY) * 1000
attempts = itertools.count(1)


def attempt(start, seconds=100, *, job="etl", worker="w", code=0, cpu=50, peak=GIB, **fields):
    """One that started `start` seconds after a moment a month ago, and has ended with that code."""
    started_ms = MONTH_AGO_MS + round(start * 1000)
    counters = {"cpu_ns": round(cpu * SECOND), **fields.pop("counters", {})}
    return {
        "job": job, "worker": worker, "attempt": f"a{next(attempts)}", "seq": 5, "state": "exited",
        "exit": {"code": code}, "started_ms": started_ms, "time_ms": started_ms + round(seconds * 1000),
        "elapsed_ms": round(seconds * 1000), **fields,
        "counters": counters, "peaks": {"footprint_peak_bytes": peak},
    }


def running(report):
    """An earlier report of that attempt, which stays running however slow the test is."""
    fields = {"seq": 1, "state": "running", "time_ms": int(time.time() * 1000), "report_interval_ms": 10**7}
    return {**{name: value for name, value in report.items() if name != "exit"}, **fields}


def steps(**seconds):
    """Steps that follow one another."""
    starts = itertools.accumulate(seconds.values(), initial=0)
    return [{"command": name, "start_ms": round(start * 1000), "elapsed_ms": round(length * 1000)}
            for (name, length), start in zip(seconds.items(), starts)]


def ask(command, *arguments, **options):
    return json.loads(proctally(command, *arguments, "--format", "json", **options).stdout)


def runs(*arguments, **options):
    return ask("runs", *arguments, **options)["runs"]


@pytest.fixture(params=["file", "directory", "sink"])
def hold(request, tmp_path):
    """Puts reports into a source of each kind in turn, and returns its name."""
    with ExitStack() as started:
        def put(*reports):
            if request.param == "file":
                return write_document(tmp_path / "runs.json", *reports)
            if request.param == "directory":
                return write_journals(tmp_path / "kept", *reports)
            sink = started.enter_context(SinkServer(tmp_path))
            sink.push(*reports)
            return sink.url

        yield put
