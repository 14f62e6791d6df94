"""A clean `make -j2` of this project, as nobody. Run it with `make test-programs`, on a quiet machine."""

import json
import shutil
import subprocess

import pytest

from program_rows import EXITS, NO_PERF, named_share, needs_perf, read_exits, rows_of
from support import ROOT, needs_root, read_reports
from workers import AS_NOBODY, open_folder

pytestmark = needs_root


@pytest.fixture
def folder():
    with open_folder() as folder:
        shutil.copy(EXITS, folder)
        shutil.copy(NO_PERF, folder)
        yield folder


def build(folder, *options, around=(), inside=(), user=AS_NOBODY):
    words = [*around, "./proctally", "run", *options, "--dump=run.json", "--state-dir=state", "--", *inside,
             "make", "-s", "-j2", "-C", "source"]
    shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns("build", ".git"))
    subprocess.run(["chown", "-R", "nobody", folder / "source"], check=True)
    subprocess.run([*user, *words], cwd=folder, env={"PATH": "/usr/local/bin:/usr/bin:/bin"}, check=True)
    (report,) = read_reports(folder / "run.json")
    return report


@needs_perf
def test_with_the_defaults_cc1_leads_and_nine_tenths_have_names(folder):
    report = build(folder)
    size = len(json.dumps(report, separators=(",", ":")))
    print(f"\n{named_share(report):.1%} of the CPU time has a name; the report has {size} bytes")
    assert report["programs"][0]["program"] == "cc1" and named_share(report) >= 0.9 and size < 8192


@pytest.mark.parametrize("user", [pytest.param(AS_NOBODY, marks=needs_perf), ()], ids=["nobody", "root"])
def test_with_exact_each_program_agrees_with_ptrace(folder, user):
    rows = rows_of(build(folder, "--exact", inside=["./exits", "exits.txt"], user=user))
    seen, errors = read_exits(folder / "exits.txt"), {}
    print(f"\n{'program':<20}{'processes':>10}{'ptrace':>8}{'CPU ms':>10}{'ptrace':>10}{'error':>8}")
    for name, times in sorted(seen.items(), key=lambda item: -sum(item[1])):
        ours = [row for program, row in rows.items() if program.split()[0][:15] == name]
        if ours:
            cpu_ns = sum(row["cpu_ns"] for row in ours)
            errors[name] = cpu_ns / sum(times) - 1
            print(f"{name:<20}{sum(row['processes'] for row in ours):>10}{len(times):>8}{cpu_ns / 1e6:>10.1f}"
                  f"{sum(times) / 1e6:>10.1f}{errors[name]:>+8.1%}")
    assert "cc1" in errors and {name: error for name, error in errors.items() if abs(error) > 0.02} == {}


def test_without_perf_the_remainder_names_make(folder):
    report = build(folder, around=["./no_perf"])
    print(f"\n{named_share(report):.1%} of the CPU time has a name")
    assert rows_of(report)["(short-lived children of make)"]["cpu_ns"] > 0
    assert "perf_event_paranoid" in report["approximate"]["programs"]
