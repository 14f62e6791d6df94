"""A run in both browsers: by keyboard, on a phone, in the dark and on paper."""

import base64
import re
import subprocess

import pytest
from selenium.webdriver import Keys

from plots import ask, highest
from support import MIB, proctally, wait_for
from written_reports import GIB, SECOND, report, write_document
from written_runs import attempt, steps

START_MS = 1_700_000_000_000
CONTAINERS = [f"container_e17_1700000000000_{app:04}_01_{n:06}" for app in (42, 43) for n in (1, 2)]

# The CPU chart's last line is level, and its colour in the light theme is #d6408b.
LEVEL_LINE = rb"(?:[\xd0-\xe8][\x38-\x80][\x85-\xb0]){300}"

# A trend's line is #215fd6 in the light theme, and #78a7ff in the dark one.
TREND_LINE = rb"(?:[\x18-\x50][\x58-\x88][\xd0-\xe8]){%d}"

# Every piece of an element's text is in the window, and nothing that holds it cuts it off.
IS_WHOLLY_SEEN = """
return [...document.querySelectorAll(arguments[0])].map(element => {
  const range = document.createRange();
  range.selectNodeContents(element);
  const text = range.getBoundingClientRect();
  for (let box = element; box; box = box.parentElement) {
    const {left, right} = box.getBoundingClientRect();
    if (getComputedStyle(box).overflowX !== 'visible' && (text.left < left - 1 || text.right > right + 1))
      return false;
  }
  return text.width > 0 && text.left >= 0 && text.right <= innerWidth;
})"""


def assert_seen(browser, selector):
    assert set(browser.execute_script(IS_WHOLLY_SEEN, selector)) == {True}, selector


def container(name, size):
    """100 s in two steps, on `size` cores, while memory rises by `size` MiB a second."""
    steps = [{"command": "fetch", "start_ms": 0, "elapsed_ms": 40_000},
             {"command": "python3 train.py", "start_ms": 40_000, "elapsed_ms": 60_000}]
    return [report(name, t, attempt=name, seq=t + 1, run_id="r", state="running" if t < 100 else "exited",
                   host="node-17.rack-4.cluster.example", started_ms=START_MS, time_ms=START_MS + t * 1000,
                   counters={"cpu_ns": t * size * SECOND, 'wall_ns{state="running"}': t * SECOND,
                             "io_read_bytes": GIB},
                   gauges={"footprint_bytes": t * size * MIB}, peaks={"footprint_peak_bytes": t * size * MIB},
                   **({"steps": steps} if t == 100 else {}))
            for t in range(0, 101, 5)]


def push_containers(sink):
    sink.push(*(each for size, name in enumerate(CONTAINERS, 1) for each in container(name, size)))


@pytest.mark.parametrize("scheme, width, saved", [("light", 1280, True), ("dark", 390, False)])
def test_keys_alone_lead_from_a_run_to_the_step_of_its_largest_worker(
        each_browser, sink, tmp_path, scheme, width, saved):
    browser = each_browser
    push_containers(sink)
    proctally("report", sink.url, "--output", tmp_path / "etl.html")
    browser.resize(width, 800)
    browser.prefer(scheme)
    browser.visit((tmp_path / "etl.html").as_uri() if saved else sink.url, job="etl")
    assert highest(browser, "Memory") == pytest.approx(400 * MIB, rel=0.04)
    assert browser.page_width() <= width
    assert_seen(browser, "#table td:is([data-title='Peak mem'], [data-title=Memory]), td a, figure .name")

    browser.tab_to("th button", "Peak mem")
    browser.keys(Keys.ENTER)
    wait_for(lambda: browser.column("Worker") == CONTAINERS[::-1], "the largest first")
    browser.tab_to("td a")
    browser.keys(Keys.ENTER)
    wait_for(lambda: browser.texts("h1") == CONTAINERS[-1:], "the worker")
    browser.tab_to(".lane")
    browser.keys(Keys.ENTER)
    assert browser.legend("Memory") == {"footprint": "160 MiB"}
    browser.tab_to(".plot")
    browser.keys(Keys.HOME, *[Keys.RIGHT] * 5)
    assert browser.legend("Memory") == {"footprint": "20.0 MiB"}
    assert browser.page_width() <= width


def test_the_keyboards_cursor_stops_at_the_ends_and_survives_a_zoom(browser, sink):
    def memory():
        return browser.legend("Memory")["footprint"], browser.texts(".cursor") != []

    sink.push(*container("w0", 1))
    browser.visit(sink.url, job="etl")
    browser.tab_to(".plot")
    browser.keys(*[Keys.LEFT] * 25)
    assert memory() == ("0 B", True)
    browser.keys(*[Keys.RIGHT] * 10, "+")
    assert memory() == ("25.0 MiB", True)
    browser.keys(*[Keys.RIGHT] * 28)
    assert memory() == ("60.0 MiB", True) and int(browser.place()["from"]) == START_MS + 25_000
    browser.keys(Keys.TAB)
    assert memory() == ("60.0 MiB", True)
    browser.keys(Keys.ESCAPE)
    assert memory() == ("75.0 MiB", False)
    browser.keys(Keys.HOME)
    browser.tab_to("#advice button")
    assert memory() == ("75.0 MiB", False)


def test_the_keyboard_stays_on_the_step_that_it_zooms_to(browser, sink):
    sink.push(attempt(0, steps=steps(fetch=25, sort=25, train=25, upload=25)))
    for name in "train", "upload":
        browser.visit(sink.url, job="etl")
        browser.tab_to(".lane", f"{name} 25.0 s")
        browser.keys(Keys.ENTER)
        assert "fetch" not in browser.texts(".lane .name") and browser.texts(":focus .name") == [name]


