"""What the sink's page and a saved report show of a job, against the reports themselves."""

import json
import os
import re
from urllib.parse import urlsplit

import pytest

from shown import assert_shows
from support import BUILD, MIB, PYTHON, WORKLOADS, proctally, read_reports, wait_for
from written_reports import GIB, SECOND, report, write_document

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
    assert_shows(tiles["Peak memory"], measures["peaks"]["footprint_peak_bytes"])
    assert_shows(tiles["Read"], measures["counters"]["io_read_bytes"])
    assert_shows(tiles["Written"], measures["counters"]["io_write_bytes"])


def walk_the_job(browser, reports, totals):
    """From the view of the job that run_workers made, to its workers."""
    reports = {each["worker"]: each for each in reports}
    assert_tiles(browser, totals)
    assert browser.column("Worker") == ["broken", "loader", "python"]
    assert browser.column("State") == ["exit 3", "exit 0", "exit 0"]
    for row in browser.rows():
        pulled = reports[row["Worker"]]
        assert_shows(row["CPU"], pulled["counters"]["cpu_ns"])
        assert_shows(row["Peak mem"], pulled["peaks"]["footprint_peak_bytes"])
        assert_shows(row["Written"], pulled["counters"]["io_write_bytes"])
    assert "broken failed with exit 3" in browser.texts("#findings p")

    browser.follow("loader")
    assert_tiles(browser, reports["loader"])
    assert browser.tiles()["GC pauses"] == "–"
    assert browser.legend("Memory")["request"] == "128 MiB"
    assert_shows(browser.legend("Memory")["footprint"], reports["loader"]["peaks"]["footprint_peak_bytes"])
    assert_shows(browser.legend("Resident memory")["RSS"], reports["loader"]["peaks"]["rss_peak_bytes"])
    details = " ".join(browser.texts("#blocks"))
    absent = dict(reports["loader"]["unavailable"])
    assert absent.pop("gpu_memory_bytes") not in details  # tables leave it out if no GPU was used
    assert absent and all(reason in details for reason in absent.values())

    browser.back()
    browser.follow("python")
    assert_shows(browser.tiles()["GC pauses"], reports["python"]["counters"]['gc_pause_ns{runtime="python"}'])
    assert list(browser.legend("Reads by scheme")) == ["s3 (app)"]
    assert list(browser.legend("GC pauses")) == ["python"]
    assert "python used" in browser.legend("Heap")
    details = " ".join(browser.texts("#blocks"))
    assert "hit rate 75.0% (3 of 4)" in details and "app:rows1,234" in details


def test_jobs_lead_to_a_job_and_its_workers_with_the_figures_of_pull(browser, sink):
    run_workers("--sink", sink.url, "--flush-timeout", "30s")
    browser.visit(sink.url)
    [row] = browser.rows()
    assert row["State"] == "1 failed"
    assert_shows(row["CPU"], sink.totals()["counters"]["cpu_ns"])
    browser.press("td a", row["Run"])
    wait_for(browser.tiles, "the run")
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


def test_the_page_writes_quantities_as_dump_does(browser, tmp_path):
    amounts = [0, 1, 999, 1023, 1024, 10239, 999_499, 999_500, GIB - 1, 59_949_000_000, 59_950_000_000,
               3599_600_000_000, 172_790 * SECOND, 2 ** 62, 1.25e300]
    halfway = [1152, 1408, 10496, 102_912, 1_125_000_000, 12_250_000_000, 100_500_000, 101_500_000]
    amounts += halfway
    dump = write_document(tmp_path / "dump.json", *(
        report(f"w{n}", counters={"cpu_ns": size, "io_read_bytes": size}) for n, size in enumerate(amounts)))
    proctally("report", dump, "--output", tmp_path / "etl.html")
    browser.visit((tmp_path / "etl.html").as_uri())
    printed = [re.split(r"  +", line) for line in re.findall(r"(?m)^w.*", proctally("dump", dump).stdout)]
    assert [(row["CPU"], row["Read"]) for row in browser.rows()] == [(row[3], row[7]) for row in printed]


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


def test_every_view_marks_the_figures_that_are_lower_bounds(browser, tmp_path):
    python = 'gc_pause_ns{runtime="python"}'
    dump = write_document(tmp_path / "dump.json", report(
        "w0", counters={"cpu_ns": SECOND, python: SECOND},
        peaks={"pss_peak_bytes": MIB, "rss_peak_bytes": GIB},
        approximate={python: "a process was missed", "pss_peak_bytes": "likewise"}))
    proctally("report", dump, "--output", tmp_path / "etl.html")
    browser.visit((tmp_path / "etl.html").as_uri())
    rows = [re.split(r"  +", re.search(r"(?m)^.*w0 .*", proctally(command, dump).stdout)[0])
            for command in ("dump", "top")]
    for cells in *rows, browser.rows()[0].values():
        assert [cell for cell in cells if cell.startswith("~")] == ["~1.00 MiB", "~1.0%"]
