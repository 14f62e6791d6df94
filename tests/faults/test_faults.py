"""The short form of the fault test. `make test-faults` is the long one."""

import os
import subprocess
import sys

import pytest

from faults import NAMESPACES
from faults.kinds import KINDS
from support import BUILD, ROOT

ROUNDS = 2


def test_every_kind_of_fault_loses_nothing_and_doubles_nothing(tmp_path):
    if subprocess.run([*NAMESPACES, "true"]).returncode != 0:
        pytest.skip("needs to make mount and PID namespaces")
    command = [sys.executable, "-m", "faults", "--seed=1", f"--faults={ROUNDS * len(KINDS)}"]
    modules = f"{ROOT}/tests:{ROOT}/tests/helpers"
    settings = {"PYTHONPATH": modules, "PROCTALLY_TEST_BUILD": BUILD, "TMPDIR": tmp_path}
    assert subprocess.run(command, env={**os.environ, **settings}).returncode == 0
