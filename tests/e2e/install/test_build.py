"""What make prints, and what it builds for a few chosen tests."""

import os
import re
import subprocess

import pytest

from support import PYTHON, ROOT


@pytest.mark.parametrize("options, printed", [
    ([], r"CC core/base/text\.c\n"),
    (["V=1"], r"cc .* -Wall .* core/base/text\.c\n"),
    (["-s"], ""),
])
def test_a_compile_prints_one_line_or_its_command_or_nothing(tmp_path, options, printed):
    command = ["make", *options, f"BUILD={tmp_path}", "GENERATED=", "CFLAGS="]
    output = subprocess.check_output([*command, tmp_path / "obj/core/base/text.o"], cwd=ROOT, text=True,
                                     env={"PATH": os.environ["PATH"]})
    assert re.fullmatch(printed, output)


@pytest.mark.parametrize("tests, goals", [
    ("tests/e2e/readers/test_dump.py", ""),
    ("tests/unit -k plain", "unit"),
    ("tests/fuzz tests/e2e/install/test_release.py", "fuzz-build released"),
])
def test_chosen_tests_ask_only_for_the_slow_builds_that_they_need(tmp_path, tests, goals):
    subprocess.run([PYTHON, "-m", "pytest", "--collect-only", *tests.split()], cwd=ROOT, check=True,
                   capture_output=True, env={**os.environ, "PROCTALLY_TEST_GOALS": str(tmp_path / "goals")})
    assert (tmp_path / "goals").read_text() == goals


def make_with_versions(tmp_path, versions, source):
    """Compiles one file where pkg-config finds these versions before the host's."""
    for name, version in versions.items():
        (tmp_path / f"{name}.pc").write_text(f"Name: {name}\nDescription: old\nVersion: {version}\n")
    command = ["make", "-s", f"BUILD={tmp_path}", "GENERATED=", "CFLAGS=", tmp_path / f"obj/{source}.o"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True,
                          env={"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": str(tmp_path)})


def test_a_library_that_is_too_old_is_refused_by_name_before_any_compile(tmp_path):
    result = make_with_versions(tmp_path, {"libcurl": "7.61.1"}, "core/base/text")
    assert result.returncode != 0
    assert "libcurl 7.61.1 is too old; it needs 7.66 or newer" in result.stderr
    assert not list(tmp_path.rglob("*.o"))


def test_old_libraries_of_the_sink_do_not_stop_the_agent(tmp_path):
    versions = {"sqlite3": "3.34.1", "libmicrohttpd": "0.9.72"}
    assert make_with_versions(tmp_path, versions, "core/base/text").returncode == 0
    refusal = make_with_versions(tmp_path, versions, "sink/queue").stderr
    assert "sink: sqlite3 3.34.1 is too old" in refusal and "sink: libmicrohttpd 0.9.72 is too old" in refusal
