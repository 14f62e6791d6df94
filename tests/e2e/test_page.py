"""The sink's page and `proctally report`, in Chromium."""

import json
import os
import re
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from selenium.webdriver import ActionChains, Keys

from browser import Browser
from shown import assert_shows
from sink_server import SinkServer
from support import AGENT, BUILD, MIB, PYTHON, WORKLOADS, proctally, read_reports, wait_for
from written_reports import GIB, SECOND, report, write_document

START_MS = 1_700_000_000_000
MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;#@?"

INSTRUMENTED = """
import gc, proctally, time
cache = proctally.Cache("blocks")
for _ in range(3):
    cache.hit()
cache.miss()
proctally.Scheme("s3").read(5 << 20)
proctally.Counter("rows").add(1234)
gc.collect()
time.sleep(0.5)
"""


@pytest.fixture(scope="module")
def chromium():
    with Browser() as started:
        yield started


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the console must have nothing that the test has not taken."""
    chromium.resize(1280, 900)
    chromium.prefer("light")
    yield chromium
    chromium.get("about:blank")
    assert chromium.complaints() == []


@pytest.fixture
def sink(tmp_path, browser):
    with SinkServer(tmp_path) as server:
        yield server
        browser.get("about:blank")


def place_of(browser):
    return {name: value for name, (value,) in parse_qs(urlsplit(browser.current_url).fragment).items()}


def column(browser, heading):
    return [row[heading] for row in browser.rows()]


def legend(browser, title):
    script = """return [...document.querySelectorAll('figure')]
        .filter(figure => figure.firstChild.firstChild.data === arguments[0])
        .flatMap(figure => [...figure.querySelectorAll('li')])
        .map(entry => [...entry.childNodes].map(part => part.textContent))"""
    return {parts[0]: parts[-1] for parts in browser.execute_script(script, title)}


def run_workers(*options):
    run = ("run", "--job", "etl", "--quiet", "--interval", "100ms", "--report-interval", "100ms", *options)
    load = (WORKLOADS / "load", "touch", 32, "burn", 200, "write", 3 * MIB, "sleep", 300)
    proctally(*run, "--worker", "loader", "--request", "memory=128MiB", "--", *load)
    proctally(*run, "--worker", "broken", "--", "sh", "-c", "exit 3", status=3)
    proctally(*run, "--worker", "python", "--probe", "python", "--", PYTHON, "-c", INSTRUMENTED,
              env={**os.environ, "PYTHONPATH": str(BUILD / "python")})


def assert_tiles(browser, measures):
    tiles = browser.tiles()
    assert_shows(tiles["CPU time"], measures["counters"]["cpu_ns"])
    assert_shows(tiles["Peak memory"], measures["peaks"]["rss_peak_bytes"])
    assert_shows(tiles["Read"], measures["counters"]["io_read_bytes"])
    assert_shows(tiles["Written"], measures["counters"]["io_write_bytes"])


def walk_the_job(browser, reports, totals):
    """From the view of the job that run_workers made, to its workers."""
    reports = {each["worker"]: each for each in reports}
    assert_tiles(browser, totals)
    assert column(browser, "Worker") == ["broken", "loader", "python"]
    assert column(browser, "State") == ["exit 3", "exit 0", "exit 0"]
    for row in browser.rows():
        pulled = reports[row["Worker"]]
        assert_shows(row["CPU"], pulled["counters"]["cpu_ns"])
        assert_shows(row["Peak mem"], pulled["peaks"]["rss_peak_bytes"])
        assert_shows(row["Written"], pulled["counters"]["io_write_bytes"])
    assert "broken failed with exit 3" in browser.texts("#findings p")

    browser.follow("loader")
    assert_tiles(browser, reports["loader"])
    assert browser.tiles()["GC pauses"] == "–"
    assert legend(browser, "Memory")["request"] == "128 MiB"
    assert_shows(legend(browser, "Memory")["RSS"], reports["loader"]["gauges"]["rss_bytes"])
    details = " ".join(browser.texts("#blocks"))
    assert all(reason in details for reason in reports["loader"].get("unavailable", {}).values())

    browser.back()
    browser.follow("python")
    assert_shows(browser.tiles()["GC pauses"], reports["python"]["counters"]['gc_pause_ns{runtime="python"}'])
    assert list(legend(browser, "Reads by scheme")) == ["s3 (app)"]
    assert list(legend(browser, "GC pauses")) == ["python"]
    assert "python used" in legend(browser, "Heap")
    details = " ".join(browser.texts("#blocks"))
    assert "hit rate 75.0% (3 of 4)" in details and "app:rows1,234" in details


def push_two_phases(sink):
    """100 s: half a core, then two cores, while memory rises by 1 MiB a second."""
    sink.push(*(
        report("w0", t, attempt="a", seq=t + 1, state="running" if t < 100 else "exited", started_ms=START_MS,
               time_ms=START_MS + t * 1000, gauges={"rss_bytes": t * MIB},
               counters={"cpu_ns": min(t, 50) * SECOND // 2 + max(t - 50, 0) * 2 * SECOND})
        for t in range(0, 101, 5)
    ))


def test_jobs_lead_to_a_job_and_its_workers_with_the_figures_of_pull(browser, sink):
    run_workers("--sink", sink.url, "--flush-timeout", "30s")
    browser.visit(sink.url)
    [row] = browser.rows()
    assert row["Workers"].strip() == "2 exited 1 failed"
    assert_shows(row["CPU"], sink.totals()["counters"]["cpu_ns"])
    browser.follow("etl")
    walk_the_job(browser, sink.reports(), sink.totals())
    script = "return performance.getEntriesByType('resource').map(entry => entry.name)"
    assert {urlsplit(url).netloc for url in browser.execute_script(script)} == {urlsplit(sink.url).netloc}


@pytest.mark.parametrize("from_sink", [False, True])
def test_a_saved_report_has_the_same_views_and_asks_for_nothing(browser, sink, tmp_path, from_sink):
    run_workers(*(["--sink", sink.url, "--flush-timeout", "30s"] if from_sink else []))
    source = [sink.url] if from_sink else []
    proctally("report", *source, "--job", "etl", "--output", tmp_path / "etl.html")
    document = json.loads(proctally("dump", *source, "--format", "json").stdout)
    sink.kill()
    browser.visit((tmp_path / "etl.html").as_uri())
    walk_the_job(browser, document["reports"], document["totals"])
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_an_empty_sink_shows_a_command_that_fills_it(browser, sink, spawn):
    browser.visit(sink.url)
    name, *arguments = browser.texts("pre")[0].split()
    assert name == "proctally" and arguments[-2] == "sleep"
    spawn(AGENT, *arguments[:-2], "true", stderr=subprocess.DEVNULL)
    wait_for(lambda: browser.texts("td a") == ["hello"], "the job to appear by itself")


def test_markup_in_any_name_stays_text(browser, sink, tmp_path):
    key = "app:rows{table=%s}" % json.dumps(MARKUP)
    sink.push(report(MARKUP, job=MARKUP + "j", run_id=MARKUP, host=MARKUP, labels={"team": MARKUP},
                     counters={"cpu_ns": 1, key: 1}, unavailable={MARKUP: MARKUP}, exceeded={"x": MARKUP}))
    proctally("report", sink.url, "--output", tmp_path / "saved.html")
    for url in (sink.url, (tmp_path / "saved.html").as_uri()):
        browser.visit(url)
        if url == sink.url:
            assert column(browser, "Run") == [MARKUP]
            browser.follow(MARKUP + "j")
        assert column(browser, "Host") == [MARKUP]
        browser.follow(MARKUP)
        assert f"team={MARKUP}" in browser.texts("#title bdi")
        assert list(legend(browser, "rows")) == [MARKUP]
        assert MARKUP in browser.texts("#blocks dd")
        assert browser.texts("img") == [] and len(browser.texts("script")) == 2


def test_the_policy_stops_markup_that_does_get_in(browser, sink, tmp_path):
    reply = sink.request("GET", "/")
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    sink.push(report("w0"))
    page = proctally("report", sink.url, "--output", "-").stdout
    (tmp_path / "forged.html").write_text(page.replace("<body>", "<body><script>window.ran = 1</script>"))
    browser.visit((tmp_path / "forged.html").as_uri())
    assert browser.execute_script("return window.ran") is None
    [complaint] = browser.complaints()
    assert "Content Security Policy" in complaint


def test_workers_sort_filter_and_page_and_the_link_keeps_all_three(browser, sink):
    sink.push(report("unmeasured"), *(
        report(f"w{n}", host=f"rack{n % 2}", counters={"cpu_ns": n * 7 % 120 * SECOND}) for n in range(120)))
    by_cpu = [f"w{n}" for n in sorted(range(120), key=lambda n: -(n * 7 % 120))]
    browser.visit(sink.url, job="etl")
    assert column(browser, "Worker") == ["unmeasured"] + [f"w{n}" for n in range(49)]
    browser.press("th button", "CPU")
    assert column(browser, "Worker") == by_cpu[:50]
    browser.press(".pager button", "Last")
    assert column(browser, "Worker") == by_cpu[100:] + ["unmeasured"]
    assert column(browser, "CPU")[-2:] == ["0 s", "–"]
    browser.press("th button", "CPU")
    assert column(browser, "Worker") == by_cpu[::-1][:50]

    ActionChains(browser).send_keys("/RACK1").perform()
    browser.press(".pager button", "Next")
    expected = [name for name in by_cpu[::-1] if int(name[1:]) % 2][50:]
    assert column(browser, "Worker") == expected
    browser.visit(sink.url, **place_of(browser))
    assert column(browser, "Worker") == expected


def test_older_runs_load_on_request(browser, sink):
    sink.push(*(report("w0", run_id=f"r{n}") for n in range(230)))
    browser.visit(sink.url)
    assert browser.texts(".pager span") == ["1–50 of 200"]
    browser.press("button", "Load older runs")
    wait_for(lambda: browser.texts(".pager span") == ["1–50 of 230"], "the older runs")
    assert browser.texts("#more") == []


def test_charts_show_rates_and_zoom_by_mouse_and_by_keys(browser, sink):
    push_two_phases(sink)
    browser.visit(sink.url, job="etl", worker="w0")
    plot = browser.element(".plot")
    quarter = plot.size["width"] // 4
    ActionChains(browser).move_to_element_with_offset(plot, -quarter, 0).perform()
    assert (legend(browser, "CPU"), legend(browser, "Memory")) == ({"total": "0.50"}, {"RSS": "25.0 MiB"})
    ActionChains(browser).click_and_hold().move_by_offset(2 * quarter, 0).release().perform()
    zoomed = place_of(browser)
    assert [int(zoomed[end]) - START_MS for end in ("from", "to")] == pytest.approx([25e3, 75e3], abs=1e3)

    ActionChains(browser).move_to_element(browser.element("h1")).perform()
    shown_range = browser.texts(".range")
    browser.visit(sink.url, **zoomed)
    assert browser.texts(".range") == shown_range
    browser.element(".plot").send_keys(*[Keys.RIGHT] * 8)
    assert (legend(browser, "CPU"), legend(browser, "Memory")) == ({"total": "2.00"}, {"RSS": "60.0 MiB"})
    browser.element(".plot").send_keys("+")
    assert int(place_of(browser)["to"]) - int(place_of(browser)["from"]) == pytest.approx(25e3, abs=1e3)
    browser.element(".plot").send_keys("0")
    assert "from" not in place_of(browser)


def test_a_restart_breaks_the_line_and_lists_the_attempts(browser, sink):
    sink.push(*(
        report("w0", 10, started_ms=START_MS + n * 20_000, time_ms=START_MS + n * 20_000 + 10_000, exit=end,
               counters={"cpu_ns": cpu * SECOND})
        for n, (cpu, end) in enumerate([(30, {"signal": 9}), (10, {"code": 0})])))
    browser.visit(sink.url, job="etl")
    assert column(browser, "Worker") == ["w0 2 attempts"] and browser.tiles()["CPU time"] == "40.0 s"
    browser.follow("w0")
    assert column(browser, "State") == ["SIGKILL", "exit 0"]
    assert len(browser.texts(".line")) == 2 and legend(browser, "CPU") == {"total": "1.00"}


def test_an_attempt_of_long_ago_is_out_of_sight_until_it_is_asked_for(browser, sink):
    sink.push(*(report("w0", started_ms=start, time_ms=start + 100_000, counters={"cpu_ns": SECOND})
                for start in (START_MS, START_MS + 86_400_000)))
    browser.visit(sink.url, job="etl", worker="w0")
    assert len(browser.texts(".line")) == 1
    browser.press("button", "All")
    assert len(browser.texts(".line")) == 2


def test_a_chart_keeps_its_largest_series_and_counts_the_rest(browser, sink):
    counters = {f'fs_read_bytes{{scheme="s{n:02}"}}': n * MIB for n in range(12)}
    sink.push(report("w0", 1, counters=counters))
    browser.visit(sink.url, job="etl", worker="w0")
    *labels, rest = legend(browser, "Reads by scheme")
    assert labels == [f"s{n:02}" for n in range(4, 12)] and rest == "and 3 more"


def test_a_refresh_keeps_the_keyboard_where_it_was_and_outlasts_the_sink(browser, sink):
    def push(seconds):
        sink.push(report("w0", attempt="a", seq=seconds, state="running",
                         counters={"cpu_ns": seconds * SECOND}, approximate={"cpu_ns": "no perf"}))

    push(1)
    browser.visit(sink.url, job="etl")
    ActionChains(browser).send_keys("/w").perform()
    sink.kill()
    wait_for(lambda: browser.texts("#problem"), "word that the sink has gone")
    assert column(browser, "CPU") == ["~1.00 s"] and browser.texts("#live") == ["Offline"]
    sink.start()
    push(2)
    wait_for(lambda: column(browser, "CPU") == ["~2.00 s"], "the new figure")
    assert browser.texts("#problem") == []
    ActionChains(browser).send_keys("0", *[Keys.TAB] * (len(browser.texts("th")) + 1), Keys.ENTER).perform()
    wait_for(lambda: browser.texts("h1") == ["w0"], "the worker, by keys alone")
    assert all("net::ERR_" in complaint for complaint in browser.complaints())


def test_the_token_is_asked_for_kept_and_forgotten(browser, tmp_path):
    for name in ("push", "read"):
        (tmp_path / name).write_text(f"{name}-secret\n")
    flags = ("--token-file", tmp_path / "push", "--read-token-file", tmp_path / "read")
    with SinkServer(tmp_path, *flags, token="push-secret") as sink:
        sink.push(report("w0"))
        sink.token = None
        assert sink.request("GET", "/page/view?job=etl").status == 401
        browser.visit(sink.url, job="etl")
        assert browser.complaints() == []
        browser.element("#token").send_keys("push-secret", Keys.ENTER)
        wait_for(lambda: "use the read token" in "".join(browser.texts(".error")), "the refusal")
        assert all("403" in complaint for complaint in browser.complaints())
        browser.element("#token").clear()
        browser.element("#token").send_keys(" read-secret ", Keys.ENTER)
        wait_for(lambda: browser.texts("h1") == ["etl"], "the view that was asked for")
        assert "secret" not in browser.current_url
        browser.refresh()
        browser.press("button", "Forget token")
        browser.refresh()
        assert browser.texts("h1") == ["This sink needs a token"]


def test_a_link_to_something_that_is_not_there_says_so(browser, sink):
    sink.push(report("w0"))
    for job, words in (("gone", 'no job "gone"'), ("etl", 'no worker "w9"')):
        browser.visit(sink.url, job=job, worker="w9")
        assert words in browser.texts("#notice")[0]
    browser.visit(sink.url, job="etl", sort="nonsense", page="-4", to="x")
    assert column(browser, "Worker") == ["w0"]
    assert all("404" in complaint for complaint in browser.complaints())


def test_no_view_is_wider_than_a_phone(browser, sink):
    long = "n" * 255
    sink.push(report(long, job=long, run_id=long, host=long, labels={"a": long}, exit={"code": 1},
                     counters={"cpu_ns": 1, f"app:{long}": 1}, unavailable={long: long}))
    browser.resize(360, 740)
    for place in ({}, {"job": long}, {"job": long, "worker": long}):
        browser.visit(sink.url, **place)
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360


def test_the_theme_follows_the_system_until_it_is_chosen(browser, sink):
    def is_dark():
        colour = browser.element("body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    browser.visit(sink.url)
    assert not is_dark()
    browser.prefer("dark")
    assert is_dark()
    browser.element("#theme").click()
    browser.visit(sink.url)
    assert not is_dark()


def test_the_page_writes_quantities_as_dump_does(browser, tmp_path):
    amounts = [0, 1, 999, 1023, 1024, 10239, 999_499, 999_500, GIB - 1, 59_949_000_000, 59_950_000_000,
               3599_600_000_000, 172_790 * SECOND, 2 ** 62]
    dump = write_document(tmp_path / "dump.json", *(
        report(f"w{n}", counters={"cpu_ns": size, "io_read_bytes": size}) for n, size in enumerate(amounts)))
    proctally("report", dump, "--output", tmp_path / "etl.html")
    browser.visit((tmp_path / "etl.html").as_uri())
    printed = [re.split(r"  +", line) for line in re.findall(r"(?m)^w.*", proctally("dump", dump).stdout)]
    assert [(row["CPU"], row["Read"]) for row in browser.rows()] == [(row[3], row[7]) for row in printed]


def test_a_report_keeps_the_charts_of_workers_with_findings_first(browser, tmp_path):
    dump = write_document(tmp_path / "dump.json", *(
        report(f"w{n}", counters={"cpu_ns": SECOND}, exit={"code": int(n == 2)}) for n in range(3)))
    proctally("report", dump, "--charts", 1, "--output", tmp_path / "etl.html")
    for worker, charts in (("w2", 1), ("w0", 0)):
        browser.visit((tmp_path / "etl.html").as_uri(), worker=worker)
        assert len(browser.texts("figure")) == charts and browser.tiles()["CPU time"] == "1.00 s"


def test_report_names_what_is_wrong_and_spoils_no_file(tmp_path):
    dump = write_document(tmp_path / "dump.json", report("w0"), report("w0", job="other"))
    output = tmp_path / "kept.html"
    output.write_text("kept")
    for arguments, status, words in (
        ((), 2, "--output"),
        (("--output", dump), 2, "overwrite the source"),
        (("--output", output), 1, "etl, other"),
        (("--output", output, "--job", "gone"), 1, 'no job "gone"'),
        (("--output", tmp_path / "no" / "x.html", "--job", "etl"), 1, "No such file"),
    ):
        assert words in proctally("report", dump, *arguments, status=status).stderr
    assert output.read_text() == "kept" and len(read_reports(dump)) == 2
