"""The views above one run: jobs, a job's runs, a comparison and usage. Figures are those of the commands."""

import re

from selenium.webdriver import ActionChains, Keys

from support import proctally, wait_for
from written_reports import GIB, SECOND
from written_runs import DAY, HOUR, MONTH_AGO_MS, attempt, running, runs, steps

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;#@?"
REQUEST = {"host:cpu": 4000, "host:memory": 8 * GIB}


def night(number, slow=False, **fields):
    """A night's run, with a little noise. A slow one waits a minute longer for the network, in `train`."""
    train = 70 + number % 3 + 60 * slow
    waits = {'wall_ns{state="running"}': 50 * SECOND, 'wall_ns{state="network"}': (train - 20) * SECOND}
    fields = {"run_id": f"n{number}", "steps": steps(fetch=30, train=train), **fields}
    return attempt(number * HOUR, 30 + train, counters=waits, **fields)


def nights(count, slow):
    return [night(number, number == slow) for number in range(count)]


def printed(*arguments):
    """The cells of each line that a command prints."""
    return [re.split(r" {2,}", line.strip()) for line in proctally(*arguments).stdout.splitlines()]


def wait_for_column(browser, heading, expected):
    wait_for(lambda: [row.get(heading) for row in browser.rows()] == expected, f"{heading} to be {expected}")


def test_running_jobs_come_first_and_the_others_by_their_last_report(browser, sink):
    """The running job arrived first, reported longest ago, and is not even its job's latest run."""
    sink.push({**running(attempt(0, job="stream", run_id="old")), "time_ms": MONTH_AGO_MS})
    sink.push(attempt(HOUR, job="stream", run_id="new"), attempt(2 * HOUR, 20 * DAY, job="long"))
    sink.push(*(attempt(DAY + n, job=f"job{n}", run_id=f"id-{n}") for n in reversed(range(230))))
    browser.visit(sink.url)
    assert browser.texts("#title p") == ["232 jobs, 1 running"]
    assert browser.column("Job") == ["stream", "long"] + [f"job{n}" for n in range(229, 181, -1)]
    assert (browser.rows()[0]["Run"], browser.rows()[0]["State"]) == ("old", "running")
    browser.press(".pager button", "Last")
    wait_for_column(browser, "Job", [f"job{n}" for n in range(31, -1, -1)])
    browser.press(".chip", "Running 1")
    wait_for_column(browser, "Job", ["stream"])
    browser.follow("stream")
    assert browser.column("Run") == ["old", "new"]


def test_the_filter_and_the_order_reach_every_stored_run(browser, sink):
    sink.push(attempt(0, run_id="The-Needle", cpu=900))
    sink.push(*(attempt(HOUR * n, run_id=f"r{n}", cpu=n) for n in range(1, 600)), attempt(0, job="other"))
    browser.visit(sink.url)
    browser.keys("/needle")
    wait_for_column(browser, "Run", ["The-Needle"])
    browser.keys("s")
    wait_for(lambda: browser.texts("#table .aside") == ["Nothing matches “needles”."], "no match")

    browser.visit(sink.url, runs="etl")
    browser.press("th button", "CPU")
    wait_for_column(browser, "Run", ["The-Needle"] + [f"r{n}" for n in range(599, 550, -1)])
    browser.keys("/r1")
    wait_for(lambda: browser.texts(".pager span") == ["1–50 of 111"], "the matches")
    browser.press(".pager button", "Last")
    expected = [f"r{n}" for n in (*range(19, 9, -1), 1)]
    wait_for_column(browser, "Run", expected)
    browser.visit(sink.url, **browser.place())
    assert browser.column("Run") == expected

    browser.visit(sink.url, runs="etl")
    assert re.fullmatch(r"The newest 500 runs by their start, in \S+", browser.texts("#trends header p")[0])
    browser.press("button", "Older runs")
    wait_for(lambda: browser.texts("#title p") == ["100 runs"], "the runs before those")
    assert browser.column("Run")[0] == "r99"


def test_a_list_that_is_empty_without_a_filter_does_not_blame_one(browser, sink):
    sink.push(attempt(0))
    for place in {"state": "running"}, {"runs": "etl", "since": "1h"}, {"usage": "job", "since": "24h"}:
        browser.visit(sink.url, **place)
        assert browser.texts("#table .aside") == ["None."]


