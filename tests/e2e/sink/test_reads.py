"""Pull, jobs, history and metrics."""

import json
import re
import subprocess

import pytest

from sink_server import report
from support import wait_for

HDFS, FILE = (f'fs_read_bytes{{scheme="{scheme}",source="hadoop"}}' for scheme in ("hdfs", "file"))


def test_pull_by_name_or_by_key(sink):
    maps = {"counters": {HDFS: 1, FILE: 2, "fs_read_bytes_more": 4, "cpu_ns": 8}, "gauges": {"rss_bytes": 16}}
    sink.push(*(report(worker, approximate={"cpu_ns": "low"}, **maps) for worker in "ab"))
    page = sink.get("/v1/pull", job="etl", key=["fs_read_bytes", "rss_bytes"], worker="b")
    wanted = {"counters": {HDFS: 1, FILE: 2}, "gauges": {"rss_bytes": 16}, "peaks": {}, "summaries": {}}
    assert page["totals"] == wanted
    assert page["reports"] == [report("b", run_id="", **wanted)]
    assert sink.totals(key='fs_read_bytes{source="hadoop",scheme="hdfs"}')["counters"] == {HDFS: 2}
    assert sink.totals(key="cpu_ns")["approximate"] == {"cpu_ns": "low"}


def test_the_latest_run_is_the_last_to_start_not_the_last_to_arrive(sink):
    sink.push(report(run_id="to@night", started_ms=2, counters={"cpu_ns": 2}))
    sink.push(report(run_id="", started_ms=1, counters={"cpu_ns": 1}))
    assert sink.get("/v1/pull", job="etl")["run_id"] == "to@night"
    assert sink.totals(run_id="")["counters"] == {"cpu_ns": 1}
    assert sink.totals("etl@to@night")["counters"] == {"cpu_ns": 2}


def test_a_route_takes_the_addresses_that_tables_print_and_an_exact_name_first(sink):
    names = [("team", "prod"), ("team@prod", ""), ("a", "b@c"), ("a@b", "c")]
    sink.push(*(report(job=job, run_id=run_id) for job, run_id in names))
    for address, name in [("team@prod", names[1]), ("team\\@prod", names[1]), ("a@b@c", names[2]),
                          ("a\\@b@c", names[3])]:
        [found] = sink.get("/v1/pull", job=address)["reports"]
        assert (found["job"], found["run_id"]) == name


def test_pages_hold_each_attempt_once_while_more_arrive(sink):
    first = [(f"w{number // 3:02}", f"a{number:02}") for number in range(50)]
    sink.push(*(report(worker, attempt=attempt, counters={"cpu_ns": 1}) for worker, attempt in first))
    seen, page = [], {"next": ""}
    while "next" in page:
        page = sink.get("/v1/pull", job="etl", limit=7, cursor=page["next"])
        assert len(page["reports"]) <= 7 and page["totals"]["counters"] == {"cpu_ns": 50}
        seen += [(one["worker"], one["attempt"]) for one in page["reports"]]
        sink.push(report(f"early{len(seen)}"), report(run_id="newer", started_ms=9999))
    assert seen[:50] == first and len(seen) == 50
    assert len(sink.reports(run_id="", worker="w03", limit=1)) == 3
    assert "next" not in sink.get("/v1/pull", job="etl", run_id="", worker="w03", limit=3)


def test_jobs_counts_workers_by_their_latest_attempt(sink):
    sink.push(*(report(job=f"job{number}") for number in range(5)))
    sink.push(
        report("retried", attempt="z", state="exited", started_ms=10, counters={"cpu_ns": 1, "app:x": 1}),
        report("retried", attempt="a", started_ms=20, time_ms=9000, counters={"cpu_ns": 2}),
        report("left", attempt="z", state="exited", started_ms=30),
        report("left", attempt="a", state="detached", started_ms=40),
    )
    jobs = sink.jobs(limit=2)
    assert [run["job"] for run in jobs] == ["etl", "job4", "job3", "job2", "job1", "job0"]
    assert jobs[0]["workers"] == {"running": 1, "exited": 0, "failed": 0, "detached": 1, "lost": 0}
    assert (jobs[0]["attempts"], jobs[0]["started_ms"], jobs[0]["time_ms"]) == (4, 10, 9000)
    assert jobs[0]["totals"]["counters"] == {"cpu_ns": 3}


