"""What the state directory keeps of a run once its journal has been pruned."""

import os
import re
import shutil
import subprocess
import time

import pytest

from support import AGENT, ROOT, proctally
from written_journals import write_journals
from written_runs import DAY, ask, attempt, runs

LIMIT_BYTES = 2 << 20


@pytest.fixture
def state(tmp_path):
    """This host's folder with 100 runs, which is well over the limit, and a way to have it pruned."""
    path = write_journals(tmp_path / "kept", *(attempt(night * 7200, cpu=night) for night in range(100)))
    folder = (path / "host").rename(path / os.uname().nodename)
    for age, journal in enumerate(sorted((folder / "reports").iterdir(), key=start_of, reverse=True)):
        os.utime(journal, (time.time() - DAY * (1 + age),) * 2)

    def prune(*options):
        (folder / "growth").write_bytes(bytes(100))
        proctally("run", "-q", "--job", "other", "--state-dir", path, "--state-limit", LIMIT_BYTES, *options,
                  "--", "true")

    return folder, prune


def start_of(journal):
    return int(journal.read_text().split('"started_ms":')[1].split(",")[0])


def test_runs_usage_and_earlier_runs_outlive_their_journals(state):
    folder, prune = state
    before, usage = runs(folder, "--job", "etl"), ask("usage", folder, "--job", "etl")
    prune()
    journals = len(list((folder / "reports").iterdir())) - 1
    after = runs(folder, "--job", "etl")
    assert [run.pop("summary_only", False) for run in after] == [False] * journals + [True] * (100 - journals)
    assert 40 < journals < 64 and after == before and ask("usage", folder, "--job", "etl") == usage
    assert ask("dump", folder, "--job", "etl~98")["totals"]["counters"]["cpu_ns"] == 10**9
    assert ask("size", folder, "--job", "etl", "--last", "100")["runs"] == 100
    # As in release 0.1.0, the stable outputs sum the journals that are left.
    assert len(ask("dump", folder, "--job", "etl")["reports"]) == journals


def test_the_archive_is_on_disk_before_a_journal_goes(state, tmp_path):
    folder, _ = state
    trace = tmp_path / "trace"
    if subprocess.run(["strace", "-o", trace, "true"]).returncode != 0:
        pytest.skip("tracing is not allowed here")
    (folder / "growth").write_bytes(bytes(100))
    command = [AGENT, "run", "--state-dir", folder.parent, "--state-limit", str(LIMIT_BYTES), "--", "true"]
    subprocess.run(["strace", "-fy", "-e", "fdatasync,unlink,unlinkat", "-o", trace, *command], check=True)
    calls = re.findall(r"(sync|unlink).*/(archive|reports)/", trace.read_text())
    assert calls[:2] == [("sync", "archive"), ("unlink", "reports")]


def test_summaries_go_when_they_pass_their_retention(state):
    folder, prune = state
    prune()
    prune("--summary-retention", "0")
    assert len(runs(folder, "--job", "etl")) == 100
    # By the clock, all in the archive are over 50 days old. But ages count back from the journals.
    prune("--summary-retention", "51d")
    assert len(runs(folder, "--job", "etl")) == 100
    prune("--summary-retention", "30d")
    assert list((folder / "archive").iterdir()) == []


def test_a_journal_that_is_over_a_year_old_leaves_no_summary(state):
    folder, prune = state
    os.utime(min((folder / "reports").iterdir(), key=start_of), (time.time() - 400 * DAY,) * 2)
    prune()
    assert len(runs(folder, "--job", "etl")) == 99


def test_the_archive_keeps_to_a_quarter_of_the_limit_and_its_oldest_files_go(state):
    folder, prune = state
    (folder / "archive").mkdir()
    for age in range(8):
        path = folder / "archive" / f"{int(time.time())}-{age}"
        path.write_text("proctally archive 1\n" + " " * 100_000)
        os.utime(path, (time.time() - 60 - age,) * 2)
    prune()
    files = list((folder / "archive").iterdir())
    assert sum(path.stat().st_size for path in files) <= LIMIT_BYTES / 4
    assert sorted(path.name[-1] for path in files if path.name[-2] == "-") == list("0123")


def test_a_damaged_line_or_a_newer_file_costs_only_itself_and_is_named(state):
    folder, prune = state
    prune()
    (path,) = (folder / "archive").iterdir()
    text = path.read_text()
    path.write_text(text.replace('"cpu_ns":1000000000}', '"cpu_ns":2000000000}'))
    assert len(runs(folder, "--job", "etl")) == 99 and "is damaged" in proctally("runs", folder).stderr
    path.write_text(text.replace("archive 1", "archive 2"))
    assert "from a newer proctally" in proctally("runs", folder).stderr


def test_an_archive_of_version_1_still_reads(tmp_path):
    folder = write_journals(tmp_path / "kept") / "host"
    (folder / "archive").mkdir()
    shutil.copy(ROOT / "tests/data/archive-1", folder / "archive/1798200085-0")
    (run,) = runs(folder)
    assert (run["ref"], run["usage"]["cpu_ns"]) == ("train@2", 60 * 10**9)
    assert run["steps"][0]["command"] == "python3 train.py"
