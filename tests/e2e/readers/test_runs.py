"""`runs`, JOB~N and runs with no id, alike for a dump file, a state directory and a sink."""

import csv
import io
import os
import random
import re
import time

import pytest

import released
from sink_server import SinkServer
from support import proctally
from written_journals import write_journals
from written_reports import GIB, SECOND
from written_runs import DAY, HOUR, MONTH_AGO_MS, ask, attempt, running, runs, steps


def attempts_of(*arguments):
    return sorted(report["attempt"] for report in ask("dump", *arguments)["reports"])


def three_nights(*options, run=proctally, job="etl"):
    for night in range(3):
        run("run", "--quiet", "--job", job, *options, "--", "head", "-c", f"{night + 1}M", "/dev/zero")


def test_a_job_that_is_typed_three_times_is_three_runs(tmp_path):
    """No other test may run this job: a live worker of it would give these workers different names."""
    with SinkServer(tmp_path) as sink:
        three_nights("--sink", sink.url, "--flush-timeout", "60s", job="thrice")
        assert runs() == runs(sink.url)
        for source in [], [sink.url]:
            listed = runs(*source)
            assert {(run["run_id"], run["attempts"], run["state"]) for run in listed} == {("", 1, "exited")}
            assert [run["totals"]["counters"]["io_write_bytes"] >> 20 for run in listed] == [3, 2, 1]
            for back, run in enumerate(listed):
                for name in f"thrice~{back}", run["ref"]:
                    totals = ask("dump", *source, "--job", name)["totals"]
                    assert totals["counters"] == run["totals"]["counters"]
            assert re.findall(r"^thrice~(\d)", proctally("runs", *source).stdout, re.M) == list("012")
            for command in "dump", "top":
                assert proctally(command, *source, "--job", "thrice").stdout.count("exit 0") == 1
            assert proctally("dump", *source, "--job", "thrice@").stdout.count("exit 0") == 3
            lines = ask("history", *source, "--job", "thrice~1")["lines"]
            assert len({line["attempt"] for line in lines}) == 1
        assert sink.totals("thrice")["counters"]["io_write_bytes"] >> 20 == 6


@released.needs_release
def test_the_stable_outputs_of_a_run_with_no_id_are_those_of_the_release(tmp_path):
    with (SinkServer(tmp_path / "old", wrapper=released.SINK_WRAPPER) as old,
          SinkServer(tmp_path / "new") as new):
        three_nights("--sink", old.url, "--flush-timeout", "60s", run=released.proctally)
        reports = old.reports()
        new.push(*reports)
        assert len(reports) == 3
        for path in "/v1/pull", "/v1/jobs":
            assert new.get(path, job="etl") == old.get(path, job="etl")
        for source in [], [new.url], [old.url]:
            for form in "json", "csv", "prometheus", "hadoop":
                for job in [], ["--job", "etl"]:
                    arguments = ("dump", *source, *job, "--format", form)
                    assert proctally(*arguments).stdout == released.proctally(*arguments).stdout
            assert ask("size", *source, "--job", "etl")["attempts"] == 3
            assert ask("diff", *source, "etl", "etl")["keys"]["attempts"]["b"] == 3
        assert proctally("dump", old.url, "--job", "etl").stdout.count("exit 0") == 1
        assert "upgrade a sink of release 0.1.0" in proctally("runs", old.url, status=1).stderr


CUTS = {
    "a retry stays": [[attempt(0, code=1), attempt(200)], [attempt(400)]],
    "an hour parts failures": [[attempt(0, code=1), attempt(HOUR + 99, code=1)], [attempt(2 * HOUR + 199)]],
    "workers in turn": [[attempt(start, worker=name) for start, name in zip(starts, "abc")]
                        for starts in ((0, 200, 400), (600, 800, 1000))],
    "not while one runs": [[attempt(0, 3 * HOUR, worker="long"), attempt(0), attempt(2 * HOUR)]],
    "nor while it is heard from": [[running(attempt(0, worker="long")), attempt(0), attempt(DAY)]],
    "after one that was lost": [[{**attempt(0), "state": "detached", "exit": None}], [attempt(DAY)]],
    "a start together": [[attempt(0, worker="b")], [attempt(200, worker="a"), attempt(200, worker="b")]],
}


