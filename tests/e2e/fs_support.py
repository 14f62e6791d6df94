"""What the tests of --trace-fs share."""

import re

from support import WORKLOADS

TRAFFIC = WORKLOADS / "traffic"
BLOCKS = 256
SIZE = BLOCKS * 4096
BOTH_WAYS = (SIZE, SIZE, BLOCKS, BLOCKS)
ZERO_TO_NULL = (str(TRAFFIC), "positional", "/dev/zero", "/dev/null", str(BLOCKS))


def traffic_of(report):
    """{scheme: (bytes read, bytes written, reads, writes)}"""
    counters = report["counters"]
    schemes = re.findall(r'fs_read_bytes\{scheme="([^"]*)",source="kernel"\}', " ".join(counters))
    return {
        scheme: tuple(
            counters[f'fs_{name}{{scheme="{scheme}",source="kernel"}}']
            for name in ("read_bytes", "write_bytes", "read_ops", "write_ops")
        )
        for scheme in schemes
    }
