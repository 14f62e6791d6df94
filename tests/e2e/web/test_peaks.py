"""The memory that a run's tiles state, and that its charts draw."""

import json
import re

import pytest

from plots import highest
from shown import assert_shows
from support import MIB, WORKLOADS, proctally
from written_reports import GIB, SECOND, report

START_MS = 1_700_000_000_000


def life(worker, levels, step_s, **fields):
    """A report for each footprint, of which the last says that it has ended."""
    peak = 0
    for n, level in enumerate(levels):
        peak = max(peak, level)
        yield report(worker, n * step_s, attempt=worker, seq=n + 1, run_id="r", started_ms=START_MS,
                     state="running" if n + 1 < len(levels) else "exited",
                     time_ms=START_MS + n * step_s * 1000, counters={"cpu_ns": n * n * SECOND},
                     gauges={"footprint_bytes": level}, peaks={"footprint_peak_bytes": peak}, **fields)


def assert_reaches(browser, peak, title="Memory"):
    assert_shows(browser.tiles()["Peak memory"], peak)
    assert highest(browser, title) == pytest.approx(peak, rel=0.04)


def test_a_real_peak_between_two_reports_is_in_the_chart(browser, sink):
    spike = f"{WORKLOADS / 'load'} touch 80 sleep 300; sleep 0.3"
    proctally("run", "--job", "etl", "--interval", "50ms", "--report-interval", "1h", "--sink", sink.url,
              "--flush-timeout", "60s", "--", "sh", "-c", spike)
    [last] = sink.reports()
    assert last["gauges"]["footprint_bytes"] < 40 * MIB < last["peaks"]["footprint_peak_bytes"]
    browser.visit(sink.url, job="etl")
    assert_reaches(browser, last["peaks"]["footprint_peak_bytes"])
    assert browser.legend("Memory by kind")["footprint"] == browser.tiles()["Peak memory"].lstrip("~")


def test_a_peak_that_no_report_or_sample_holds_is_drawn_where_it_happened(browser, sink):
    reports = list(life("w", [GIB] * 11, 10))
    for each in reports[3:]:
        each["peaks"] = {"footprint_peak_bytes": 4 * GIB}
    sink.push(*reports)
    browser.visit(sink.url, job="etl")
    assert_reaches(browser, 4 * GIB)
    for start_s, text in (20, "4.00 GiB"), (40, "1.00 GiB"):
        from_ms = START_MS + start_s * 1000
        browser.visit(sink.url, job="etl", **{"from": from_ms, "to": from_ms + 10_000})
        assert browser.legend("Memory") == {"footprint": text}


def test_four_minutes_at_8_gib_in_two_days_are_in_the_chart(browser, sink):
    levels = [8 * GIB if 700 <= n < 702 else GIB + n % 5 * MIB for n in range(1440)]
    sink.push(*life("long", levels, 120), *life("short", [MIB, MIB], 120))
    for place in {}, {"worker": "long"}:
        browser.visit(sink.url, job="etl", **place)
        assert_reaches(browser, 8 * GIB)


@pytest.mark.parametrize("peak, text", [(1152 << 10, "1.12 MiB"), (1408 << 20, "1.38 GiB")])
def test_the_legend_rounds_the_peak_as_the_tile_and_dump_do(browser, sink, peak, text):
    sink.push(*life("w", [0, peak, 0], 10))
    assert text in proctally("dump", sink.url).stdout
    browser.visit(sink.url, job="etl")
    assert browser.legend("Memory")["footprint"] == browser.tiles()["Peak memory"] == text


def test_a_runs_chart_has_the_largest_workers_and_says_so(browser, sink):
    sink.push(*(each for n in range(12) for each in life(f"w{n}", [MIB, (n + 1) * GIB, MIB], 10)))
    browser.visit(sink.url, job="etl")
    assert list(browser.legend("Memory")) == [f"w{n}" for n in range(11, 3, -1)]
    assert "footprint, the 8 largest of 12 workers" in browser.texts("figcaption")[0]
    assert_reaches(browser, 12 * GIB)
    script = """return [...document.querySelectorAll('.legend')].map(legend =>
        Object.fromEntries([...legend.children].map(li => [li.firstChild.textContent, li.className])))"""
    memory, cpu = browser.execute_script(script)
    both = {**memory, **cpu}
    assert both == {**cpu, **memory}, "a worker keeps its colour"
    assert len(set(both.values())) == len(both) == 12


