"""Steps that one run's samples saw and another's missed are not taken for a change."""

import pytest

from written_reports import write_document
from written_runs import DAY, ask, attempt, runs

MS = 10**6
UNNAMED = "(short-lived children of sh)"


def job(day, *steps, unnamed_ms=0, root_ms=2, traced=False):
    """Each step is its name, elapsed time and CPU time, in milliseconds."""
    listed, cpu_ms, end_ms = [], {"sh": root_ms, **({UNNAMED: unnamed_ms} if unnamed_ms else {})}, 0
    for name, elapsed_ms, used_ms in steps:
        listed.append({"command": name, "start_ms": end_ms, "elapsed_ms": elapsed_ms, "cpu_ns": used_ms * MS,
                       **({"exit": {"code": 0}} if traced else {})})
        cpu_ms[name] = cpu_ms.get(name, 0) + used_ms
        end_ms += elapsed_ms
    return attempt(day * DAY, end_ms / 1000, cpu=sum(cpu_ms.values()) / 1000, run_id=f"d{day}", steps=listed,
                   programs=[{"program": name, "cpu_ns": used_ms * MS} for name, used_ms in cpu_ms.items()])


@pytest.fixture
def blamed(tmp_path):
    """The steps or programs that are named for a figure, which must be the same in both directions."""
    def names(a, b, key="elapsed_ns", kind="step"):
        files = write_document(tmp_path / "a.json", a), write_document(tmp_path / "b.json", b)
        rise, fall = ([cause["name"] for cause in ask("diff", *order)["causes"]
                       if (cause["key"], cause["kind"]) == (key, kind)] for order in (files, files[::-1]))
        assert rise == fall
        return rise

    return names


# In truth each of these has a gzip of 600 ms after its fetch, which is what a missed one is added to.
def saw_gzip(day, train_ms):
    return job(day, ("fetch", 1500, 10), ("gzip", 600, 600), ("train", train_ms, train_ms))


def missed_gzip(day, train_ms):
    return job(day, ("fetch", 2100, 10), ("train", train_ms, train_ms), unnamed_ms=600)


@pytest.mark.parametrize("key", ["elapsed_ns", "cpu_ns"])
@pytest.mark.parametrize("quick, slow", [(missed_gzip, saw_gzip), (saw_gzip, missed_gzip)])
def test_neither_a_missed_step_nor_the_one_before_it_is_blamed(blamed, quick, slow, key):
    assert blamed(quick(0, 4000), slow(1, 5000), key) == ["train"]


@pytest.mark.parametrize("kind", ["step", "program"])
def test_a_step_of_which_one_run_saw_only_the_start_is_not_blamed(blamed, kind):
    glimpsed = job(0, ("fetch", 1500, 10), ("gzip", 600, 5), ("train", 4000, 4000), unnamed_ms=595)
    assert blamed(glimpsed, saw_gzip(1, 5000), "cpu_ns", kind) == ["train"]


def test_seeing_more_rounds_of_a_loop_is_no_change(blamed):
    one = job(0, ("fetch", 2400, 10), ("gzip", 300, 300), ("train", 4000, 10), unnamed_ms=900)
    four = job(1, ("fetch", 1500, 10), *[("gzip", 300, 300)] * 4, ("train", 5000, 10))
    assert blamed(one, four) == ["train"]


def test_a_step_that_was_trimmed_from_a_full_list_is_not_new(blamed):
    usual = [(f"s{number}", 10_000, 10) for number in range(14)]
    assert blamed(job(0, *usual, ("train", 20_000, 10), ("lint", 9000, 10), traced=True),
                  job(1, *usual, ("train", 40_000, 10), ("pack", 9000, 10), traced=True)) == ["train"]


@pytest.mark.parametrize("new, before", [
    (("new", 600, 1), {}),
    (("new", 600, 1), dict(root_ms=5000)),
    (("new", 600, 600), dict(unnamed_ms=20)),
    (("new", 600, 1), dict(unnamed_ms=20, traced=True)),
    (("new", 5000, 5000), dict(unnamed_ms=30_000)),
], ids=["all was named", "the root works", "too little is unnamed", "traced", "long"])
def test_a_new_step_that_cannot_have_been_missed_is_named(blamed, new, before):
    a, b = job(0, ("fetch", 2000, 10), **before), job(1, ("fetch", 2000, 10), new, **before)
    assert blamed(a, b) == ["new"]
    assert new[2] == 1 or blamed(a, b, "cpu_ns") == ["new"]


@pytest.mark.parametrize("usual, other", [(missed_gzip, saw_gzip), (saw_gzip, missed_gzip)])
def test_a_missed_step_fails_no_gate_and_marks_no_run_but_a_slower_step_does(hold, usual, other):
    source = hold(*(usual(day, 4000) for day in range(6)), other(6, 4000), other(7, 5400))
    assert ask("diff", source, "etl@d6", "--baseline", "6")["passes"]
    figures = ask("diff", source, "etl@d7", "--baseline", "7", status=1)["figures"]
    assert {row["step"] for row in figures if row["fails"] and "step" in row} == {"train"}
    assert [run["run_id"] for run in runs(source) if run.get("changes")] == ["d7"]