def test_the_figures_and_marks_are_those_of_runs(browser, sink):
    failed = night(12, code=1, approximate={"cpu_ns": "no perf"})
    sink.push(*nights(12, slow=9), failed, night(13, True))
    lines = printed("runs", sink.url)[1:15]
    browser.visit(sink.url, runs="etl")
    for row, (ref, started, *cells) in zip(browser.rows(), lines, strict=True):
        mark = [f"! {row['Unlike earlier runs']}"] if row["Unlike earlier runs"] else []
        assert [row[name] for name in ("State", "Workers", "Elapsed", "CPU", "Peak memory")] + mark == cells
        assert f"etl@{row['Run']}" == ref and re.fullmatch(rf"{started[:16]}:\d\d \S+", row["Started"])
    assert sorted(browser.texts("#regressions a.name")) == ["n13", "n9"]
    medians = [cell.split(" ", 1)[1] for cell in printed("runs", sink.url)[-1][1:]]
    assert browser.texts("#trends figcaption b") == medians
    latest = browser.rows()[0]
    browser.visit(sink.url)
    [row] = browser.rows()
    assert "step train" in row["Unlike earlier runs"]
    assert all(row[name] == latest[name] for name in ("Run", "Elapsed", "CPU", "Unlike earlier runs"))


def test_one_click_names_the_cause_of_a_regression_among_300_runs(each_browser, sink):
    browser = each_browser
    sink.push(*nights(300, slow=120))
    for width, scheme in (1280, "light"), (390, "dark"):
        browser.resize(width, 800)
        browser.prefer(scheme)
        browser.visit(sink.url)
        assert browser.page_width() <= width
        browser.follow("etl")
        assert browser.texts("#regressions a.name") == ["n120"]
        assert browser.texts(".cause") == ["Due to step train +59.0 s, time in network +59.0 s"]
        assert browser.element(".cause").rect["y"] < 800 and browser.page_width() <= width
        browser.press("#regressions a", "Compare")
        wait_for(lambda: browser.texts("#causes"), "the comparison")
        assert browser.place() == {"compare": "etl", "a": "n119", "b": "n120"}
        assert browser.texts("#causes b bdi") == ["train", "network"] and browser.page_width() <= width
        browser.visit(sink.url, usage="job")
        assert browser.column("Runs") == ["300"] and browser.page_width() <= width


def test_each_cause_of_a_regression_names_the_figure_that_it_explains(browser, sink):
    def run(number, seconds, cpu):
        [step] = steps(train=seconds)
        return attempt(number * HOUR, seconds, run_id=f"n{number}", cpu=cpu,
                       steps=[{**step, "cpu_ns": cpu * SECOND}])

    sink.push(*(run(number, 20, 10) for number in range(6)), run(6, 50, 15))
    browser.visit(sink.url, runs="etl")
    assert browser.texts(".cause") == ["elapsed: due to step train +30.0 s", "CPU: due to step train +5.00 s"]


def test_the_keyboard_alone_reaches_a_comparison_a_run_and_usage(each_browser, sink):
    browser = each_browser

    def use(selector, text=None, key=Keys.ENTER):
        browser.tab_to(selector, text)
        browser.keys(key)

    sink.push(*nights(8, slow=6))
    browser.visit(sink.url)
    use("td a", "etl")
    use('[aria-label="Compare n6"]', key=Keys.SPACE)
    use('[aria-label="Compare n2"]', key=Keys.SPACE)
    use("#picked a")
    wait_for(lambda: browser.texts("#sides a") == ["n2", "n6"], "the earlier run as A")
    use("#neighbours a", "All runs")
    use("trend-plot", key=Keys.END)
    browser.keys(Keys.LEFT)
    assert re.match(r"n6 · .* · elapsed \+\d+%: step train", browser.texts("#trends header p")[0])
    browser.keys(Keys.ENTER)
    wait_for(lambda: "step train" in "".join(browser.texts("#unlike")), "the run, with its mark")
    use("#next[href]")
    wait_for(lambda: browser.place()["run"] == "n7" and browser.texts("#previous[href]"), "the next run")
    assert browser.texts("#next[href], #unlike") == []
    browser.visit(sink.url)
    use(".tabs a", "Usage")
    use(".chip", "host")
    wait_for_column(browser, "Host", ["(none)"])


