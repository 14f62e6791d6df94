"""What holds in every view of the sink's page: the age of the data, Back, and bad addresses."""

import re
import signal
import subprocess
import time

from selenium.webdriver import Keys

from sink_server import SinkServer
from support import AGENT, proctally, wait_for
from written_runs import HOUR, attempt

# Reads the label and the age at one moment, with the time at which the page last got an answer.
FRESHNESS = """
    const answers = performance.getEntriesByType('resource').filter(each => each.responseStatus === 200);
    return [document.querySelector('#live').textContent, document.querySelector('#age')?.textContent,
        (performance.now() - answers.at(-1).startTime) / 1000]"""


def wait_for_age(browser, state):
    def read():
        label, age, true_age = browser.execute_script(FRESHNESS)
        return label == state and age and int(age.split()[0]) >= 5 and (int(age.split()[0]), true_age)

    shown, true_age = wait_for(read, f"{state}, and an age", timeout=25)
    assert shown <= true_age + 0.6


def test_a_hung_sink_is_not_called_live_and_the_age_of_its_data_is_shown(browser, sink):
    sink.push(attempt(0))
    browser.visit(sink.url)
    wait_for(lambda: browser.texts("#live") == ["Live"] and not browser.texts("#age"), "fresh data")
    sink.process.send_signal(signal.SIGSTOP)
    wait_for_age(browser, "Waiting")
    [problem] = wait_for(lambda: browser.texts("#problem"), "the notice")
    assert re.search(r"has not answered yet. These figures are from \S+ \S+ \S+; trying", problem)
    assert browser.column("Job") == ["etl"]
    sink.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not browser.texts("#problem"), "the answer")

    browser.element("#live").click()
    wait_for_age(browser, "Paused")
    browser.element("#live").click()
    wait_for(lambda: browser.texts("#live") == ["Live"] and not browser.texts("#age"), "fresh data again")


def test_a_workers_last_report_grows_older_while_the_page_is_paused(browser, sink):
    sink.push({**attempt(0), "time_ms": int(time.time() * 1000)})
    browser.visit(sink.url, job="etl")
    browser.element("#live").click()

    def ages():
        return browser.column("Reported")[0], browser.texts("#tiles dd + dd")[0]

    first = ages()
    wait_for(lambda: all(now != then for now, then in zip(ages(), first)), "older reports", timeout=25)


def test_ages_in_a_list_do_not_depend_on_the_browsers_clock(browser, sink):
    sink.push({**attempt(0), "time_ms": int((time.time() - 5 * HOUR) * 1000)})
    source = "const {now} = Date; Date.now = () => now() + 864e5"
    script = browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})
    try:
        browser.visit(sink.url)
    finally:
        browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", script)
    assert re.fullmatch(r"5h 0\dm ago", browser.column("Last report")[0])


def test_a_worker_that_ended_while_the_sink_was_away_is_only_not_heard_from(browser, tmp_path):
    with SinkServer(tmp_path, "--lost-after", "1s") as sink:
        delivery = ("--sink", sink.url, "--state-dir", tmp_path / "state")
        command = [AGENT, "run", *delivery, "--report-interval", "300ms", "--flush-timeout", "0s"]
        with subprocess.Popen([*command, "--job", "etl", "--", "cat"], stdin=subprocess.PIPE) as agent:
            wait_for(sink.reports, "the first report")
            sink.kill()
        assert agent.returncode == 0
        sink.start()
        for place in {}, {"runs": "etl"}, {"job": "etl"}:
            browser.visit(sink.url, **place)
            wait_for(lambda: any("not heard from" in text for text in browser.texts(".badge")), "the state")
            shown = " ".join(browser.texts("#title, #findings, #table"))
            assert not re.search("died|lost|failed", shown, re.IGNORECASE), shown
        proctally("flush", "--state-dir", tmp_path / "state")
        wait_for(lambda: browser.texts("#title .badge") == ["1 exited"], "the last report")
        browser.visit(sink.url)
        assert browser.column("State") == ["exited"]
        browser.get("about:blank")


def test_back_forward_and_a_reload_return_to_the_same_place(each_browser, sink):
    browser = each_browser

    def top():
        return browser.execute_script("return Math.round(scrollY)")

    def scroll(to):
        browser.execute_async_script("scrollTo(0, arguments[0]); requestAnimationFrame(arguments[1])", to)

    sink.push(*(attempt(n * HOUR, job=f"job{n}") for n in range(50)))
    sink.push(*(attempt(n, job="job10", run_id=f"r{n}") for n in range(50)))
    browser.visit(sink.url)
    scroll(900)
    browser.follow("job10")
    assert top() == 0
    scroll(500)
    browser.back()
    wait_for(lambda: browser.texts("h1") == ["Jobs"] and top() == 900, "the place in the jobs")
    assert browser.switch_to.active_element.text == "job10"
    browser.forward()
    wait_for(lambda: browser.texts("h1") == ["job10"] and top() == 500, "the place in the runs")
    browser.refresh()
    wait_for(lambda: browser.texts("h1") == ["job10"] and top() == 500, "the same place after a reload")


def test_a_bad_address_gives_a_message_and_shows_what_it_can(browser, sink, tmp_path):
    sink.push(attempt(0, run_id="1", code=1))
    proctally("report", sink.url, "--output", tmp_path / "saved.html")
    for url, place, words in (
        (sink.url, {"job": "etl", "findings": "-1"}, "“findings” must be a whole number above 0, not “-1”"),
        ((tmp_path / "saved.html").as_uri(), {"findings": "-1"}, "“findings” must be a whole number"),
        (sink.url, {"job": "etl", "from": "9", "to": "3"}, "“from” must be before “to”"),
        (sink.url, {"runs": "etl", "to": "1e999"}, "“to” must be a time"),
        (sink.url, {"runs": "etl", "state": "gone"}, "“state” must be running"),
        (sink.url, {"usage": "job", "sort": "elapsed"}, "“sort” must be a column"),
        (sink.url, {"worker": "w"}, "“worker” means nothing in this view"),
        (sink.url, {"constructor": "x", "filter": "\0"}, "“filter” must be text"),
    ):
        browser.visit(url, **place)
        assert words in browser.texts("#bad-address")[0] and len(browser.rows()) == 1, place
    browser.tab_to("#bad-address button")
    browser.keys(Keys.ENTER)
    assert browser.texts("#bad-address") == [] and browser.place() == {}

    browser.visit(sink.url, runs="etl", page="999999999")
    assert browser.column("Run") == ["1"]
    for place, words in (
        ({"runs": "gone"}, 'no job "gone"'),
        ({"runs": "etl", "array": "7"}, 'no array "7"'),
        ({"compare": "etl", "a": "0", "b": "1"}, 'no run "0"'),
        ({"compare": "etl"}, '"b" is missing'),
    ):
        browser.visit(sink.url, **place)
        assert words in browser.texts("#notice")[0] and browser.texts("#live") != ["Offline"]
    assert all(re.search("status of 40[04]", complaint) for complaint in browser.complaints())
