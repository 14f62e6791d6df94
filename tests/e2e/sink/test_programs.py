"""Programs and steps in the sink."""

import pytest

import released
from agents import PATIENTLY
from program_rows import rows_of
from sink_server import report
from support import proctally, read_reports
from workers import LOAD

from .test_kept_totals import wait_until_kept


def test_what_an_agent_pushed_is_served_whole_after_a_kill(sink, tmp_path):
    proctally("run", "-q", "--job=etl", "--sink", sink.url, *PATIENTLY, "--dump", tmp_path / "run.json", "--",
              "sh", "-c", f"{LOAD} touch 20 sleep 300; {LOAD} sleep 300; :")
    sink.restart()
    (sent,), (served,) = read_reports(tmp_path / "run.json"), sink.reports()
    for name in ("command", "programs", "steps", "memory_peak"):
        assert served[name] == sent[name]
    assert sink.totals()["programs"] == sent["programs"]


def worker(number, seq=1, **fields):
    rows = [{"program": "java", "processes": 1, "cpu_ns": 100 * seq, "rss_peak_bytes": number, "running": 1},
            {"program": f"only{seq}", "cpu_ns": 1}]
    return report(f"w{number}", seq=seq, counters={"cpu_ns": 100 * seq + 1}, programs=rows, **fields)


@pytest.mark.parametrize("count", [3, 50], ids=["scanned", "kept"])
def test_totals_sum_the_latest_programs_of_each_worker(sink, count):
    sink.push(*map(worker, range(count)))
    if count > 32:
        wait_until_kept(sink)
    sink.push(worker(0, 2, state="exited"), *(worker(number, 2) for number in range(1, count)))
    sink.push(report("older-agent", counters={"cpu_ns": 7}))
    assert sink.totals()["programs"] == sorted([
        {"program": "java", "processes": count, "cpu_ns": 200 * count, "rss_peak_bytes": count - 1,
         "running": count - 1},
        {"program": "only2", "cpu_ns": count},
        {"program": "(unattributed)", "cpu_ns": 7},
    ], key=lambda row: -row["cpu_ns"])


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"programs": [{"cpu_ns": 1}]}, '"program" is missing'),
        ({"programs": [{"program": "a", "cpu_ns": -1}]}, '"cpu_ns" must be a whole number'),
        ({"programs": [{"program": f"p{number}"} for number in range(257)]}, "limit of 256"),
        ({"steps": [{"command": "a"}]}, '"start_ms" is missing'),
        ({"steps": ["a"]}, "must be an object"),
    ],
)
def test_a_bad_list_is_refused_by_name(sink, fields, cause):
    (rejection,) = sink.push(report(**fields), status=400)["rejected"]
    assert cause in rejection["error"]


@released.needs_release
def test_the_released_sink_accepts_a_report_that_has_them(start_sink, tmp_path):
    sink = start_sink(wrapper=released.SINK_WRAPPER)
    proctally("run", "-q", "--job=etl", "--sink", sink.url, *PATIENTLY, "--dump", tmp_path / "run.json", "--",
              "sh", "-c", "sleep 0.2; :")
    (sent,), (served,) = read_reports(tmp_path / "run.json"), sink.reports()
    assert "sh" in rows_of(sent) and served["counters"] == sent["counters"]
