"""Totals over seeded trees of waited, unwaited and orphaned processes, sampled as they come and go."""

import random

import pytest

from workers import LOAD, PIPES, run, tell

pytestmark = pytest.mark.parametrize("seed", range(4))

QUICK = ["--interval=3ms", "--report-interval=10ms"]
BRANCHES = ["( %s; true )", "{ ( %s; true ) & }", "( ( %s; true ) & )", "{ ( %s ) | sleep 0.004; }"]
ENDINGS = ["", "leave sleep 2", "crowd 2 2 1 sleep 3"]


def tree(chance, endings, depth=4):
    """A shell script, and how many bytes it writes."""
    parts = []
    for _ in range(chance.randint(1, 4)):
        if depth > 0 and chance.random() < 0.55:
            script, written = tree(chance, endings, depth - 1)
            parts.append((chance.choice(BRANCHES) % script, written))
        else:
            burn, written, sleep = chance.randint(0, 6), chance.randint(1, 9999), chance.randint(0, 6)
            steps = f"burn {burn} write {written} sleep {sleep} {chance.choice(endings)}"
            parts.append((f"{LOAD} {steps}", written))
    return "; ".join(script for script, _ in parts), sum(written for _, written in parts)


def test_run_counts_every_byte_once(tmp_path, seed):
    script, written = tree(random.Random(seed), ENDINGS)
    report = run(tmp_path, *QUICK, "--linger=1m", "--", "sh", "-c", script)
    assert report["counters"]["io_write_bytes"] == written


def test_watch_is_exact_with_the_tracer_and_never_too_high_without(spawn, attach, source, seed):
    script, written = tree(random.Random(seed), [*ENDINGS, "ignored 2 1"])
    worker = spawn("sh", "-c", f"echo ready; read line; {script}", **PIPES)
    agent = attach(worker, *QUICK, *source)
    tell(worker)
    counted = agent.finish()[0]["counters"]["io_write_bytes"]
    assert counted <= written if source else counted == written
