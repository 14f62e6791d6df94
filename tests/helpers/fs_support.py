"""What the tests of --trace-fs share."""

import re

from support import WORKLOADS

TRAFFIC = WORKLOADS / "traffic"
BLOCKS = 256
SIZE = BLOCKS * 4096
BOTH_WAYS = (SIZE, SIZE, BLOCKS, BLOCKS)
ZERO_TO_NULL = (str(TRAFFIC), "positional", "/dev/zero", "/dev/null", str(BLOCKS))


def traffic_of(report, source="kernel"):
    """{scheme: (bytes read, bytes written, reads, writes)}"""
    counters = report["counters"]
    schemes = re.findall(rf'fs_read_bytes{{scheme="([^"]*)",source="{source}"}}', " ".join(counters))
    return {
        scheme: tuple(
            counters[f'fs_{name}{{scheme="{scheme}",source="{source}"}}']
            for name in ("read_bytes", "write_bytes", "read_ops", "write_ops")
        )
        for scheme in schemes
    }


def reasons_of(report):
    """Why the report's fs_* series are approximate."""
    return {reason for key, reason in report.get("approximate", {}).items() if key.startswith("fs_")}


URING = WORKLOADS / "uring"
URING_SIZE = 32 * 4096
_EXACT = {"socket": (URING_SIZE, URING_SIZE)}
_UNKNOWN_READER = {"socket": (0, URING_SIZE), "unattributed": (URING_SIZE, 0)}

# For each case of that workload: {scheme: (bytes read, bytes written)}, and the untraced calls by cause.
URING_CASES = {
    "selected_read": (_EXACT, {}),
    "multishot_recv": (_EXACT, {}),
    "multishot_recvmsg": (_EXACT, {}),
    "multishot_read": ({"pipe": (URING_SIZE, URING_SIZE)}, {}),
    "multishot_wide": (_EXACT, {}),
    "multishot_peek": (_EXACT, {}),
    "multishot_overflow": (_EXACT, {}),
    "bundle_recv": (_EXACT, {}),
    "bundle_send": (_EXACT, {}),
    "zero_copy": (_EXACT, {}),
    "overflow": ({"socket": (URING_SIZE, 4 * 4096)}, {"io_uring_overflow": 28}),  # the ring holds 4
    "skipped": ({"socket": (URING_SIZE, 0)}, {"io_uring_skipped": 32}),
    "same_user_data": (_UNKNOWN_READER, {"io_uring_multishot": 32}),
}
ARMED_EARLY = (_UNKNOWN_READER, {"io_uring_multishot": 32})


def assert_uring_case(report, traffic, untraced):
    assert {scheme: counts[:2] for scheme, counts in traffic_of(report).items()} == traffic
    counted = {key: count for key, count in report["counters"].items() if key.startswith("fs_untraced_calls")}
    assert counted == {f'fs_untraced_calls{{cause="{cause}"}}': count for cause, count in untraced.items()}
    assert ["io_uring" in reason for reason in reasons_of(report)] == [True] * len(untraced)
