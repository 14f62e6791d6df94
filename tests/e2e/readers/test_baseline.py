"""`diff --baseline`, and Markdown."""

import re

import pytest

from odd_names import assert_inert
from support import proctally
from written_reports import GIB, write_document
from written_runs import DAY, ask, attempt, steps

USUAL_SECONDS = [100, 104, 97, 300, 101, 95, 103, 99]


def main_branch():
    return [attempt(night * DAY, seconds, run_id=f"m{night}", labels={"branch": "main"},
                    counters={"app:rows": 1000}, steps=steps(build=seconds - 20, test=20))
            for night, seconds in enumerate(USUAL_SECONDS)]


def change(name, build=80, test=20, **fields):
    fields = {"counters": {"app:rows": 1000}, "labels": {"branch": name}, **fields}
    return attempt(20 * DAY, build + test, run_id=name, steps=steps(build=build, test=test), **fields)


def failing(*arguments):
    result = ask("diff", *arguments, status=None)
    failed = [row.get("step", row["key"]) for row in result["figures"] if row["fails"]]
    assert proctally("diff", *arguments, status=None).returncode == (not result["passes"])
    return failed if result["passes"] == (not failed) else result["crash"]


def test_a_run_fails_only_above_the_spread_which_one_odd_run_does_not_widen(hold):
    source = hold(*main_branch(), change("noisy", build=88), change("slow", build=130),
                  change("fast", build=30),
                  change("test", test=27), change("fat", peak=2 * GIB), change("crash", build=1, code=2),
                  change("rows", counters={"app:rows": 1100}))

    def gate(name, *limits):
        return failing(source, f"etl@{name}", "--baseline", "8", *limits)

    assert gate("noisy") == gate("fast") == gate("rows") == []
    assert gate("slow") == ["elapsed_ns", "build"]
    assert gate("test") == ["test"]
    assert gate("fat") == ["memory_peak_bytes"]
    assert "worker w" in gate("crash")
    assert gate("rows", "--fail-above", "app:rows=5%") == ["app:rows"]
    assert gate("noisy", "--fail-above", "elapsed=1%") == []
    assert gate("slow", "--fail-above", "elapsed=60%") == gate("slow", "--fail-above", "memory=1%") == []
    result = ask("diff", source, "etl@slow", "--baseline", "3", status=1)
    assert result["baseline"] == ["etl@m7", "etl@m6", "etl@m5"]
    assert [(cause["kind"], cause["name"]) for cause in result["causes"]] == [("step", "build")]


def test_the_baseline_is_chosen_by_label_or_by_job_and_the_run_may_be_a_file(hold, tmp_path):
    others = [{**change(f"pr{number}", build=200), "started_ms": change("")["started_ms"] - 1 - number}
              for number in range(4)]
    source = hold(*main_branch(), *others, change("slow", build=130), change("1", build=130, job="pr"))
    assert failing(source, "etl", "--baseline", "4") == []
    assert "build" in failing(source, "etl", "--baseline", "4", "--label", "branch=main")
    assert "build" in failing(source, "etl@m7", "pr", "--baseline", "4")
    file = write_document(tmp_path / "pr.json", change("file", build=130))
    assert "build" in failing(source, file, "--baseline", "4", "--label", "branch=main")
    assert "only 8 runs" in proctally("diff", source, "etl@pr3", "--baseline", "9", status=1).stderr
    assert "did you mean" in proctally("diff", source, "etl", "--baseline", "2", "--fail-above", "app:row=1%",
                                       status=2).stderr


def test_a_first_run_passes_and_says_that_it_was_not_compared(hold):
    source = hold(change("first"), change("crash", code=2), change("1", job="pr"))
    gate = "--baseline", "9", "--label", "branch=main"
    for names in ["etl@first"], ["etl", "pr"]:
        result = ask("diff", source, *names, *gate, "--fail-above", "cpu=5%")
        assert (result["passes"], result["baseline"], result["figures"]) == (True, [], [])
    for form, verdict in ("table", "NOT COMPARED"), ("markdown", "**Not compared"):
        result = proctally("diff", source, "etl@first", *gate, "--format", form)
        assert result.stdout.startswith(verdict) and "no earlier run" in result.stderr
    assert "worker w" in failing(source, "etl@crash", *gate)
    assert 'no job "elt"' in proctally("diff", source, "elt", "pr", *gate, status=2).stderr


