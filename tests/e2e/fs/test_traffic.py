"""--trace-fs, on known traffic."""

import shlex
import subprocess
from pathlib import Path

import pytest

from fs_support import BLOCKS, BOTH_WAYS, SIZE, TRAFFIC, reasons_of, traffic_of
from library_support import run
from support import MIB, PYTHON, WORKLOADS
from workers import require_tracer

TYPES = {"disk": "ext4", "memory": "tmpfs", "layers": "overlay", "remote": "fuse.s3fs"}


@pytest.fixture
def trace(mounts, tmp_path):
    """Runs a shell script among the mounts. The host's own, which hold the programs, are named apart."""
    require_tracer()
    points = {line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()}
    system = [f"--scheme={point}=system" for point in points if len(point) < 100]

    def traced(script, *options):
        options = ("--trace-fs", "--linger", "60s", *system, *options)
        report, result = run(tmp_path, *mounts[1], "sh", "-ec", script, options=options, status=None)
        if result.returncode == 77:
            pytest.skip(result.stderr)
        assert result.returncode == 0, result.stderr
        return report

    return traced


def without_system(report):
    return {scheme: counts for scheme, counts in traffic_of(report).items() if scheme != "system"}


def copy(method="plain", source="memory/source", target="memory/copy"):
    return f"{TRAFFIC} {method} {source} {target} {BLOCKS}"


def in_each(command):
    return f"for d in {' '.join(TYPES)}; do {command}; done"


PYTHON_COPY = "import sys; d = sys.argv[1]; open(d + '/py', 'wb').write(open(d + '/source', 'rb').read())"


@pytest.mark.parametrize(
    "script, expected",
    [
        pytest.param(in_each("dd if=$d/source of=$d/dd bs=64K status=none"), (SIZE, SIZE, 17, 16), id="dd"),
        pytest.param(in_each("cp $d/source $d/cp"), (SIZE, SIZE), id="cp"),
        pytest.param(in_each("sha256sum <$d/source >$d/sum"), (SIZE, 64 + len("  -\n")), id="sha256sum"),
        pytest.param(in_each(f'{PYTHON} -I -c "{PYTHON_COPY}" $d'), (SIZE, SIZE, 2, 1), id="python"),
        pytest.param(
            f"java -Xint -cp {WORKLOADS} NioCopy {' '.join(TYPES)}", (SIZE, SIZE, 17, 16), id="java"
        ),
        pytest.param(in_each(copy("plain", "$d/source", "$d/static")), BOTH_WAYS, id="static"),
    ],
)
def test_a_program_is_exact_on_each_filesystem(trace, script, expected):
    traffic = without_system(trace(script))
    for scheme in TYPES.values():
        assert traffic[scheme][: len(expected)] == expected, scheme
    assert "unattributed" not in traffic


DIRECT = "positional vector positional_vector flagged_vector sendfile uring uring_workers uring_polled"
BY_SOCKET = "send sendmsg sendmmsg uring_send uring_multishot"