def test_the_keyboard_stays_on_its_row_when_a_refresh_moves_it(each_browser, sink):
    browser = each_browser
    sink.push(night(0), night(1))
    browser.visit(sink.url, runs="etl")
    browser.tab_to('[aria-label="Compare n1"]')
    sink.push(night(2))
    wait_for_column(browser, "Run", ["n2", "n1", "n0"])
    browser.keys(Keys.SPACE, Keys.TAB)
    assert browser.place()["a"] == "n1"
    sink.push(night(3))
    wait_for_column(browser, "Run", ["n3", "n2", "n1", "n0"])
    browser.keys(Keys.ENTER)
    wait_for(browser.tiles, "a run")
    assert browser.place() == {"job": "etl", "run": "n1"}


def test_a_click_on_a_trend_opens_the_run_and_a_drag_chooses_a_period(browser, sink):
    sink.push(*nights(41, slow=20))
    browser.visit(sink.url, runs="etl")

    def at(number):
        script = """const plot = document.querySelector('trend-plot');
            return Math.round(plot.graph.toDomXCoord(arguments[0]) - plot.clientWidth / 2)"""
        across = browser.execute_script(script, MONTH_AGO_MS + number * HOUR * 1000)
        return browser.element("trend-plot"), across, 0

    drag = ActionChains(browser, duration=0).move_to_element_with_offset(*at(14.5)).click_and_hold()
    drag.move_to_element_with_offset(*at(24.5)).release().perform()
    wait_for_column(browser, "Run", [f"n{n}" for n in range(24, 14, -1)])
    assert browser.texts("#regressions a.name") == ["n20"], "runs before the period are still the baseline"
    ActionChains(browser, duration=0).move_to_element_with_offset(*at(17)).click().perform()
    wait_for(lambda: browser.place() == {"job": "etl", "run": "n17"}, "the run")


def test_the_trend_of_runs_within_a_second_has_the_time_of_day(browser, sink):
    sink.push(*(attempt(n / 10, 0.05, run_id=f"r{n}") for n in range(4)))
    browser.visit(sink.url, runs="etl")
    labels = browser.texts("#trends .dygraph-axis-label-x")
    assert labels and all(re.fullmatch(r"\d\d:\d\d:[\d.]+", label) for label in labels)


def test_a_comparison_has_the_figures_and_causes_of_diff(browser, sink):
    sink.push(night(0, worker="a"), night(0, worker="b"), night(2, code=3))
    sink.push(night(1, True, worker="a", cpu=80, peak=3 * GIB),
              night(1, worker="b", approximate={"cpu_ns": "x"}))
    lines = printed("diff", sink.url, "etl@n0", "etl@n1")
    browser.visit(sink.url, compare="etl", a="n0", b="n1", keys="all")
    keys = lines[lines.index(["KEY", "A", "B", "CHANGE"]) + 1:]
    assert [list(row.values()) for row in browser.rows()] == keys
    changes = {line[0]: line[-1] for line in keys}
    assert browser.texts("#figures dd + dd") == [
        changes[key] for key in ("elapsed_ns", "cpu_ns", "footprint_peak_bytes")]
    causes = [line[-5:] for line in lines if line[-1].endswith("%") and len(line) >= 5]
    assert len(causes) == 2 and browser.texts("#causes li p") == [
        f"{name} {change} {a} → {b}, {share} of the change" for name, a, b, change, share in causes]
    browser.press("a", "Swap")
    wait_for(lambda: browser.texts("#sides a") == ["n1", "n0"], "the other way round")
    browser.visit(sink.url, compare="etl", a="n0", b="n2")
    assert "B did not finish" in browser.texts("#causes p")[0]


