"""What `history` prints."""

import csv
import io
import os
import statistics

import pytest

from agents import PATIENTLY, Running, journaled, run
from sink_server import report
from support import MIB, PYTHON, WORKLOADS, proctally, read_reports, wait_for
from written_journals import write_journals
from written_reports import SECOND

from .reading import cells, lines, points, row_of

START_MS = 1_798_200_000_000  # 2026-12-25 12:00:00 UTC
IN_INDIA = {"TZ": "IST-5:30"}

# Takes 1 MiB more every 20 ms, and is killed after that many.
GROWER = (PYTHON, "-c", """
import os, sys, time
held = []
while len(held) < int(sys.argv[1]):
    held.append(b"x" * (1 << 20))
    time.sleep(0.02)
os.kill(os.getpid(), 9)
""")


def at(second, worker="w0", **fields):
    return report(worker, seq=second + 1, started_ms=START_MS, time_ms=START_MS + second * 1000,
                  elapsed_ms=second * 1000, **fields)


def table(sink, *arguments, **options):
    return proctally("history", sink.url, "--job", "etl", *arguments, env=os.environ | IN_INDIA, **options)


def test_the_table_has_rates_extremes_sparklines_and_local_times(sink):
    sink.push(*(at(t, gauges={"footprint_bytes": (70 if t == 101 else 10) * MIB, "app:queue": t / 2},
                   counters={"cpu_ns": min(t, 150) * SECOND // 2 + max(t - 150, 0) * 2 * SECOND,
                             **({"io_read_bytes": (t - 199) * MIB} if t >= 200 else {})})
                for t in range(301)))
    text = table(sink).stdout
    assert text.startswith("Job etl, worker w0: running after 5m 00s\n"
                           "From 2026-12-25 17:30:00 IST to 2026-12-25 17:35:00 IST; a bar is 10.0 s\n")
    assert row_of("cpu_ns", text)[:4] == ["▃" * 15 + "█" * 15, "2.00 cores", "0.50 cores", "2.00 cores"]
    assert row_of("footprint_bytes", text) == [
        "▂" * 10 + "█" + "▂" * 19, "10.0 MiB", "10.0 MiB", "70.0 MiB", "2026-12-25 17:31:41 IST"]
    assert row_of("io_read_bytes", text)[:3] == ["▁" * 19 + "▂" + "█" * 10, "1.00 MiB/s", "0 B/s"]
    assert row_of("app:queue", text)[1:4] == ["150", "0", "150"]
    assert "cpu_ns" not in table(sink, "--key", "app:queue").stdout


def test_a_table_of_many_workers_has_those_that_died_and_the_largest(sink):
    sink.push(*(at(10, f"w{n}", state="exited", exit={"code": int(n == 0)}, gauges={"rss_bytes": n * MIB},
                   peaks={"rss_peak_bytes": n * MIB}) for n in range(30)))
    result = table(sink)
    workers = [row.split()[0] for row in result.stdout.splitlines()[4:]]
    assert workers == [f"w{n}" for n in (0, *range(11, 30))]
    assert "20 of 30 attempts" in result.stderr
    assert [row for row in table(sink, "--tail", "5s").stdout.split("\n") if row.startswith("Job")] == [
        "Job etl, worker w0: exit 1 after 10.0 s"]
    assert table(sink, "--worker", "w3").stdout.startswith("Job etl, worker w3: exit 0")
    assert len(lines(sink.url, "--key", "rss_bytes")) == 30


def test_csv_and_json_have_the_same_points_and_names_stay_text(sink):
    name = '=1+1,"\x1b[2J'
    sink.push(at(0, name, counters={"cpu_ns": 0}),
              at(5, name, counters={"cpu_ns": 9}, gauges={'app:x{a="1",b="2"}': -0.5},
                 samples={"cpu_ns": [[2000, 4]]}))
    expected = [[START_MS + ms, ms, ns] for ms, ns in [(0, 0), (2000, 4), (5000, 9)]]
    assert points("cpu_ns", sink.url) == expected
    assert points("cpu_ns", sink.url, "--tail", "3s") == expected[1:]
    assert points('app:x{b="2",a="1"}', sink.url) == [[START_MS + 5000, 5000, -0.5]]
    rows = list(csv.DictReader(io.StringIO(table(sink, "--format", "csv").stdout)))
    assert [(row["kind"], row["key"], [float(row[part]) for part in ("time_ms", "elapsed_ms", "value")])
            for row in rows] == [
        (line["kind"], line["key"], point) for line in lines(sink.url) for point in line["points"]]
    assert rows[0]["worker"] == "'=1+1,\"?[2J" and rows[-1]["kind"] == "gauge"
    assert "\x1b" not in table(sink).stdout + table(sink, "--tail", "1m").stdout


def test_a_sink_is_asked_for_the_longest_keys_that_a_table_shows(sink):
    keys = [f'app:level{{of="{n}{"é" * 490}"}}' for n in range(4)]
    sink.push(at(1, gauges=dict.fromkeys(keys, 3)))
    assert row_of(keys[3], table(sink).stdout)[1] == "3"


def test_an_attempt_with_no_series_has_a_table_with_no_rows(sink):
    sink.push(report())
    for more in [], ["--tail", "1s"]:
        assert table(sink, *more).stdout.startswith("Job etl, worker w0: running")
    assert lines(sink.url) == []