def test_memory_has_one_stated_measure_and_the_tile_is_the_largest_row(browser, sink):
    shared = {"gauges": {"rss_bytes": 4 * GIB, "pss_bytes": GIB},
              "peaks": {"rss_peak_bytes": 6 * GIB, "pss_peak_bytes": 2 * GIB}}
    sink.push(report("forks", **shared))
    browser.visit(sink.url, job="etl")
    assert [(row["Memory"], row["Peak mem"]) for row in browser.rows()] == [("1.00 GiB", "2.00 GiB")]
    assert "Peak memory2.00 GiBPSS" in browser.texts("#tiles div")
    assert list(browser.legend("Memory")) == ["PSS"]
    assert_reaches(browser, 2 * GIB)

    sink.push(report("plain", gauges={"rss_bytes": GIB}, peaks={"rss_peak_bytes": 3 * GIB}))
    browser.visit(sink.url, job="etl")
    assert browser.column("Peak mem") == ["2.00 GiB PSS", "3.00 GiB"]
    assert "Peak memory3.00 GiBRSS of the largest worker" in browser.texts("#tiles div")
    assert_reaches(browser, 3 * GIB)


def test_a_zoomed_legend_follows_the_range_and_the_address_pins_the_run(browser, sink):
    def execution(started_ms, levels):
        return [{**each, "run_id": "", "attempt": str(started_ms), "started_ms": started_ms,
                 "time_ms": started_ms + each["elapsed_ms"]} for each in life("w", levels, 10)]

    sink.push(*execution(START_MS, [9 * GIB, GIB, GIB, GIB, 2 * GIB, 3 * GIB, GIB, GIB, GIB, GIB, 7 * GIB]))
    browser.visit(sink.url, job="etl")
    assert (browser.legend("Memory"), browser.legend("CPU")) == ({"footprint": "9.00 GiB"}, {"total": "1.00"})
    for _ in range(2):
        browser.press("button", "Zoom in")
    browser.press("button", "Zoom out")
    assert browser.legend("Memory") == {"footprint": "3.00 GiB"}
    zoomed = browser.current_url

    sink.push(*execution(START_MS + 86_400_000, [5 * GIB, 5 * GIB]))
    browser.get("about:blank")
    browser.get(zoomed)
    browser.press("h1", "etl")
    assert browser.legend("Memory") == {"footprint": "3.00 GiB"}
    browser.visit(sink.url, **{**browser.place(), "run": "", "from": START_MS, "to": START_MS + 20_000})
    assert browser.legend("CPU") == {"total": "0.20"}


def test_ten_thousand_workers_open_from_under_200_kb_and_the_sink_finds_any(sink):
    sink.push(*(each for n in range(8) for each in life(
        f"large{n}", [GIB + i * 7919 % 1000 * MIB for i in range(700)], 60)))
    for start in range(0, 10_000, 2500):
        sink.push(*(report(f"container_e17_1700000000000_0042_01_{n:06}", run_id="r", host=f"node{n}.example",
                           exit={"code": 1}, counters={"cpu_ns": n * 7919 % 10_000 + 1, "io_read_bytes": n},
                           peaks={"footprint_peak_bytes": n}) for n in range(start, start + 2500)))
    body = sink.request("GET", "/page/view?job=etl").body
    view = json.loads(body)
    assert len(body) < 200_000 and len(view["overview"]["workers"]) == 50
    assert len(view["findings"]) + view["findings_left_out"] >= 10_000

    def numbers(**query):
        rows = sink.get("/page/view", job="etl", **query)["overview"]["workers"]
        return [int(re.search(r"\d+$", row["worker"])[0]) for row in rows]

    assert numbers(search="NODE9999.") == [9999]
    assert numbers(search="exit 1", order="-cpu_ns", page=3) == sorted(
        range(10_000), key=lambda n: -(n * 7919 % 10_000))[100:150]
    assert numbers(page=2**31) == list(range(8))

    def points_between(from_ms, to_ms, **query):
        memory = sink.get("/page/view", job="etl", **query)["overview"]["charts"][0]
        [points] = memory["lines"][0]["stretches"]
        return [point for point in points if from_ms <= point[0] <= to_ms]

    hour = START_MS + 36_000_000, START_MS + 39_600_000
    assert len(points_between(*hour, since_ms=hour[0], until_ms=hour[1])) > 2 * len(points_between(*hour))
