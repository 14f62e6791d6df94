"""Documents written by a test, for what readers make of reports that no real worker gives on demand."""

import itertools
import json
import time

SECOND = 10**9
GIB = 1 << 30
attempts = itertools.count(1)


def report(worker, seconds=100, **fields):
    """An attempt that has just ended well. Each starts after the one before.

    One that is given as running stays so for hours, however slow the test is.
    """
    number = next(attempts)
    state = fields.get("state", "exited")
    return {
        "job": "etl", "worker": worker, "attempt": f"a{number}", "seq": 1, "state": state,
        "started_ms": 1_700_000_000_000 + number, "time_ms": int(time.time() * 1000),
        "elapsed_ms": int(seconds * 1000), "report_interval_ms": 3_600_000,
        **({"exit": {"code": 0}} if state == "exited" else {}), **fields,
    }


def write_document(path, *reports):
    path.write_text(json.dumps({"format": 1, "reports": reports}))
    return path