def test_a_chart_takes_the_colours_of_a_new_theme(browser, sink):
    def colour():
        return ask(browser, "Memory", "return plot.graph.getColors()[0]")

    sink.push(*container("w0", 1))
    browser.visit(sink.url, job="etl")
    light = colour()
    browser.prefer("dark")
    wait_for(lambda: colour() != light, "the dark colour")
    browser.element("#theme").click()
    assert colour() == light


def test_names_that_differ_look_different(browser, tmp_path):
    names = [*CONTAINERS[:2], "a b", "a  b", "a b ", "a\u00a0b", "a\u200b b", "a\u202e b"]
    dump = write_document(tmp_path / "dump.json", *map(report, names))
    proctally("report", dump, "--output", tmp_path / "a.html")
    browser.visit((tmp_path / "a.html").as_uri())
    assert_seen(browser, "td a")
    pictures = {link.screenshot_as_png for link in browser.find_elements("css selector", "td a")}
    assert len(pictures) == len(names)


def test_a_name_in_a_message_keeps_its_spaces(browser, sink, tmp_path):
    sink.push(attempt(0, run_id="0"), attempt(200, run_id="1", worker="a  b", code=1))
    for place, message in (
        ({"job": "a  b"}, "#notice"),
        ({"filter": "a  b"}, "#table .aside"),
        ({"compare": "etl", "a": "0", "b": "1"}, "#causes"),
        ({"compare": "etl", "a": "0", "b": "1", "filter": "a  b"}, "#table .aside"),
    ):
        browser.visit(sink.url, **place)
        assert "a  b" in browser.element(message).text, place
    assert all("404" in complaint for complaint in browser.complaints())
    proctally("report", sink.url, "--output", tmp_path / "etl.html")
    browser.visit((tmp_path / "etl.html").as_uri(), worker="a  c")
    assert "a  c" in browser.element("#notice").text


def test_a_legends_value_does_not_continue_a_name_that_wraps(each_browser, sink):
    """Or the end of "..._000004" and "400 MiB" would read as "4 400 MiB"."""
    push_containers(sink)
    each_browser.resize(390, 800)
    each_browser.visit(sink.url, job="etl")
    script = """return [...document.querySelectorAll('#chart-0 .legend li')].map(entry => {
        const [name, value] = [...entry.children].map(part => part.getBoundingClientRect());
        return name.left > entry.getBoundingClientRect().left && value.left > name.right})"""
    assert each_browser.execute_script(script) == [True] * len(CONTAINERS)


def test_a_state_and_its_meaning_take_one_line_where_there_is_room(each_browser, sink):
    push_containers(sink)
    each_browser.visit(sink.url, job="etl")
    assert each_browser.element("#time small").rect["height"] < each_browser.element("#time b").rect["height"]


def test_a_phone_shows_when_a_report_was_saved(browser, tmp_path):
    dump = write_document(tmp_path / "dump.json", report("w0", job="a-job-with-a-long-name" * 3))
    proctally("report", dump, "--output", tmp_path / "etl.html")
    browser.resize(390, 800)
    browser.visit((tmp_path / "etl.html").as_uri())
    assert_seen(browser, ".saved")


def print_to(path, browser):
    path.write_bytes(base64.b64decode(browser.print_page()))
    return path


def test_each_sheet_of_a_long_table_has_its_headings(each_browser, sink, tmp_path):
    sink.push(*(attempt(n, job=f"job{n}", run_id="r") for n in range(50)))
    each_browser.visit(sink.url)
    pdf = print_to(tmp_path / "jobs.pdf", each_browser)
    text = subprocess.check_output(["pdftotext", pdf, "-"], text=True)
    sheets = [sheet for sheet in text.split("\f") if "exited" in sheet]
    assert len(sheets) > 1 and all("Elapsed" in sheet for sheet in sheets)


def test_paper_has_the_charts_and_every_column(each_browser, sink, tmp_path):
    push_containers(sink)
    each_browser.prefer("dark")
    each_browser.visit(sink.url, job="etl")
    headings = list(each_browser.rows()[0])
    print_to(tmp_path / "etl.pdf", each_browser)
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "etl.pdf", "-"], text=True)
    text = re.sub(r"[\s↑]", "", text)
    assert "".join(headings).replace(" ", "") in text
    for size, name in enumerate(CONTAINERS, 1):
        memory = f"{size}00MiB" * 2
        assert re.search(f"{name}exit0.*?{memory}1.00GiB–node-17.rack-4.cluster.example[^a]+ago", text)

    subprocess.run(["pdftoppm", "-r", "150", "-l", "3", tmp_path / "etl.pdf", tmp_path / "page"], check=True)
    assert any(re.search(LEVEL_LINE, page.read_bytes()) for page in tmp_path.glob("page*.ppm"))


def test_paper_has_the_trends_in_its_own_width_and_colours(each_browser, sink, tmp_path):
    sink.push(*(attempt(n * 1000, run_id=f"r{n}") for n in range(5)))
    each_browser.prefer("dark")
    each_browser.visit(sink.url, runs="etl")
    pdf = print_to(tmp_path / "etl.pdf", each_browser)
    first_sheet = subprocess.check_output(["pdftoppm", "-r", "150", "-l", "1", pdf])
    five_inches = 5 * 150
    assert re.search(TREND_LINE % five_inches, first_sheet)
