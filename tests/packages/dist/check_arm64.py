"""Tests of the kernel tracer from tests/kernels, here with the arm64 tarball on arm64 kernels."""

from kernels.check_fs import (  # noqa: F401
    test_an_io_uring_request_is_exact_or_marked_with_its_cause,
    test_each_family_of_calls_is_exact,
)
from kernels.check_tracer import (  # noqa: F401
    test_children_that_nobody_waits_for_have_exact_cpu_and_io,
    test_short_programs_and_steps_are_named_by_the_tracer_and_by_perf,
    test_the_tracer_loads,
)
from packages.dist.systems import GUEST_UNIT_TEST, INSTALLED


def test_the_unit_test_that_needs_an_arm64_kernel(guest):
    guest.run(f"LD_LIBRARY_PATH=/{INSTALLED}/lib/proctally/bundled /opt/unit/bin/{GUEST_UNIT_TEST}")


def test_the_guest_is_arm64(guest):
    assert guest.run("uname -m").stdout == "aarch64\n"