@pytest.mark.parametrize(
    "method, others",
    [
        *((method, {}) for method in DIRECT.split()),
        *((method, {"pipe": BOTH_WAYS}) for method in ("splice", "uring_splice", "thread")),
        *((method, {"socket": BOTH_WAYS}) for method in BY_SOCKET.split()),
        ("tee", {"pipe": tuple(2 * count for count in BOTH_WAYS)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_call_counts_on_the_side_that_it_touches(trace, method, others):
    report = trace(copy(method, "disk/source", "memory/copy"))
    assert without_system(report) == {"ext4": (SIZE, 0, BLOCKS, 0), "tmpfs": (0, SIZE, 0, BLOCKS), **others}
    assert not reasons_of(report)


def test_copy_file_range_is_a_read_and_a_write(trace):
    assert without_system(trace(copy("copy_file_range", "disk/source", "disk/copy"))) == {"ext4": BOTH_WAYS}


def test_mapped_reads_are_not_seen(trace):
    assert without_system(trace(copy("mmap"))) == {"tmpfs": (0, SIZE, 0, BLOCKS)}


@pytest.mark.parametrize(
    "method, cause, seen", [("aio", "aio", (0, SIZE, 0, BLOCKS)), ("32_bit", "32-bit", BOTH_WAYS)]
)
def test_calls_that_cannot_be_followed_are_counted_and_flagged(trace, method, cause, seen):
    # A kernel that takes no 32-bit calls ends the program with SIGSEGV.
    report = trace(f"{copy(method)} || exit $(($? == 139 ? 77 : $?))")
    assert without_system(report) == {"tmpfs": seen}
    assert report["counters"][f'fs_untraced_calls{{cause="{cause}"}}'] == BLOCKS
    assert "not seen" in report["approximate"]['fs_read_bytes{scheme="tmpfs",source="kernel"}']


def test_orphans_and_children_that_race_are_all_counted(trace):
    script = f"for i in $(seq 40); do (setsid {copy(target='memory/race')} &); done"
    assert without_system(trace(script))["tmpfs"] == tuple(40 * count for count in BOTH_WAYS)


def test_a_cached_file_read_twice_and_a_pipe(trace, mounts):
    subprocess.run([*mounts[1], "sh", "-c", "head -c 64M /dev/zero >disk/cached"], check=True)
    report = trace("cat disk/cached >/dev/null; cat disk/cached | cat >/dev/null; rm disk/cached")
    assert traffic_of(report)["ext4"][:2] == (128 * MIB, 0)
    assert traffic_of(report)["pipe"][:2] == (64 * MIB, 64 * MIB)
    assert report["counters"]["disk_read_bytes"] < 4 * MIB


def test_writes_to_disk_memory_and_nowhere_are_told_apart(trace):
    report = trace(
        "head -c 30M /dev/zero >disk/big; head -c 70M /dev/zero >memory/big; rm disk/big memory/big;"
        "head -c 10M /dev/zero >/dev/null"
    )
    written = {scheme: counts[1] for scheme, counts in without_system(report).items()}
    assert written == {"ext4": 30 * MIB, "tmpfs": 70 * MIB, "device": 10 * MIB}


def test_a_named_mount_is_apart_from_the_rest_of_its_filesystem(trace, mounts, tmp_path):
    lake = tmp_path / "the lake"
    lake.mkdir()
    (tmp_path / "agent.yaml").write_text(f"schemes:\n  {lake}/: s3\n  {mounts[0]}//remote: s3\n")
    inner = f"mount --bind disk '{lake}'; {copy(source='disk/source', target=shlex.quote(f'{lake}/copy'))}"
    report = trace(
        f"unshare -m sh -ec {shlex.quote(inner)}; {copy(source='remote/source')}",
        "--config",
        tmp_path / "agent.yaml",
    )
    traffic = traffic_of(report)
    assert (traffic["ext4"], traffic["s3"]) == ((SIZE, 0, BLOCKS, 0), BOTH_WAYS)
    assert "fuse.s3fs" not in traffic


def test_a_worker_with_hundreds_of_mount_namespaces_stays_exact(trace):
    report = trace(
        f"i=0; while [ $((i += 1)) -le 150 ]; do unshare -m {TRAFFIC} plain disk/source memory/copy 1; done"
    )
    assert traffic_of(report)["tmpfs"] == (0, 150 * 4096, 0, 150)
    assert "unattributed" not in traffic_of(report)
    assert "256 mounts" in report["approximate"]['fs_write_bytes{scheme="tmpfs",source="kernel"}']


def test_filesystems_past_the_last_row_are_unattributed_and_the_rest_is_marked(trace):
    script = """import ctypes, os
for _ in range(1100):
    assert ctypes.CDLL(None).mount(b"none", b"odd", b"tmpfs", 0, None) == 0
    os.pwrite(os.open("odd", os.O_TMPFILE | os.O_WRONLY), b"x", 0)
"""
    report = trace(f"ulimit -n 2048; unshare -m {PYTHON} -I -c {shlex.quote(script)}")
    written = {scheme: counts[1] for scheme, counts in without_system(report).items()}
    assert written["unattributed"] >= 1100 - 1024
    assert written["tmpfs"] + written["unattributed"] == 1100
    assert "no room" in report["approximate"]['fs_write_bytes{scheme="tmpfs",source="kernel"}']


def test_a_strange_subtype_stays_text(trace):
    script = r"""bindfs -o "subtype=$(printf '<b>=1\n\377')" memory odd; echo hello >odd/file"""
    counters = trace(f"unshare --mount --pid --fork sh -ec {shlex.quote(script)}")["counters"]
    assert counters[r'fs_write_bytes{scheme="fuse.<b>=1\n?",source="kernel"}'] == 6