@pytest.mark.parametrize("arguments, status, cause", [
    (["--key", "rss_byte"], 1, "did you mean rss_bytes?"),
    (["--key", "app:wait"], 1, "is a summary"),
    (["--key", "pss_bytes"], 1, "was not measured: add --pss"),
    (["--worker", "nobody"], 1, 'no worker "nobody"'),
    (["--key", "a b"], 2, "--key"),
    (["--tail", "30"], 2, "--tail"),
    (["--tail", "0"], 2, "--tail"),
])
def test_a_mistake_is_named(sink, arguments, status, cause):
    sink.push(at(1, gauges={"rss_bytes": 1}, summaries={"app:wait": {"count": 1, "sum": 1}},
                 unavailable={"pss_bytes": "add --pss"}))
    assert cause in table(sink, *arguments, status=status).stderr


def test_each_execution_of_a_job_with_no_run_id_has_its_own_history(sink, tmp_path):
    for number in range(2):
        # The default name would get a suffix whenever another test runs this job.
        run("--worker", "w", "--sink", sink.url, "--dump", tmp_path / str(number), *PATIENTLY)
    earlier, latest = (read_reports(tmp_path / str(number))[0]["attempt"] for number in range(2))
    for source in [], [sink.url]:
        for job, attempt in ("etl", latest), ("etl~1", earlier):
            text = proctally("history", *source, "--job", job, "--format", "csv").stdout
            assert {row["attempt"] for row in csv.DictReader(io.StringIO(text))} == {attempt}


def test_a_run_of_which_only_the_summary_is_left_says_so():
    for number in range(40):
        run("--run-id", number, "--state-limit", "1MiB", command=["true"])
    for more in [], ["--key", "cpu_ns", "--format", "json"]:
        assert "no longer kept" in proctally("history", "--job", "etl@0", *more, status=1).stderr


def gaps_ms(kept):
    return [later[1] - earlier[1] for earlier, later in zip(kept, kept[1:])]


def test_the_tail_of_a_killed_worker_has_every_sample_in_both_stores(sink, tmp_path):
    run("--sink", sink.url, "--interval", "100ms", "--report-interval", "1s", *PATIENTLY,
        command=(*GROWER, "130"), status=-9)
    assert lines("--tail", "2s") == lines(sink.url, "--tail", "2s")
    kept = points("cpu_ns", "--tail", "2s")
    assert kept[-1][1] == journaled(tmp_path)[-1]["elapsed_ms"] and kept[-1][1] - kept[0][1] <= 2000
    assert statistics.median(gaps_ms(kept)) < 500

    text = proctally("history", "--job", "etl", "--tail", "2s").stdout
    assert text == proctally("history", sink.url, "--job", "etl", "--tail", "2s").stdout
    assert "SIGKILL" in text.split("\n")[0]
    heading, *rows = map(cells, text[text.index("\nTIME"):].strip().split("\n"))
    sizes = [float(row[heading.index("footprint_bytes")].removesuffix(" MiB")) for row in rows]
    assert len(rows) >= len(kept) - 2 and rows[-1][1] == "0.00 s"
    assert sizes[0] < max(sizes) and max(sizes) >= 130


def test_an_agent_that_is_killed_with_its_worker_leaves_the_samples_up_to_its_last_report(sink, tmp_path):
    with Running("--sink", sink.url, "--interval", "50ms", "--report-interval", "1s",
                 command=(*GROWER, "500")) as agent:
        wait_for(lambda: [own for own in sink.reports() if own["elapsed_ms"] > 1900])
        agent.kill()
    for source in [], [sink.url]:
        [line] = lines(*source, "--key", "footprint_bytes", "--tail", "1500ms")
        assert line["state"] == "running" and statistics.median(gaps_ms(line["points"])) < 500


def test_the_tail_of_a_lost_attempt_says_that_its_end_is_not_known(tmp_path):
    source = write_journals(tmp_path / "kept", at(9, gauges={"rss_bytes": MIB}) | {"time_ms": 9000})
    text = proctally("history", source, "--tail", "30s").stdout
    assert text.startswith("Job etl, worker w0: lost after 9.00 s") and "No last report has come" in text


def test_a_worker_whose_memory_runs_away_is_reported_before_its_agent_can_be_killed(tmp_path):
    with Running("--interval", "50ms", "--report-interval", "1h",
                 command=(WORKLOADS / "load", "sleep", "200", "touch", "300", "hear")) as agent:
        wait_for(lambda: any(own["gauges"].get("rss_bytes", 0) > 256 * MIB for own in journaled(tmp_path)))
        agent.kill()
    assert points("footprint_bytes", "--tail", "30s")[-1][2] > 250 * MIB
    assert len(journaled(tmp_path)) < 6


def test_samples_add_little_to_a_busy_workers_report_and_nothing_to_an_idle_ones(tmp_path):
    with Running("--interval", "100ms", "--report-interval", "500ms",
                 command=("sh", "-c", '"$@" 150; exec cat', "sh", *GROWER)) as agent:
        def is_idle():
            last = journaled(tmp_path)[-3:]
            return len(last) == 3 and len({own["counters"]["cpu_ns"] for own in last}) == 1 and \
                last[0]["peaks"]["footprint_peak_bytes"] > 150 * MIB > last[0]["gauges"]["footprint_bytes"]

        wait_for(is_idle, pause=0.2)
        [journal] = tmp_path.glob("state/proctally/*/reports/*")
        sizes = [len(line.partition('"samples"')[2]) for line in journal.read_text().split("\n")[:-1]]
        agent.finish()
    assert 0 < statistics.median(size for size in sizes if size) < 1500 and sizes[-1] == 0
