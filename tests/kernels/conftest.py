"""One guest for each kernel, in turn. It serves every test, so a test undoes what it changes there."""

import json

import pytest

from kernels.debian import SERIES
from kernels.guest import Guest
from support import AGENT, WORKLOADS

PROGRAMS = [AGENT, *(WORKLOADS / name for name in ("load", "traffic", "truth", "uring"))]
MODULES = []


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", choices=SERIES, help="boot only this series")
    parser.addoption("--search-limits", action="store_true", help="print each job's smallest memory limit")


def pytest_generate_tests(metafunc):
    if "guest" in metafunc.fixturenames:
        metafunc.parametrize("guest", metafunc.config.getoption("kernel") or SERIES, True, scope="session")


@pytest.fixture(scope="session")
def guest(request, tmp_path_factory):
    with Guest(request.param, tmp_path_factory.mktemp("guest"), PROGRAMS, MODULES) as booted:
        yield booted


@pytest.fixture
def report_of(guest):
    """Runs a script that leaves one report in dump.json, and returns the report and the script's output."""

    def run(script):
        result = guest.run(f"{{\n{script}\n}} >&2; cat dump.json", status=None)
        if result.returncode == 77:
            pytest.skip(result.stderr)
        assert result.returncode == 0, result.stderr
        (report,) = json.loads(result.stdout)["reports"]
        return report, result.stderr

    return run