def test_previous_and_next_pass_through_runs_with_no_id_and_arrays(browser, sink):
    tasks = [attempt(DAY + n, run_id=f"7_{n}", scheduler={"name": "slurm", "array_id": "7"})
             for n in range(3)]
    sink.push(attempt(0), *tasks, attempt(2 * DAY), attempt(3 * DAY, run_id="last"))

    def step(name):
        wait_for(lambda: browser.texts(f"#{name}[href]"), f"the link to the {name} run")
        before = browser.current_url
        browser.element(f"#{name}").click()
        wait_for(lambda: browser.current_url != before and browser.texts("h1"), "another view")
        return browser.place()

    browser.visit(sink.url, job="etl")
    assert step("previous") == {"job": "etl", "part": str(MONTH_AGO_MS + 2 * DAY * 1000)}
    assert step("previous") == {"runs": "etl", "array": "7"}
    wait_for_column(browser, "Run", ["7_2", "7_1", "7_0"])
    browser.press("td a", "7_0")
    assert step("next") == {"job": "etl", "run": "7_1"}
    browser.visit(sink.url, runs="etl")
    assert browser.column("Run")[2] == "array 7" and browser.column("Workers") == ["1", "1", "3", "1"]
    for box in browser.find_elements("css selector", ".tick")[2:]:
        box.click()
    browser.press("#picked a", "Compare")
    wait_for(lambda: browser.texts("#figures dt + dd")[1:2] == ["50.0 s → 2m 30s"], "both sides")


def test_a_run_of_which_only_the_summary_is_left_can_be_read_and_compared(browser, sink):
    sink.push(*nights(7, slow=6))
    sink.options = ("--retention", "1ms")
    sink.restart()
    wait_for(lambda: all(run.get("summary_only") for run in runs(sink.url)), "retention")
    browser.visit(sink.url)
    browser.press("td a", "n6")
    wait_for(lambda: "Only its summary is kept" in "".join(browser.texts("#title p")), "the summary")
    assert browser.column("Total", "#split-elapsed_ns-step") == ["2m 10s", "30.0 s"]
    browser.element("#compare").click()
    wait_for(lambda: browser.texts("#causes b bdi") == ["train", "network"], "the causes")


def test_usage_has_the_figures_of_usage_and_leads_to_the_jobs(browser, sink):
    sink.push(*(attempt(n * DAY, 10**n, job=f"job{n}", labels={"team": f"t{n % 3}"}, cpu=10**n,
                        request=REQUEST) for n in range(7)), attempt(29.5 * DAY, job="bare"))
    lines = printed("usage", sink.url, "--by", "team")
    browser.visit(sink.url, usage="job")
    browser.element("#chips input").send_keys("team", Keys.ENTER)
    wait_for(lambda: "team" in browser.rows()[0], "the rows by team")

    def words(cells):
        return re.sub("[▁-█]", "", " ".join(cells).replace("–", "-")).split()

    shown = [words(list(row.values())[:8]) for row in browser.rows()]
    assert shown == [words(line) for line in lines[1:5]]
    total = words(lines[5])
    assert words(browser.texts("#figures dt + dd")) == total[1:3] + total[8:10]
    assert browser.column("Job", "#wasteful") == [f"job{n}" for n in range(6, 1, -1)]
    browser.press("th button", "CPU requested")
    browser.press("th button", "CPU requested")
    wait_for_column(browser, "team", ["t1", "t2", "t0", "(none)"])
    browser.press("td a", "t1")
    wait_for_column(browser, "Job", ["job4", "job1"])
    browser.element("#lift-label").click()
    browser.press(".chip", "24 hours")
    wait_for_column(browser, "Job", ["bare"])
    browser.follow("bare")


def test_markup_in_the_lists_stays_text(browser, sink):
    sink.push(*(night(n, job=MARKUP, run_id=f"{MARKUP}{n}", labels={"team": MARKUP}, request=REQUEST,
                      steps=steps(**{MARKUP: 10 + 50 * (n == 6)})) for n in range(7)))
    places = ({}, {"runs": MARKUP, "a": MARKUP, "label": f"team={MARKUP}"}, {"usage": "team"},
              {"usage": MARKUP}, {"compare": MARKUP, "a": f"{MARKUP}0", "b": f"{MARKUP}6"}, {MARKUP: MARKUP})
    for place in places:
        browser.visit(sink.url, **place)
        assert MARKUP in browser.texts("#main")[0] and browser.texts("img, #notice") == [], place
    browser.follow(MARKUP)
    assert browser.texts("#regressions .changes bdi") == [f"step {MARKUP}"]
