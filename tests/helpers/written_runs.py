"""Runs written by a test, and what readers say of them."""

import itertools
import json
import time

from support import proctally
from written_reports import GIB, SECOND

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
    # As in an agent's reports, the series come last.
    return {**fields, **{name: value for name, value in report.items() if name not in ("exit", *fields)}}


def steps(**seconds):
    """Steps that follow one another."""
    starts = itertools.accumulate(seconds.values(), initial=0)
    return [{"command": name, "start_ms": round(start * 1000), "elapsed_ms": round(length * 1000)}
            for (name, length), start in zip(seconds.items(), starts)]


def ask(command, *arguments, **options):
    return json.loads(proctally(command, *arguments, "--format", "json", **options).stdout)


def runs(*arguments, **options):
    return ask("runs", *arguments, **options)["runs"]