def test_jobs_lists_the_latest_run_of_each_job_as_runs_come_and_go(start_sink):
    def latest(**parameters):
        return [f"{run['job']}@{run['run_id']}" for run in sink.jobs(latest=1, limit=1, **parameters)]

    sink = start_sink()
    starts = [("a", "2", 20), ("b", "1", 10), ("a", "1", 10), ("c", "1", 10), ("b", "2", 20)]
    sink.push(*(report(job=job, run_id=run, started_ms=start, state="exited") for job, run, start in starts))
    assert latest() == ["b@2", "c@1", "a@2"] and latest(job="a") == ["a@2"]
    sink.push(report("w1", job="a", run_id="1", started_ms=30))
    sink.push(report("w1", job="b", run_id="1", started_ms=5))
    assert latest() == ["b@2", "c@1", "a@1"]
    sink.options += ("--retention", "1ms")
    sink.restart()
    wait_for(lambda: latest() == ["a@1", "b@1"], "retention")


def test_history_has_a_line_for_each_attempt_and_key(sink):
    for seq, gauges in enumerate([{}, {"app:load": 0.5}, {"app:load": -1, "other": 1}]):
        timed = {"seq": seq, "time_ms": 5000 + seq, "elapsed_ms": seq, "gauges": gauges}
        sink.push(*(report(worker, counters={"cpu_ns": seq * 10}, **timed) for worker in "aab"))
    lines = sink.pages("/v1/history", "lines", job="etl", key=["cpu_ns", "app:load"], limit=1)
    assert [(line["worker"], line["key"]) for line in lines] == [
        (worker, key) for worker in "ab" for key in ("cpu_ns", "app:load")
    ]
    assert lines[0]["points"] == [[5000, 0, 0], [5001, 1, 10], [5002, 2, 20]]
    assert lines[1]["points"] == [[5001, 1, 0.5], [5002, 2, -1]]
    (line,) = sink.get("/v1/history", job="etl", worker="b", key="cpu_ns", since_ms=5002)["lines"]
    assert line["points"] == [[5002, 2, 20]]


def test_a_day_of_history_is_thinned_as_it_ages(sink):
    day = [
        report(seq=second, elapsed_ms=second * 1000, counters={"cpu_ns": second})
        for second in range(0, 86401, 5)
    ]
    sink.push(*day[:9000])
    sink.push(*day[9000:])
    seconds = [point[2] for point in sink.get("/v1/history", job="etl", key="cpu_ns")["lines"][0]["points"]]
    due = set()
    for step, kept in (5, 300), (10, 1800), (60, 4 * 3600), (600, 86400):
        due |= set(range(86400 - kept, 86401, step))
    assert seconds == sorted(seconds) and due <= set(seconds)
    assert len(seconds) <= len(due) + 120 // 5  # what has expired since the last sweep


@pytest.mark.parametrize(
    "target, status, cause",
    [
        ("/v1/pull", 400, '"job" is missing'),
        ("/v1/pull?job=nope", 404, 'job "nope"'),
        ("/v1/history?job=etl&run_id=nope", 404, 'no run "nope"'),
        ("/v1/pull?job=etl&runid=1", 400, 'unknown parameter "runid"'),
        ("/v1/pull?job=etl&job=etl", 400, "twice"),
        ("/v1/pull?job=etl%00x", 400, "NUL"),
        ("/v1/pull?job=etl&limit=-1", 400, '"limit"'),
        ("/v1/pull?job=etl&cursor=x", 400, '"cursor"'),
        ("/v1/pull?job=etl&key=1a", 400, '"key"'),
        ("/v1/pull?job=etl" + "&key=app:a_name_of_usual_length" * 65, 400, "limit of 64"),
        ("/v1/push", 405, "POST"),
        ("/v2/%ff", 404, "no route"),
    ],
    ids=lambda value: str(value)[:32],
)
def test_a_bad_read_names_its_cause(sink, target, status, cause):
    sink.push(report())
    reply = sink.request("GET", target)
    assert reply.status == status and cause in reply.json()["error"]


