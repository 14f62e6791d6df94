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
