"""The names of real programs, scripts and steps stay text in every format."""

import csv
import io
import json
import re
import subprocess

import pytest

from odd_names import PROGRAMS, assert_inert, columns_of, run_odd_programs
from support import proctally


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """The dump file and the summary."""
    folder = tmp_path_factory.mktemp("odd")
    return folder / "odd.json", run_odd_programs(folder, "--state-dir", folder / "state")


def output(*arguments):
    return proctally(*arguments, text=False).stdout.decode()


def test_json_keeps_every_character(odd):
    for by, field in ("program", "program"), ("step", "command"):
        rows = json.loads(output("dump", odd[0], "--by", by, "--format", "json"))["rows"]
        assert {row[field] for row in rows} >= {*PROGRAMS, "bad??"}


def test_tables_and_the_summary_hold_no_control_character(odd):
    dump, summary = odd
    assert_inert(summary)
    assert "  Programs " in summary and max(map(columns_of, summary.splitlines()[1:-1])) <= 160
    for options in [], ["--verbose"], ["--by=worker"], ["--by=program"], ["--by=step"]:
        assert_inert(output("dump", dump, *options))
    assert "%s%n\\ " in output("dump", dump, "--by=program")


def test_wide_characters_keep_the_columns_straight(odd):
    lines = output("dump", odd[0], "--by", "step").splitlines()
    starts = {columns_of(re.match(r"(.*  )([#.]{24}|TIMELINE)", line)[1]) for line in lines}
    assert len(lines) > len(PROGRAMS) and len(starts) == 1


@pytest.mark.parametrize("by", ["worker", "program", "step"])
def test_no_cell_of_csv_is_a_formula(odd, by):
    text = output("dump", odd[0], "--by", by, "--format", "csv")
    assert_inert(text)
    rows = list(csv.reader(io.StringIO(text)))
    assert len({len(row) for row in rows}) == 1 and len(rows) == text.count("\n")
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    assert by == "worker" or "'=1+1,\"x\";" in [row[0] for row in rows]


def test_a_job_named_after_such_a_program_is_valid_in_prometheus(odd):
    for name in PROGRAMS:
        proctally("run", "-q", "--", odd[0].with_name(name))
    text = output("dump", "--format", "prometheus")
    checked = subprocess.run(["promtool", "check", "metrics"], input=text.encode(), capture_output=True)
    assert checked.returncode == 0, checked.stderr
    assert text.count("\nproctally_cpu_seconds_total{") == len(PROGRAMS)
