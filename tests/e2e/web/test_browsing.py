"""Using the sink's page: tables, links, refreshes, tokens, small screens and hostile names."""

import json
import re

from selenium.webdriver import ActionChains, Keys

from sink_server import SinkServer
from support import proctally, wait_for
from written_reports import SECOND, report
from written_runs import DAY, attempt

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;#@?"


def test_an_empty_sink_shows_a_command_that_fills_it(browser, sink):
    browser.visit(sink.url)
    name, *arguments = browser.texts("pre")[0].split()
    assert name == "proctally" and arguments[-2] == "sleep"
    proctally(arguments[0], "--flush-timeout", "60s", *arguments[1:-2], "true")
    wait_for(lambda: browser.column("Job") == ["hello"], "the job to appear by itself")


def test_each_execution_of_a_job_with_no_id_is_a_run_whose_links_stay_in_it(browser, sink):
    sink.push(attempt(0, host="monday"), attempt(DAY, host="tuesday"))
    browser.visit(sink.url)
    browser.follow("etl")
    assert len(browser.rows()) == 2
    browser.find_elements("css selector", "td a")[1].click()
    wait_for(lambda: browser.tiles(), "the run")
    assert browser.column("Host") == ["monday"]
    browser.follow("w")
    assert "monday" in browser.texts("#main")[0] and "tuesday" not in browser.texts("#main")[0]
    browser.visit(sink.url, job="etl")
    wait_for(lambda: browser.column("Host") == ["tuesday"], "the latest run")


def test_markup_in_any_name_stays_text(browser, sink, tmp_path):
    key = "app:rows{table=%s}" % json.dumps(MARKUP)
    sink.push(report(MARKUP, job=MARKUP + "j", run_id=MARKUP, host=MARKUP, labels={"team": MARKUP},
                     counters={"cpu_ns": 1, key: 1}, unavailable={MARKUP: MARKUP}, exceeded={"x": MARKUP}))
    proctally("report", sink.url, "--output", tmp_path / "saved.html")
    for url in (sink.url, (tmp_path / "saved.html").as_uri()):
        browser.visit(url)
        if url == sink.url:
            assert browser.column("Run") == [MARKUP]
            browser.press("td a", MARKUP)
            wait_for(browser.tiles, "the run")
        assert browser.column("Host") == [MARKUP]
        browser.follow(MARKUP)
        assert f"team={MARKUP}" in browser.texts("#title bdi")
        assert list(browser.legend("rows")) == [MARKUP]
        assert MARKUP in browser.texts("#blocks dd")
        assert browser.texts("img") == [] and len(browser.texts("script")) == 4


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
    assert browser.column("Worker") == ["unmeasured"] + [f"w{n}" for n in range(49)]
    browser.press("th button", "CPU")
    wait_for(lambda: browser.column("Worker") == by_cpu[:50], "the busiest")
    browser.press(".pager button", "Last")
    wait_for(lambda: browser.column("Worker") == by_cpu[100:] + ["unmeasured"], "the last page")
    assert browser.column("CPU")[-2:] == ["0 s", "–"]
    browser.press("th button", "CPU")
    wait_for(lambda: browser.column("Worker") == by_cpu[::-1][:50], "the idlest")

    ActionChains(browser).send_keys("/RACK1").perform()
    wait_for(lambda: browser.texts(".pager span") == ["1–50 of 60"], "those of one rack")
    browser.press(".pager button", "Next")
    expected = [name for name in by_cpu[::-1] if int(name[1:]) % 2][50:]
    wait_for(lambda: browser.column("Worker") == expected, "the second page")
    browser.visit(sink.url, **browser.place())
    assert browser.column("Worker") == expected


def test_a_refresh_keeps_the_keyboard_where_it_was_and_outlasts_the_sink(browser, sink):
    def push(seconds):
        sink.push(report("w0", attempt="a", seq=seconds, state="running",
                         counters={"cpu_ns": seconds * SECOND}, approximate={"cpu_ns": "no perf"}))

    push(1)
    browser.visit(sink.url, job="etl")
    ActionChains(browser).send_keys("/w").perform()
    sink.kill()
    wait_for(lambda: browser.texts("#problem"), "word that the sink has gone")
    assert browser.column("CPU") == ["~1.00 s"] and browser.texts("#live") == ["Offline"]
    sink.start()
    push(2)
    wait_for(lambda: browser.column("CPU") == ["~2.00 s"], "the new figure")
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
    assert browser.column("Worker") == ["w0"]
    assert all("404" in complaint for complaint in browser.complaints())


def test_no_view_is_wider_than_a_phone(browser, sink):
    long = "n" * 255
    sink.push(report(long, job=long, run_id=long, host=long, labels={"a": long}, exit={"code": 1},
                     counters={"cpu_ns": 1, f"app:{long}": 1}, unavailable={long: long}))
    browser.resize(360, 740)
    for place in ({}, {"runs": long, "a": long}, {"compare": long, "a": long, "b": long},
                  {"usage": "a", "label": f"a={long}"}, {"job": long}, {"job": long, "worker": long}):
        browser.visit(sink.url, **place)
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360, list(place)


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