def test_a_mistyped_label_is_an_error_that_names_what_there_is(hold, tmp_path):
    source = hold(*main_branch(), change("slow", build=130), change("1", job="pr"))
    file = write_document(tmp_path / "pr.json", change("file", labels={"branch": "file", "os": "linux"}))

    def refusal(*names, label):
        result = proctally("diff", source, *names, "--baseline", "4", "--label", label, status=2)
        assert result.stdout == ""
        return result.stderr

    for names in ["etl"], ["etl@m7", "pr"]:
        assert re.search(r'"brnach".*: branch, host$', refusal(*names, label="brnach=main"))
        for value in "mian", "Main", "main ":
            assert "did you mean branch=main?" in refusal(*names, label=f"branch={value}")
    assert "branch, os, host" in refusal(file, label="so=linux")
    assert 'the label "job"' in refusal("etl", label="job=etl")


def test_a_value_that_no_run_has_passes_and_the_verdict_lists_the_values(hold):
    odd = "<b>\x1b[2J"
    source = hold(*main_branch(), change("odd", labels={"branch": odd}), change("v12"))
    for value in "master", "v13":
        gate = source, "etl@v12", "--baseline", "4", "--label", f"branch={value}"
        assert re.search(f"has branch={value}; .*: main, ", ask("diff", *gate)["not_compared"])
    table, markdown = (proctally("diff", *gate, "--format", form) for form in ("table", "markdown"))
    assert re.match(r"NOT COMPARED: .*branch=v13; .*: main, .*v12", table.stdout)
    assert re.match(r"\*\*Not compared:.*branch=v13;.*: main, .*v12", markdown.stdout)
    assert "branch=v13" in markdown.stderr
    assert_inert(table.stdout + markdown.stdout + markdown.stderr)
    assert "<b>" not in re.sub(r"`.*`", "", markdown.stdout)


def test_the_first_run_with_a_label_passes(hold, tmp_path):
    mixed = [attempt(9 * DAY, run_id="mixed", worker=name, code=1, labels={"role": name}) for name in "ab"]
    source = hold(*main_branch(), *mixed, attempt(0, job="new"))
    file = write_document(tmp_path / "pr.json", change("pr", labels={"branch": "mail", "os": "linux"}))
    for name, label in (file, "os=linux"), (file, "branch=mail"), (file, "role=a"), ("new", "branch=main"):
        result = ask("diff", source, name, "--baseline", "4", "--label", label)
        assert (result["passes"], result["baseline"]) == (True, [])


def test_a_run_is_not_its_own_baseline_when_the_file_has_one_of_its_workers(hold, tmp_path):
    late = attempt(20 * DAY + 5, run_id="pr", worker="late")
    source = hold(*main_branch(), change("pr"), late)
    file = write_document(tmp_path / "late.json", late)
    assert ask("diff", source, file, "--baseline", "2", status=None)["baseline"] == ["etl@m7", "etl@m6"]


def test_a_retry_is_named_as_what_made_a_run_long(hold):
    source = hold(*(attempt(night * DAY) for night in range(6)), attempt(7 * DAY, 1, cpu=0, code=1),
                  attempt(7 * DAY + 600))
    (change,) = ask("runs", source)["runs"][0]["changes"]
    assert change["figure"] == "elapsed_ms" and "retried" in change["cause"]
    assert "retried" in proctally("diff", source, "etl", "--baseline", "5", status=1).stderr


def test_with_a_choice_of_run_json_compares_executions_and_not_their_sum(hold):
    source = hold(attempt(0), attempt(DAY))
    result = ask("diff", source, "etl~1", "etl", "--fail-above", "cpu=1%")
    assert result["a"] == "etl~1" and result["keys"]["attempts"]["b"] == 1


@pytest.mark.parametrize("arguments",
                         [["--baseline", "5"], ["a", "b", "--label", "k=v"], ["a", "--baseline", "0"]])
def test_a_baseline_that_makes_no_sense_is_a_usage_error(arguments):
    assert "baseline" in proctally("diff", *arguments, status=2).stderr


@pytest.mark.parametrize("form",
                         [["etl@m7", "etl@slow", "--fail-above", "elapsed=9%"], ["etl", "--baseline", "8"]])
def test_markdown_has_a_verdict_and_tables_in_which_names_stay_text(tmp_path, form):
    name = "@all|<b>``x [a](b) www.example.org :tada: ~a~ #1"
    reports = [*main_branch(), change("slow", build=130)]
    for report in reports:
        report["steps"][0]["command"] = name
    text = proctally("diff", write_document(tmp_path / "d.json", *reports), *form, "--format", "markdown",
                     status=1).stdout
    assert text.startswith("**Fails:**")
    tables = [block.strip().split("\n") for block in text.split("\n\n") if block.startswith("|")]
    assert len(tables) == 2
    for heading, rule, *rows in tables:
        assert re.fullmatch(r"(\|---:?)+\|", rule)
        assert {len(re.split(r"(?<!\\)\|", row)) for row in (heading, *rows)} == {len(rule.split("|"))}
    assert "<b>" in text
    outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", text)
    assert not re.search(r"[@<\[`#]|www|:tada|~a", outside_code)
