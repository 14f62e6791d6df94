"""What a run's view says, against `dump` and `size`, and how `report` finds the run."""

import json
import re

import pytest
from selenium.webdriver import Keys

from shown import assert_shows
from sink_server import SinkServer
from support import MIB, WORKLOADS, proctally, wait_for
from written_reports import GIB, SECOND, report
from written_runs import DAY, attempt, runs

PARTS = ["findings", "time", "tiles", "charts", "programs", "steps", "memory", "schemes", "advice"]


def dumped(sink, by):
    printed = proctally("dump", sink.url, "--job", "etl", "--by", by, "--format", "json").stdout
    return json.loads(printed)["rows"]


def assert_table(shown, rows, name_column, name, **figures):
    assert [each[name_column] for each in shown] == [row[name] for row in rows] != []
    for each, row in zip(shown, rows):
        for field, column in figures.items():
            if field not in row:
                assert each[column] == "–"
                continue
            assert_shows(each[column].replace(",", ""), row[field] * (1e6 if field.endswith("_ms") else 1))
            assert each[column].startswith("~") == (field in row.get("approximate", "").split())


@pytest.mark.needs("io-library")
def test_a_pipeline_shows_every_part_with_the_figures_of_dump_and_size(browser, sink, tmp_path):
    script = f"sleep 0.4; {WORKLOADS / 'load'} touch 48 burn 100 write {MIB} sleep 400; exit 3"
    proctally("run", "--job", "etl", "--request", "memory=256MiB", "--trace-fs", "--fs-source", "libc",
              "--interval", "50ms", "--sink", sink.url, "--flush-timeout", "60s", "--", "sh", "-c", script,
              status=3)
    proctally("report", sink.url, "--output", tmp_path / "etl.html")
    [worker] = dumped(sink, "worker")
    size = ("size", sink.url, "--job", "etl", "--format")
    advice = ["--request " + json.loads(proctally(*size, "json").stdout)["spec"],
              *(proctally(*size, name).stdout.rstrip() for name in ("slurm", "kubernetes"))]
    programs, steps, schemes = (dumped(sink, by) for by in ("program", "step", "scheme"))
    for url in sink.url, (tmp_path / "etl.html").as_uri():
        browser.visit(url, job="etl")
        ids = browser.execute_script("return [...document.querySelectorAll('main [id]')].map(e => e.id)")
        assert [each for each in ids if each in PARTS] == PARTS
        whole = sum(worker["wall_ns"].values())
        shares = dict(zip(browser.texts("#time li .name"), browser.texts("#time li b")))
        assert set(shares) == {state for state, ns in worker["wall_ns"].items() if ns / whole >= 0.005}
        for state, text in shares.items():
            assert_shows(text, worker["wall_ns"][state] / whole)
        io = {"io_read_bytes": "Read", "io_write_bytes": "Written", "cpu_ns": "CPU"}
        assert_table(browser.rows("#programs"), programs, "Program", "program",
                     rss_peak_bytes="Peak RSS", **io)
        assert_table(browser.rows("#steps"), steps, "Step", "command", elapsed_ms="Elapsed", start_ms="Start",
                     footprint_peak_bytes="Peak mem", **io)
        assert_table(browser.rows("#schemes"), schemes, "Scheme", "scheme", fs_read_bytes="Read",
                     fs_write_bytes="Written", fs_write_ops="Writes")
        assert "load" in browser.texts("#timeline .name")
        used = worker["footprint_peak_bytes"] / (256 * MIB)
        assert f"{used:.0%} of the 256 MiB" in browser.texts("#peak")[0]
        assert browser.legend("Memory by kind")["request"] == "256 MiB"
        assert browser.texts("#advice pre") == advice

    browser.press("#advice button", "Copy")
    browser.element("#table input").send_keys(Keys.CONTROL, "v")
    assert browser.place()["filter"] == advice[0]


def test_a_workers_row_is_the_sum_of_its_attempts(browser, sink):
    sink.push(*(
        report("w0", seconds, run_id="r", exit=end, peaks={"footprint_peak_bytes": peak},
               counters={"cpu_ns": seconds * SECOND, "io_read_bytes": MIB})
        for seconds, peak, end in [(30, 4 * GIB, {"signal": 9}), (10, GIB, {"code": 0})]))
    browser.visit(sink.url, job="etl")
    [row] = browser.rows()
    assert row["State"] == "SIGKILL, then exit 0" and row["CPU"] == "40.0 s"
    assert_table([{**row, "Worker": "w0"}], dumped(sink, "worker"), "Worker", "worker", cpu_ns="CPU",
                 elapsed_ms="Elapsed", footprint_peak_bytes="Peak mem", io_read_bytes="Read")
    browser.follow("w0")
    assert (browser.tiles()["CPU time"], browser.tiles()["Peak memory"]) == ("40.0 s", "4.00 GiB")
    assert [(each["CPU"], each["Peak mem"]) for each in browser.rows()] == [
        ("30.0 s", "4.00 GiB"), ("10.0 s", "1.00 GiB")]


def test_a_runs_elapsed_time_is_that_of_runs_however_late_its_last_report(browser, sink):
    first, second = attempt(0, 10, run_id="r", worker="a"), attempt(5, 15, run_id="r", worker="b")
    sink.push(first, {**second, "time_ms": second["time_ms"] + 7000})
    assert [run["elapsed_ms"] for run in runs(sink.url)] == [20_000]
    browser.visit(sink.url, job="etl")
    assert browser.tiles()["Elapsed"] == "20.0 s"
    assert "CPU time1m 40s5.00 cores on average" in browser.texts("#tiles div")