def test_a_run_with_no_id_is_cut_where_nothing_runs_and_a_success_repeats_or_an_hour_passes(hold):
    source = hold(*({**one, "job": job} for job, parts in CUTS.items() for part in parts for one in part))
    listed = runs(source)
    for job, parts in CUTS.items():
        found = [attempts_of(source, "--job", run["ref"]) for run in listed if run["job"] == job]
        assert found[::-1] == [sorted(one["attempt"] for one in part) for part in parts], job


def test_names_that_look_like_a_choice_are_found_first(hold):
    old, new, tilde, at = attempt(0), attempt(DAY), attempt(5, job="etl~1"), attempt(9, job="team@prod")
    source = hold(old, new, tilde, at, attempt(DAY, job="team@prod"))
    assert attempts_of(source, "--job", "etl~1") == [tilde["attempt"]]
    assert attempts_of(source, "--job", "etl~1~0") == [tilde["attempt"]]
    assert attempts_of(source, "--job", "etl~01") == [old["attempt"]]
    assert attempts_of(source, "--job", "team@prod~1") == [at["attempt"]]
    assert [run["job"] for run in runs(source, "--job", "etl~1")] == ["etl~1"]
    assert attempts_of(source, "--job", runs(source, "--job", "team@prod")[1]["ref"]) == [at["attempt"]]
    assert len(runs(source, "--job", r"team\@prod")) == 2 and len(runs(source, "--job", "team@prod~1")) == 1
    for name, message in (("etl~2", "go back to ~2"), ("etl~" + "9" * 30, "go back"),
                          ("lte~1", "no job"), ("etl@2001-01-01T00:00:00.000Z", "has no run")):
        assert message in proctally("dump", source, "--job", name, status=1).stderr
    assert 'no job "lte"' in proctally("runs", source, "--job", "lte", status=1).stderr


def test_of_runs_that_start_together_every_source_takes_the_same_one_for_the_latest(hold):
    source = hold(*(attempt(0, run_id=run_id) for run_id in ("10", "9", "11")))
    assert [run["run_id"] for run in runs(source)] == ["9", "11", "10"]
    assert [ask("dump", source, "--job", job)["reports"][0]["run_id"]
            for job in ("etl", "etl~0")] == ["9"] * 2


