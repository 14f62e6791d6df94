"""The page's charts."""

import re
import sys

import pytest
from selenium.webdriver import ActionChains, Keys

from plots import ask, pieces
from support import MIB, proctally, wait_for
from written_reports import SECOND, report, write_document

START_MS = 1_700_000_000_000


def push_two_phases(sink):
    """100 s: half a core, then two cores, while memory rises by 1 MiB a second."""
    sink.push(*(
        report("w0", t, attempt="a", seq=t + 1, state="running" if t < 100 else "exited", started_ms=START_MS,
               time_ms=START_MS + t * 1000, gauges={"rss_bytes": t * MIB},
               counters={"cpu_ns": min(t, 50) * SECOND // 2 + max(t - 50, 0) * 2 * SECOND})
        for t in range(0, 101, 5)
    ))


def test_charts_show_rates_and_zoom_by_mouse_and_by_keys(browser, sink):
    push_two_phases(sink)
    browser.visit(sink.url, job="etl", worker="w0")
    plot = browser.element(".plot")
    quarter = plot.size["width"] // 4
    ActionChains(browser).move_to_element_with_offset(plot, -quarter, 0).perform()
    assert (browser.legend("CPU"), browser.legend("Memory")) == ({"total": "0.50"}, {"RSS": "25.0 MiB"})
    ActionChains(browser).click_and_hold().move_by_offset(2 * quarter, 0).release().perform()
    zoomed = browser.place()
    assert [int(zoomed[end]) - START_MS for end in ("from", "to")] == pytest.approx([25e3, 75e3], abs=1e3)

    ActionChains(browser).move_to_element(browser.element("h1")).perform()
    shown_range = browser.texts(".range")
    browser.visit(sink.url, **zoomed)
    assert browser.texts(".range") == shown_range
    browser.element(".plot").send_keys(*[Keys.RIGHT] * 8)
    assert (browser.legend("CPU"), browser.legend("Memory")) == ({"total": "2.00"}, {"RSS": "60.0 MiB"})
    browser.element(".plot").send_keys("+")
    assert int(browser.place()["to"]) - int(browser.place()["from"]) == pytest.approx(25e3, abs=1e3)
    browser.element(".plot").send_keys("0")
    assert "from" not in browser.place()


def test_the_request_is_drawn_over_the_memory_that_exceeds_it(browser, sink):
    gauges = {"footprint_bytes": 200 * MIB, 'memory_bytes{kind="anonymous"}': 200 * MIB}
    sink.push(*(report("w0", t, attempt="a", seq=t + 1, state="running", started_ms=START_MS,
                       time_ms=START_MS + t * 1000, request={"host:memory": 100 * MIB}, gauges=gauges,
                       peaks={"footprint_peak_bytes": 200 * MIB})
                for t in (0, 50, 100)))
    browser.visit(sink.url, job="etl")
    assert browser.legend("Memory by kind")["anonymous"] == "200 MiB"
    red_share = """const {x, w} = plot.graph.getArea(), y = Math.floor(plot.graph.toDomYCoord(100));
        const {data} = figure.querySelector('canvas').getContext('2d').getImageData(x, y, w, 1);
        return data.filter((red, i) => i % 4 === 0 && red > data[i + 2]).length / w"""
    assert ask(browser, "Memory by kind", red_share) > 0.3


def test_the_axis_of_a_few_seconds_has_the_time_of_day(browser, sink):
    push_two_phases(sink)
    browser.visit(sink.url, job="etl", **{"from": START_MS + 10_000, "to": START_MS + 14_000})
    labels = browser.texts("#chart-0 .dygraph-axis-label-x")
    seconds = [float(re.fullmatch(r"\d\d:\d\d:([\d.]+)", label)[1]) for label in labels]
    assert 31 in seconds and 31.5 in seconds


def test_a_restart_breaks_the_line_and_lists_the_attempts(browser, sink):
    sink.push(*(
        report("w0", 10, started_ms=START_MS + n * 20_000, time_ms=START_MS + n * 20_000 + 10_000, exit=end,
               counters={"cpu_ns": cpu * SECOND})
        for n, (cpu, end) in enumerate([(30, {"signal": 9}), (10, {"code": 0})])))
    browser.visit(sink.url, job="etl")
    assert browser.column("Worker") == ["w0 2 attempts"] and browser.tiles()["CPU time"] == "40.0 s"
    browser.follow("w0")
    assert browser.column("State") == ["SIGKILL", "exit 0"]
    assert pieces(browser, "CPU") == 2 and browser.legend("CPU") == {"total": "2.00"}


def test_an_attempt_of_long_ago_is_out_of_sight_until_it_is_asked_for(browser, sink):
    sink.push(*(report("w0", run_id="r", started_ms=start, time_ms=start + 100_000,
                       counters={"cpu_ns": SECOND})
                for start in (START_MS, START_MS + 86_400_000)))
    browser.visit(sink.url, job="etl", worker="w0")
    assert pieces(browser, "CPU") == 1
    browser.press("button", "All")
    wait_for(lambda: pieces(browser, "CPU") == 2, "both attempts to be drawn")


def test_a_chart_keeps_its_largest_series_and_counts_the_rest(browser, sink):
    counters = {f'fs_read_bytes{{scheme="s{n:02}"}}': n * MIB for n in range(12)}
    sink.push(report("w0", 1, counters=counters))
    browser.visit(sink.url, job="etl", worker="w0")
    *labels, rest = browser.legend("Reads by scheme")
    assert labels == [f"s{n:02}" for n in range(4, 12)] and rest == "and 3 more"


def test_a_report_keeps_the_charts_of_workers_with_findings_first(browser, tmp_path):
    dump = write_document(tmp_path / "dump.json", *(
        report(f"w{n}", counters={"cpu_ns": SECOND}, exit={"code": int(n == 2)}) for n in range(3)))
    proctally("report", dump, "--charts", 1, "--output", tmp_path / "etl.html")
    for worker, charts in (("w2", 1), ("w0", 0)):
        browser.visit((tmp_path / "etl.html").as_uri(), worker=worker)
        assert len(browser.texts("figure")) == charts and browser.tiles()["CPU time"] == "1.00 s"


def test_a_gauge_may_span_all_the_floats(browser, sink):
    sink.push(*(
        report("w0", t, attempt="a", seq=t + 1, state="running", time_ms=START_MS + t * 1000,
               gauges={"app:level": value, "app:level_bytes": value, "app:speck": 2.5e-300})
        for t, value in enumerate([-sys.float_info.max, 0, sys.float_info.max])))
    browser.visit(sink.url, job="etl", worker="w0")
    assert [browser.legend(title)[""] for title in ("level", "level_bytes", "speck")] == [
        "1.8e+308", "1.56e+290 EiB", "2.5e-300"]
    script = "return [0, 2].map(row => plot.graph.toPercentYCoord(plot.graph.getValue(row, 1)).toFixed(2))"
    assert [ask(browser, title, script) for title in ("level", "level_bytes", "speck")] == [
        ["0.95", "0.05"], ["0.95", "0.05"], ["0.09", "0.09"]]
