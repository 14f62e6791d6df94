"""Programs and steps on the page."""

from odd_names import assert_inert, run_odd_programs
from support import proctally
from written_runs import attempt, steps


def test_programs_and_steps_are_listed_and_their_names_stay_text(browser, sink, tmp_path):
    run_odd_programs(tmp_path, "--sink", sink.url, "--flush-timeout", "60s")
    proctally("report", "--job", "odd", "--output", tmp_path / "odd.html")
    for url in sink.url, (tmp_path / "odd.html").as_uri():
        browser.visit(url, job="odd")
        names = browser.column("Program", "#programs") + browser.column("Step", "#steps")
        assert names.count("<img src=x>") == 2 and browser.texts("img") == []
        assert_inert("".join(browser.texts("#page")))


def test_a_programs_bar_stands_beside_its_share(browser, sink):
    proctally("run", "--job", "etl", "--sink", sink.url, "--flush-timeout", "60s", "--", "sleep", "0.1")
    browser.visit(sink.url, job="etl")
    assert browser.element("#programs .meter").rect["width"] > 0
    heights = [browser.element(f"#{name} tbody tr").rect["height"] for name in ("programs", "table")]
    assert heights[0] < 1.2 * heights[1], "one line, as a worker's row has"


def test_the_steps_say_when_the_agent_may_have_left_some_out(browser, sink):
    for count in 15, 16:
        sink.push(attempt(0, job=f"job{count}", steps=steps(**{f"s{n}": 1 for n in range(count)})))
        warned = "keeps only" in proctally("dump", sink.url, "--job", f"job{count}", "--by", "step").stderr
        browser.visit(sink.url, job=f"job{count}")
        assert ("longest and largest" in browser.texts("#steps header")[0]) == warned == (count == 16)


def test_the_steps_of_a_restarted_worker_say_which_attempt_they_are_of(browser, sink):
    sink.push(attempt(0, 20, run_id="r", code=1, steps=steps(fetch=20)))
    browser.visit(sink.url, job="etl")
    assert "Attempt started" not in browser.rows("#steps")[0]
    sink.push(attempt(30, 40, run_id="r", steps=steps(fetch=20, train=20)))
    browser.visit(sink.url, job="etl", worker="w")
    first, second = browser.column("Started")
    assert browser.column("Step", "#steps") == ["fetch", "fetch", "train"]
    assert browser.column("Attempt started", "#steps") == [first, second, second] and first != second