def test_a_worker_whose_last_report_is_late_has_not_died(browser, tmp_path):
    with SinkServer(tmp_path, "--lost-after", "1s") as sink:
        sink.push(report("w0", attempt="a", state="running", report_interval_ms=100))
        sink.restart()
        wait_for(lambda: sink.reports()[0]["state"] == "lost", "the sink to miss it")
        browser.visit(sink.url, job="etl")
        assert browser.texts("#main .badge") == ["1 not heard from", "Not heard from", "not heard from"]
        sink.push(report("w0", attempt="a", seq=2))
        wait_for(lambda: browser.texts("#main .badge") == ["1 exited", "exit 0"], "its last report")
        browser.get("about:blank")


def test_a_gpu_is_shown_only_where_one_was_held(browser, sink):
    sink.push(report("loader", counters={"cpu_ns": SECOND}))
    browser.visit(sink.url, job="etl")
    assert "GPU" not in "".join(browser.texts("h2, th, #tiles"))
    sink.push(report("trainer", request={"gpu:memory": 16 * GIB}, gauges={'gpu_memory_bytes{gpu="1"}': GIB},
                     counters={'gpu_busy_ns{gpu="1"}': 20 * SECOND, 'gpu_held_ns{gpu="1"}': 80 * SECOND},
                     peaks={'gpu_memory_peak_bytes{gpu="1"}': 6 * GIB}))
    browser.visit(sink.url, job="etl")
    assert browser.rows("#gpus") == [{
        "GPU": "GPU 1", "Worker": "trainer", "Busy": "25.0%", "Busy time": "20.0 s", "Held": "1m 20s",
        "Peak memory": "6.00 GiB", "Requested": "16.0 GiB"}]
    assert browser.tiles()["GPU busy"] == "25.0%" and browser.column("GPU memory") == ["–", "6.00 GiB"]
    assert browser.legend("GPU memory") == {"GPU 1": "6.00 GiB", "request": "16.0 GiB"}


def test_more_findings_come_on_request_and_a_bad_count_is_harmless(browser, sink, tmp_path):
    sink.push(*(report(f"w{n}", exit={"code": 1}) for n in range(5)))
    proctally("report", sink.url, "--output", tmp_path / "etl.html")
    for url in sink.url, (tmp_path / "etl.html").as_uri():
        browser.visit(url, job="etl", findings=-1)
        assert len(browser.texts("#findings li")) == 3
        browser.press("#findings button", "2 more")
        wait_for(lambda: len(browser.texts("#findings li")) == 5, "the other findings")


def test_times_are_the_readers_and_name_the_zone(browser, sink):
    sink.push(report("w0", 60, started_ms=1_700_000_000_000, time_ms=1_700_000_060_000,
                     counters={"cpu_ns": 1}))
    browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    try:
        browser.visit(sink.url, job="etl")
        assert "started 2023-11-15 03:43:20 GMT+5:30" in browser.texts("#title bdi")
        assert browser.texts(".range") == ["2023-11-15 03:43:20 to 03:44:20 GMT+5:30"]
        assert "03:44" in browser.texts(".dygraph-axis-label-x")
    finally:
        browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


def test_report_takes_a_url_that_was_copied_from_the_page(browser, sink, tmp_path):
    job = "a b+c&d@é"
    sink.push(*({**each, "job": job} for each in (attempt(0, host="monday"), attempt(DAY, host="tuesday"))),
              report("w0", run_id="x y", host="first"), report("w0", run_id="z", host="second"))
    monday = min(each["started_ms"] for each in sink.get("/v1/pull", job=job)["reports"])
    for place, host in (({"job": job, "run": "", "part": monday}, "monday"), ({"job": job}, "tuesday"),
                        ({"job": "etl", "run": "x y"}, "first")):
        browser.visit(sink.url, **place)
        browser.press("th button", "CPU")
        proctally("report", browser.current_url, "--output", tmp_path / "saved.html")
        browser.visit((tmp_path / "saved.html").as_uri())
        assert browser.column("Host") == [host]
    tuesday_name, monday_name = (row["name"] for row in sink.get("/page/runs", job=job)["rows"])
    for place, host in (({"runs": job}, "tuesday"), ({"compare": "etl", "a": "z", "b": "x y"}, "first"),
                        ({"compare": job, "a": tuesday_name, "b": monday_name}, "monday")):
        browser.visit(sink.url, **place)
        proctally("report", browser.current_url, "--output", tmp_path / "saved.html")
        browser.visit((tmp_path / "saved.html").as_uri())
        assert browser.column("Host") == [host]
    for address, words in (("job=%zz", "bad %XX"), ("job=etl&part=x", "not a number"),
                           ("job=gone", 'no job "gone"')):
        assert words in proctally("report", f"{sink.url}/#{address}", "--output", "-", status=1).stderr


def test_report_says_how_to_give_a_token_and_carries_the_librarys_licence(tmp_path):
    (tmp_path / "token").write_text("secret\n")
    with SinkServer(tmp_path, "--token-file", tmp_path / "token", token="secret") as sink:
        sink.push(report("w0"))
        words = ("report", f"{sink.url}/#job=etl", "--output", "-")
        assert re.search("401.*--token-file", proctally(*words, status=1).stderr)
        page = proctally(*words, "--token-file", tmp_path / "token").stdout
    assert "Permission is hereby granted" in page and "sourceMappingURL" not in page