def check_with_promtool(sink):
    text = sink.request("GET", "/metrics").body
    result = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert result.returncode == 0, result.stderr


def test_the_sink_counts_its_own_work(sink):
    bodies = [json.dumps({"reports": reports}) for reports in ([report(), {}], [report()], [{}])]
    assert [sink.request("POST", "/v1/push", body).status for body in bodies] == [200, 200, 400]
    check_with_promtool(sink)
    own = {key.removeprefix("proctally_sink_"): value for key, value in sink.metrics().items()}
    expected = {
        "pushes_total": 3,
        "push_bytes_total": sum(map(len, bodies)),
        "reports_total": 2,
        "stale_reports_total": 1,
        "rejected_reports_total": 2,
        "rejected_requests_total": 1,
        "scrapes_total": 1,
        "queue_depth": 0,
        "push_seconds_count": 3,
        "scrape_seconds_count": 1,
    }
    assert {key: own[key] for key in expected} == expected
    for name in "push_seconds", "scrape_seconds":
        for rank in "0.5", "0.9", "0.99":
            assert 0 < own[f'{name}{{quantile="{rank}"}}'] <= own[f"{name}_sum"] * 1.01


def test_restarts_do_not_add_series(sink):
    sink.push(*(report(attempt=str(n), state="exited", counters={"cpu_ns": 10**9}) for n in range(1000)))
    samples = {key: value for key, value in sink.metrics().items() if key.startswith("proctally_cpu")}
    assert samples == {'proctally_cpu_seconds_total{job="etl",worker="w0"}': 1000}


def test_a_quiet_run_leaves_metrics_and_stays_in_the_store(start_sink):
    sink = start_sink("--metrics-window", "200ms")
    sink.push(report())
    wait_for(lambda: not any("etl" in key for key in sink.metrics()))
    assert len(sink.reports()) == 1


def test_metrics_holds_every_running_run_and_the_newest_ended_ones(start_sink):
    def shown(query=""):
        text = sink.request("GET", f"/metrics?{query}").body.decode()
        omitted = re.search(r"^proctally_sink_metrics_omitted_runs (\d+)", text, re.M)[1]
        return sorted(re.findall(r'^proctally_worker_running{.*run_id="(\w+)"', text, re.M)), int(omitted)

    sink = start_sink("--metrics-max-ended", "3")
    sink.push(*(report(run_id=f"live{number}") for number in range(4)), report(job="other", run_id="0"))
    sink.push(report(job="other", run_id="0", seq=2, state="exited"))
    for number in range(1, 6):
        sink.push(*(report(worker, run_id=str(number), state="exited") for worker in "ab"))
    live = ["live0", "live1", "live2", "live3"]
    assert shown() == (["4", "4", "5", "5", *live], 4)
    assert shown("job=etl") == (["4", "4", "5", "5", *live], 3)
    assert shown("job=other") == shown("run_id=0") == (["0"], 0)
    assert shown("job=etl&run_id=1") == (["1", "1"], 0)
    sink.options += ("--metrics-max-ended", "0")
    sink.restart()
    assert shown() == (sorted(["0", *"12345" * 2, *live]), 0)


@pytest.mark.parametrize(
    "name",
    ["a) (b", "\"'\\", "two\nlines\x1b[2J", "</script><script>", "=1+1", "'; DROP TABLE runs;--", "é &%+#😀"],
)
def test_names_stay_text(sink, name):
    escaped = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    key = f'app:rows{{mount="{escaped}"}}'
    sent = report(name, job=name, run_id=name, host=name, labels={"team": name}, counters={key: 1})
    sink.push(sent)
    (got,) = sink.reports(name, run_id=name, worker=name, key=key)
    assert {field: got[field] for field in sent} == sent
    assert sink.get("/v1/history", job=name)["lines"][0]["worker"] == name
    jobs = sink.request("GET", "/v1/jobs")
    assert jobs.json()["jobs"][0]["job"] == name
    assert b"<" not in jobs.body and b"\x1b" not in jobs.body
    assert jobs.headers["X-Content-Type-Options"] == "nosniff"
    assert any(f'worker="{escaped}"' in sample for sample in sink.metrics())
    check_with_promtool(sink)
