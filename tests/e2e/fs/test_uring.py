"""io_uring's special requests under --trace-fs. tests/kernels runs the same cases on other kernels."""

import signal

import pytest

from fs_support import ARMED_EARLY, URING, URING_CASES, assert_uring_case
from library_support import follow, run
from support import wait_for
from workers import require_tracer, state_of


@pytest.fixture(scope="module", autouse=True)
def tracer():
    require_tracer()


@pytest.mark.parametrize("case", URING_CASES)
def test_a_request_is_exact_or_marked_with_its_cause(tmp_path, case):
    report, result = run(tmp_path, URING, case, options=["--trace-fs"], status=None)
    if result.returncode == 77:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    assert_uring_case(report, *URING_CASES[case])


def test_a_multishot_request_from_before_the_attach_is_marked(spawn, watch):
    worker = spawn(URING, "armed_early")
    wait_for(lambda: state_of(worker.pid) in "TZ")
    if worker.poll() == 77:
        pytest.skip("io_uring with provided buffers is not available")
    watcher = follow(watch, worker, "--trace-fs")
    worker.send_signal(signal.SIGCONT)
    assert worker.wait() == 0
    assert_uring_case(watcher.finish()[0], *ARMED_EARLY)