def test_filters_read_labels_the_scheduler_and_the_host(hold):
    source = hold(
        attempt(0, run_id="a", labels={"team": "ads"}, scheduler={"user": "ann"}, host="n1"),
        attempt(DAY, run_id="b", labels={"team": "ads", "role": "driver"}, worker="d", host="n1"),
        attempt(DAY, run_id="b", labels={"team": "ads", "role": "executor"}, worker="e", host="n2", code=3),
        attempt(20 * DAY, 5 * DAY, run_id="c", labels={"user": "bo"}, scheduler={"user": "ann"}),
    )
    day = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(MONTH_AGO_MS // 1000 + HOUR))
    for options, expected in (
        ("--label team=ads", "ba"), ("--label user=ann", "a"), ("--label user=bo", "c"),
        ("--label host=n2", "b"),
        ("--label team=ads --label role=driver", "b"), ("--label role=driver --label host=n2", ""),
        ("--since 7d", "c"), ("--since 1d", ""), ("--last 2", "cb"), ("--state failed", "b"),
        ("--until 20d", "ba"), (f"--until {day.replace(' ', 'T')}", "a"), ("--job etl@b", "ba"),
    ):
        assert "".join(run["run_id"] for run in runs(source, *options.split())) == expected, options
    (both,) = runs(source, "--state", "failed")
    assert (both["labels"], both["workers"], both["elapsed_ms"]) == ({"team": "ads"}, 2, 100_000)


@pytest.mark.parametrize("option, message", [
    ("--since=01-12-26", "neither an age"),
    ("--since=yesterday", "neither an age"), ("--since=2026-02-30", "no day"), ("--last=0", "--last"),
    ("--state=well", "not running"), ("--label=team", "--label"),
])
def test_a_bad_option_is_a_usage_error(option, message):
    assert message in proctally("runs", option, status=2).stderr


def test_the_table_has_local_times_and_trends_and_csv_has_inert_labels(tmp_path):
    source = write_journals(tmp_path / "kept", *(
        attempt(night * DAY, seconds, labels={"note": "=1+1", "state": "a,b"}, scheduler={"user": "ann"})
        for night, seconds in enumerate([10, 40, 80])))
    text = proctally("runs", source, env={**os.environ, "TZ": "NPT-5:45"}).stdout
    assert time.strftime("%F %H:%M NPT", time.gmtime(MONTH_AGO_MS // 1000 + 345 * 60)) in text
    low, middle, high = re.search(r"^etl +([▁-█]{3}) 40.0 s", text, re.M)[1]
    assert low < middle < high
    rows = list(csv.DictReader(io.StringIO(proctally("runs", source, "--format", "csv").stdout)))
    assert [row["elapsed_ms"] for row in rows] == ["80000", "40000", "10000"]
    assert {(row["note"], row["label_state"], row["state"], row["user"]) for row in rows} == {
        ("'=1+1", "a,b", "exited", "ann")}


def array(array_id, start, peaks):
    return [attempt(start + task, run_id=str(array_id + len(peaks) - 1 - task), peak=peak,
                    scheduler={"name": "slurm", "array_id": str(array_id), "array_task": str(task + 1)})
            for task, peak in enumerate(peaks)]


def test_the_tasks_of_an_array_are_one_run_and_are_sized_from_the_hungriest(hold):
    source = hold(*array(100, 0, [GIB] * 3), *array(200, DAY, [GIB, GIB, 5 * GIB, GIB]))
    new, old = runs(source)
    assert (new["run_id"], new["tasks"], new["workers"], old["tasks"]) == ("200", 4, 4, 3)
    assert (new["elapsed_ms"], new["totals"]["counters"]["cpu_ns"]) == (103_000, 200 * SECOND)
    for name in "etl", "etl~0", new["ref"]:
        memory = ask("size", source, "--job", name)["memory_bytes"]
        assert memory["used"] == 5 * GIB and "task 3" in memory["basis"]
    assert "--ntasks=1\n" in proctally("size", source, "--format", "slurm").stdout
    assert ask("size", source, "--job", "etl@200")["memory_bytes"]["used"] == GIB
    assert ask("dump", source, "--job", "etl~1")["totals"]["counters"] == old["totals"]["counters"]
    assert len(ask("dump", source, "--job", "etl")["reports"]) == 1
    assert f"--job {new['ref']} shows them all" in proctally("dump", source, "--job", "etl").stderr
    refused = proctally("report", source, "--job", "etl~1", "--output", "-", status=1)
    assert "name one, like etl@100" in refused.stderr
    assert ask("usage", source)["rows"][0]["runs"] == 7


def test_size_covers_the_last_runs_for_cores_and_for_memory_apart(hold):
    source = hold(attempt(0, peak=9 * GIB), attempt(DAY, peak=4 * GIB), attempt(2 * DAY, cpu=300),
                  attempt(3 * DAY))
    advice = ask("size", source, "--job", "etl", "--last", "3")
    assert (advice["runs"], advice["memory_bytes"]["used"], advice["cores"]["used"]) == (3, 4 * GIB, 3)
    assert advice["request"] == {
        "host:cpu": ask("size", source, "--job", "etl~1")["request"]["host:cpu"],
        "host:memory": ask("size", source, "--job", "etl~2")["request"]["host:memory"],
    }
    assert runs(source)[2]["ref"] in advice["memory_bytes"]["basis"]
    assert ask("size", source, "--job", "etl~1", "--last", "9")["memory_bytes"]["used"] == 9 * GIB
    assert "memory      1.00 GiB" in proctally("size", source).stdout


def test_a_step_that_is_slower_marks_its_run_although_the_whole_stays_within_its_noise(hold):
    noise, nights = random.Random(17), []
    for night in range(20):
        usual = {"get": 300, "sort": 100, "put": 300}
        times = {name: seconds * noise.uniform(0.95, 1.05) for name, seconds in usual.items()}
        times["sort"] *= 1.3 if night == 14 else 1
        crashed = night == 9
        nights.append(attempt(night * DAY, 5 if crashed else sum(times.values()), code=int(crashed),
                              run_id=f"n{night}", steps=[] if crashed else steps(**times)))
    source = hold(*nights)
    (marked,) = [run for run in runs(source) if "changes" in run]
    assert marked["run_id"] == "n14" and [change["step"] for change in marked["changes"]] == ["sort"]
    assert runs(source, "--job", "etl@n14", "--last", "1") == [marked]
    assert re.findall(r"^etl@(\w+) .*! step (\w+) \+[23]\d%", proctally("runs", source).stdout,
                      re.M) == [("n14", "sort")]


def test_on_a_crowded_host_a_steps_cpu_time_marks_the_run_and_its_elapsed_time_marks_none(hold):
    noise, nights = random.Random(3), []
    for night in range(20):
        ran = steps(**{name: noise.uniform(100, 170) for name in ("get", "sort", "put")})
        for step in ran:
            more = 1.3 if (night, step["command"]) == (14, "sort") else 1
            step["cpu_ns"] = round(noise.uniform(95, 105) * more * SECOND)
        elapsed_ms, cpu_ns = (sum(step[field] for step in ran) for field in ("elapsed_ms", "cpu_ns"))
        nights.append(attempt(night * DAY, elapsed_ms / 1000, cpu=cpu_ns / SECOND, steps=ran))
    marks = re.findall(r"^etl~(\d+) .*! (.*?) [+-]", proctally("runs", hold(*nights)).stdout, re.M)
    assert marks == [("5", "CPU of step sort")]


def test_a_mark_names_the_program_or_the_wait_that_changed(hold):
    def night(number, network=10, gzip=20):
        waits = {'wall_ns{state="running"}': 90 * SECOND, 'wall_ns{state="network"}': network * SECOND}
        programs = [{"program": "gzip", "cpu_ns": gzip * SECOND}, {"program": "sort", "cpu_ns": 30 * SECOND}]
        return attempt(number * DAY, 90 + network, cpu=30 + gzip, counters=waits, programs=programs)

    source = hold(*map(night, range(6)), night(6, network=60), night(7, gzip=45), night(8))
    causes = [{change["figure"]: change["cause"] for change in run.get("changes", [])}
              for run in runs(source)]
    assert causes[:3] == [{}, {"cpu_ns": "program gzip +25.0 s"}, {"elapsed_ms": "time in network +50.0 s"}]
    assert not any(causes[3:])


def test_a_reader_with_no_local_match_tries_the_sink_in_the_environment_and_says_so(tmp_path):
    with SinkServer(tmp_path) as sink:
        sink.push(attempt(0, job="far"), attempt(DAY, job="far"), attempt(0, job="near"))
        options = {"env": {**os.environ, "PROCTALLY_SINK": sink.url}}
        assert len(runs(**options)) == 3
        proctally("run", "-q", "--job", "near", "--", "true")
        for command in "dump", "top", "runs", "usage", "size", "history":
            assert f"PROCTALLY_SINK, {sink.url}" in proctally(command, "--job", "far", **options).stderr
            assert "PROCTALLY_SINK" not in proctally(command, "--job", "near", **options).stderr, command
        assert proctally("diff", "far~1", "far", **options).stdout.startswith("A: far~1")
        assert "<html" in proctally("report", "--job", "far~1", "--output", "-", **options).stdout
        missing = proctally("dump", "--job", "none", status=1, **options)
        assert f'no job "none" in {sink.url}' in missing.stderr
        named = proctally("dump", tmp_path / "state/proctally", "--job", "far", status=1, **options)
        assert "PROCTALLY_SINK" not in named.stderr


def test_a_list_that_starts_at_a_named_run_starts_there_though_runs_overlap(hold):
    """The requeued run started first, and is the latest."""
    source = hold(attempt(0, run_id="requeued", code=1), attempt(DAY, run_id="other", peak=2 * GIB),
                  attempt(2 * DAY, run_id="requeued"), *(attempt(day * DAY, job="bare") for day in range(3)))
    for name, listed in (("etl~1", ["other"]), ("etl@other", ["other"]), ("bare@", [""] * 3),
                         ("etl~0", ["requeued", "other"]), ("etl@requeued", ["requeued", "other"])):
        assert [run["run_id"] for run in runs(source, "--job", name)] == listed
    assert ask("size", source, "--job", "etl@other", "--last", "1")["memory_bytes"]["used"] == 2 * GIB
