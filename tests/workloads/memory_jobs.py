"""memory_jobs.py subprocess|pool MIB: a Python job that holds about that much while it starts children."""

import multiprocessing
import subprocess
import sys
import time

HOLD_S = 2
size_bytes = int(sys.argv[2]) << 20


def run_commands() -> None:
    """Until it calls exec, each child shows all of its parent's memory as its own."""
    for _ in range(50):
        subprocess.run(["true"], check=True)


def measure_rows(_: int) -> int:
    """Reading a row changes its reference count, so the child copies the page that the row is on."""
    total = sum(len(row) for row in rows)
    everyone.wait()
    time.sleep(HOLD_S)
    return total


if sys.argv[1] == "subprocess":
    held = b"x" * size_bytes
    run_commands()
else:
    rows = [b"%2000d" % number for number in range(size_bytes // 2048)]
    context = multiprocessing.get_context("fork")
    everyone = context.Barrier(3)
    with context.Pool(3) as pool:
        pool.map(measure_rows, range(3), chunksize=1)
