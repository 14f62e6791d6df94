"""What the preloaded library counts for each kind of call."""

import pytest

from fs_support import BLOCKS, BOTH_WAYS, SIZE, reasons_of, traffic_of
from libc_support import assert_adds_up, blamed, bytes_of, series_of
from library_support import run
from support import PYTHON, WORKLOADS
from workers import require_tracer

pytestmark = pytest.mark.needs("libc-workloads")

BLOCK = 4096
SCHEMES = ("disk", "memory", "pipe", "socket")
LIBC = ("--trace-fs", "--fs-source=libc")


@pytest.mark.parametrize(
    "methods, between, times",
    [
        ("plain positional vector positional_vector flagged_vector sendfile copy_file_range", None, 0),
        ("splice thread", "pipe", 2),
        ("tee", "pipe", 2),
        ("send sendmsg sendmmsg", "socket", 3),
    ],
    ids=["files", "pipes", "tee", "sockets"],
)
def test_each_family_of_calls_is_exact(place, methods, between, times):
    place.add("traffic-dynamic")
    copy = f"traffic-dynamic $method memory/source memory/copy {BLOCKS}"
    report, _ = place.run(f"for method in {methods}; do {copy}; done")
    traffic = traffic_of(report, "libc")
    expected = {"memory": tuple(len(methods.split()) * count for count in BOTH_WAYS)}
    expected |= {between: tuple(times * count for count in BOTH_WAYS)} if between else {}
    assert {scheme: traffic[scheme] for scheme in SCHEMES if scheme in traffic} == expected
    assert traffic["unknown"][1] == 0
    assert not reasons_of(report)


# The blocks that each case of io_cases reads and writes.
CASES = {
    "closes": {"disk": (0, 5), "pipe": (7, 7)},
    "unseen_closes": {"disk": (0, 1), "pipe": (1, 1), "memory": (0, 1)},
    "duplicates": {"disk": (0, 4), "memory": (0, 2)},
    "high_descriptor": {"disk": (0, 1), "memory": (0, 1)},
    "fork": {"disk": (0, 3), "memory": (0, 1)},
    "daemon": {"disk": (0, 1)},
    "vfork": {"disk": (0, 2), "memory": (0, 1)},
    "exec": {"disk": (0, 10), "memory": (10, 0)},
    "threads": {"disk": (0, 3200), "memory": (0, 3200)},
    "cancel": {"disk": (0, 1)},
    "handler": {"disk": (0, 100)},
    "killed": {"disk": (0, 1)},
    "stdio": {"disk": (1, 1), "memory": (0, 2)},
    "popen": {"disk": (1, 0), "pipe": (1, 1)},
    "fortified": {"disk": (2, 0), "socket": (2, 2)},
    "syscall": {"disk": (2, 0), "memory": (0, 2), "socket": (1, 1)},
    "errors": {"disk": (0, 1)},
    "early": {"disk": (0, 1)},
}


def run_case(place, case, *options, **keywords):
    place.add("io_cases")
    report, result = place.run(f"exec io_cases {case}", *options, **keywords)
    assert result.stderr == ""
    return report


@pytest.mark.parametrize("case", CASES)
def test_a_hard_case_is_exact(place, case):
    report = run_case(place, case, "--fs-source=libc", status=-9 if case == "killed" else 0)
    expected = {scheme: (read * BLOCK, written * BLOCK) for scheme, (read, written) in CASES[case].items()}
    assert bytes_of(report, *SCHEMES) == expected
    assert series_of(report, "write_bytes")["unknown"] == 0
    assert blamed(report) == ""
    if "socket" not in expected:
        assert_adds_up(report)


def test_a_process_that_enters_a_sandbox_lives_and_is_no_longer_counted(place):
    report = run_case(place, "seccomp")
    assert bytes_of(report, "disk") == {"disk": (0, BLOCK)}
    assert series_of(report, "write_bytes")["unknown"] == BLOCK
    assert "io_cases (under seccomp)" in blamed(report)


def test_metadata_calls_count_on_their_filesystem_even_if_they_fail(place):
    report = run_case(place, "metadata")
    ops, time_ns = series_of(report, "metadata_ops"), series_of(report, "metadata_ns")
    assert (ops["disk"], ops["memory"]) == (8, 5)
    assert time_ns.keys() == ops.keys() and all(time_ns.values())


@pytest.mark.parametrize("source", ["libc", "kernel"])
def test_mapped_bytes_are_the_lengths_of_file_mappings(place, source):
    if source == "kernel":
        require_tracer()
    mapped = series_of(run_case(place, "mappings", f"--fs-source={source}", user=()), "mapped_bytes", source)
    assert (mapped["disk"], mapped["memory"]) == (3 * BLOCK, BLOCK)


# The worker times the call from outside. Its child starts a shorter wait once the read has begun.
TIMED_READ = """
import os, time
reader, writer = os.pipe()
if os.fork() == 0:
    while "pipe" not in open(f"/proc/{os.getppid()}/wchan").read():
        time.sleep(0.001)
    time.sleep(0.2)
    os._exit(os.write(writer, b"x"))
began = time.monotonic_ns()
os.read(reader, 1)
print(time.monotonic_ns() - began)
"""


def test_the_time_in_a_read_is_what_the_worker_measures(tmp_path):
    report, result = run(tmp_path, PYTHON, "-c", TIMED_READ, options=LIBC)
    assert 0.99 * 0.2e9 <= series_of(report, "read_ns")["pipe"] <= 1.01 * int(result.stdout)


def test_schemes_have_the_names_that_the_kernel_gives_them(mounts, tmp_path):
    script = "for d in disk memory layers remote; do dd if=$d/source of=/dev/null status=none bs=1M; done"
    extra = "import os; os.write(os.memfd_create('m'), b'12345'); os.eventfd_write(os.eventfd(0), 1)"
    command = (*mounts[1], "sh", "-ec", f'{script}; {PYTHON} -I -c "{extra}"')
    report, _ = run(tmp_path, *command, options=(*LIBC, "--scheme=/=system"))
    assert bytes_of(report, "ext4", "tmpfs", "overlay", "fuse.s3fs", "device", "anon_inodefs") == {
        "ext4": (SIZE, 0),
        "tmpfs": (SIZE, 5),
        "overlay": (SIZE, 0),
        "fuse.s3fs": (SIZE, 0),
        "device": (0, 4 * SIZE),
        "anon_inodefs": (0, 8),
    }


def test_a_name_reaches_a_mount_with_an_odd_path_that_is_made_later(place):
    script = r'mkdir "memory/a b\c"; mount -t tmpfs none memory/a*; cp source memory/a*/'
    name = rf"--scheme={place.folder}/memory/a b\c=odd"
    report, _ = place.run(script, name, "--fs-source=libc", user=())
    assert bytes_of(report, "odd", "memory") == {"odd": (0, SIZE)}


def test_without_proc_a_common_filesystem_still_has_its_type(place):
    script = "unshare --mount sh -c 'mount -t tmpfs none /proc; cp source memory/copy'"
    report, _ = place.run(script, "--fs-source=libc", user=())
    assert bytes_of(report, "tmpfs", "memory") == {"tmpfs": (0, SIZE)}


def test_linux_aio_marks_the_figures(tmp_path):
    command = (WORKLOADS / "traffic-dynamic", "aio", WORKLOADS / "traffic", "/dev/null", 1)
    report, _ = run(tmp_path, *command, options=LIBC)
    (reason,) = reasons_of(report)
    assert reason.startswith("traffic-dynamic used io_uring or Linux AIO")
