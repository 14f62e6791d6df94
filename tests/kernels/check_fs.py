"""--trace-fs on each kernel."""

import pytest

from fs_support import BLOCKS, BOTH_WAYS, SIZE, URING_CASES, assert_uring_case, reasons_of, traffic_of

TRACE = "proctally run --quiet --trace-fs --dump dump.json --"


@pytest.mark.parametrize(
    "methods, between",
    [
        ("plain positional vector positional_vector flagged_vector sendfile copy_file_range", None),
        ("uring uring_workers uring_polled", None),
        ("splice uring_splice thread", "pipe"),
        ("send sendmsg sendmmsg uring_send", "socket"),
        ("uring_multishot", "socket"),
    ],
    ids=["calls", "uring", "pipes", "sockets", "multishot"],
)
def test_each_family_of_calls_is_exact(report_of, methods, between):
    copies = f"for method in {methods}; do traffic $method in out {BLOCKS}; done"
    report, warnings = report_of(f"head -c {SIZE} /dev/zero >in; {TRACE} sh -ec '{copies}'")
    assert warnings == ""
    traffic = traffic_of(report)
    expected = tuple(len(methods.split()) * count for count in BOTH_WAYS)
    assert traffic == {scheme: expected for scheme in ("tmpfs", between) if scheme}
    assert not reasons_of(report)


@pytest.mark.parametrize("case", URING_CASES)
def test_an_io_uring_request_is_exact_or_marked_with_its_cause(report_of, case):
    report, _ = report_of(f"{TRACE} uring {case}")
    assert_uring_case(report, *URING_CASES[case])


@pytest.fixture
def full_preemption(guest):
    setting = "/sys/kernel/debug/sched/preempt"
    assert "(voluntary)" in guest.run(f"mount -t debugfs none /sys/kernel/debug; cat {setting}").stdout
    guest.run(f"echo full >{setting}")
    yield
    guest.run(f"echo voluntary >{setting}; umount /sys/kernel/debug")


def test_calls_that_interrupt_the_tracer_are_counted_or_the_figures_are_marked(report_of, full_preemption):
    # The idle threads make each sweep long, so that the worker often preempts the agent in one.
    report, _ = report_of("""
        proctally run --quiet --trace-fs --interval 10ms --report-interval 10ms --dump dump.json -- sh -ec '
            load crowd 1 600 0 say ready sleep 1000000 >said &
            until [ -s said ]; do sleep 0.1; done
            traffic positional /dev/zero /dev/null 300000
            kill $!'
    """)
    writes = traffic_of(report)["device"][3]
    assert writes <= 300000
    assert writes == 300000 or "withheld" in "".join(reasons_of(report))
