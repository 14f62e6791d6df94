"""`usage`, and the memory over time that it rests on."""

import csv
import io
import re

from support import MIB, PYTHON, proctally
from written_reports import GIB, SECOND, write_document
from written_runs import DAY, ask, attempt


def asked(start, cores, gib, held_gib, **fields):
    """An attempt of 100 s that requested so much, and held so much on average."""
    return attempt(start, request={"host:cpu": cores * 1000, "host:memory": gib * GIB},
                   counters={"footprint_byte_seconds": held_gib * GIB * 100}, **fields)


def rows(*arguments):
    return {row["name"]: {field: row[field] for field in row.keys() - {"name", "cpu_ns_by_period"}}
            for row in ask("usage", *arguments)["rows"]}


def cluster():
    ann, bo = {"user": "ann", "account": "ads"}, {"user": "bo", "account": "ads"}
    return [
        asked(0, 1, 2, 1, job="lean", cpu=90, scheduler=ann, host="n1"),
        asked(28 * DAY, 1, 2, 1, job="lean", cpu=150, scheduler=ann, host="n1"),
        asked(0, 8, 4, 1, job="cores", worker="a", scheduler=bo, host="n1", labels={"role": "driver"}),
        asked(0, 8, 4, 1, job="cores", worker="b", scheduler=bo, host="n2"),
        asked(0, 1, 257, 1, job="memory", cpu=100, scheduler=ann, host="n2"),
        attempt(0, job="free", cpu=1000, peak=3 * GIB),
    ]


def test_used_stands_beside_requested_and_waste_comes_first(hold):
    source = hold(*cluster())
    by_job = rows(source, "--by", "job")
    assert list(by_job) == ["memory", "cores", "lean", "free"]
    # The second night went over its request, which takes nothing from what the first left unused.
    assert by_job["lean"] == {
        "runs": 2, "runs_with_request": 2,
        "cpu_ns": 240 * SECOND, "requested_cpu_ns": 200 * SECOND, "unused_cpu_ns": 10 * SECOND,
        "memory_byte_seconds": 200 * GIB, "requested_memory_byte_seconds": 400 * GIB,
        "unused_memory_byte_seconds": 200 * GIB,
    }
    assert by_job["free"] == {"runs": 1, "runs_with_request": 0, "cpu_ns": 1000 * SECOND,
                              "memory_byte_seconds": 300 * GIB, "approximate": ["memory_byte_seconds"]}

    def cpu(*options):
        return {name: (row["runs"], row["cpu_ns"] // SECOND) for name, row in rows(source, *options).items()}

    assert cpu("--by", "user") == {"ann": (3, 340), "bo": (1, 100), "": (1, 1000)}
    assert cpu("--by", "account") == {"ads": (4, 440), "": (1, 1000)}
    assert cpu("--by", "host") == {"n1": (3, 290), "n2": (2, 150), "": (1, 1000)}
    assert cpu("--by", "role", "--job", "cores") == {"driver": (1, 50), "": (1, 50)}
    assert cpu("--label", "host=n2") == {"cores": (1, 50), "memory": (1, 100)}
    assert cpu("--since", "7d") == {"lean": (1, 150)}
    assert list(cpu("--sort", "cpu"))[:2] == ["free", "lean"]

    text = proctally("usage", source, "--by", "user").stdout
    assert re.search(r"^bo +1 +1m 40s +26m 40s +25m 00s +94%", text, re.M), text
    assert re.findall(r"^[a-z]+", text.split("leave most unused")[1], re.M) == ["memory", "cores", "lean"]
    table = csv.DictReader(io.StringIO(proctally("usage", source, "--format", "csv").stdout))
    requested = {row["name"]: row["requested_cpu_ns"] for row in table}
    assert (requested["lean"], requested["free"]) == (str(200 * SECOND), "")


def test_each_row_has_its_cpu_time_over_the_same_periods(hold):
    source = hold(*(attempt(day * DAY, cpu=day + 1) for day in range(20)), attempt(17 * DAY, job="once"))
    usage = ask("usage", source)
    assert usage["period_ms"] == 2 * DAY * 1000
    etl, once = ([ns // SECOND for ns in row["cpu_ns_by_period"]] for row in usage["rows"])
    assert etl == [day + day + 1 for day in range(1, 20, 2)] and once == [0] * 8 + [50, 0]
    bars = re.search(r"^etl .* ([▁-█]{10})$", proctally("usage", source).stdout, re.M)[1]
    assert list(bars) == sorted(bars) and bars[0] < bars[-1]


def test_a_sum_past_64_bits_goes_on_and_an_enclosed_run_counts_once(hold):
    outer = attempt(0, job="nested")
    source = hold(outer, attempt(1, job="nested", worker="inner", within=outer["attempt"]),
                  *(attempt(day * DAY, cpu=2**62 / SECOND) for day in range(4)))
    assert [row["cpu_ns"] for row in rows(source).values()] == [2.0**64, 50 * SECOND]


def test_sums_that_may_count_a_nested_job_twice_say_so_and_can_leave_it_out(hold):
    outer = asked(0, 1, 2, 1, job="flow", cpu=60, host="n1")
    source = hold(outer, asked(1, 1, 2, 1, job="rule", within=outer["attempt"], host="n1"),
                  asked(0, 1, 2, 1, host="n2"))

    def cpu(*options):
        return {name: (row["cpu_ns"] // SECOND, "cpu_ns" in row.get("approximate", []))
                for name, row in rows(source, *options).items()}

    assert cpu() == {"flow": (60, False), "rule": (50, False), "etl": (50, False)}
    assert cpu("--by", "host") == {"n1": (110, True), "n2": (50, False)}
    assert cpu("--by", "host", "--label", "nested=") == {"n1": (60, False), "n2": (50, False)}
    result = proctally("usage", source)
    assert re.search(r"^\(total\) +~2m 40s", result.stdout, re.M) and "--label nested=" in result.stderr
    assert "nested" not in proctally("usage", source, "--job", "rule").stderr


def test_a_label_that_nothing_has_and_a_name_with_control_characters(tmp_path):
    source = write_document(tmp_path / "d.json", attempt(0, labels={"team": "=a\x1b[2J"}))
    assert 'field "taem"' in proctally("usage", source, "--by", "taem").stderr
    assert "\x1b" not in proctally("usage", source, "--by", "team").stdout
    assert "\n'=a?[2J," in proctally("usage", source, "--by", "team", "--format", "csv").stdout


def test_memory_is_counted_for_as_long_as_it_is_held():
    script = """if True:
        import time
        began = time.monotonic()
        held = bytearray(b"x") * (200 << 20)
        filled = time.monotonic()
        time.sleep(1)
        freeing = time.monotonic()
        del held
        print(freeing - filled, time.monotonic() - began)
        time.sleep(1.5)"""
    result = proctally("run", "--interval", "20ms", "--request", "memory=1GiB", "--", PYTHON, "-c", script)
    least_s, most_s = map(float, result.stdout.split())
    (run,) = ask("runs")["runs"]
    (row,) = rows().values()
    elapsed_s = run["elapsed_ms"] / 1000
    # A sample that comes late moves an edge, by as long as the samples were late in all.
    late_s = 0.02 * (run["totals"]["counters"]["agent_overruns"] + 2)
    held = row["memory_byte_seconds"] / MIB
    assert 200 * (least_s - late_s) <= held <= 200 * (most_s + late_s) + 16 * elapsed_s
    assert row["requested_memory_byte_seconds"] == round(GIB * elapsed_s)
