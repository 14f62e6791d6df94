"""The footprint of workers whose memory is known by arithmetic, measured without privilege."""

import os
from pathlib import Path

import pytest

from footprints import PEAK, finish, near, part, reaches, settled, step_unseen
from support import MIB, PYTHON
from workers import JAVA, PIPES, heard, run, tell

KINDS = ("anonymous", "shared", "swap", "hugetlb")

# Runs its arguments under a seccomp filter that answers kcmp with EPERM, as a container's does.
WITHOUT_KCMP = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
kcmp = seccomp.seccomp_syscall_resolve_name(b"kcmp")
assert seccomp.seccomp_rule_add(rules, 0x50000 | errno.EPERM, kcmp, 0) == seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""

# What the scripts below begin with. `hold` says "ready", and waits for a line.
PRELUDE = """
import mmap, os, subprocess, sys
def hold():
    print("ready", flush=True)
    sys.stdin.readline()
def filled(mebibytes):
    return mmap.mmap(-1, mebibytes << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
def touch(memory, mebibytes):
    for offset in range(0, mebibytes << 20, 4096):
        memory[offset] = 1
def fork_and_stay(work):
    done, doing = os.pipe()
    lifeline, held = os.pipe()
    if os.fork() == 0:
        work()
        os.close(held), os.close(doing)
        os.read(lifeline, 1), os._exit(0)
    os.close(doing), os.read(done, 1)
"""
PYTHON_MIB = 3


def host_huge_bytes():
    """What the host has handed out as transparent huge pages. Any fault may have brought one of them."""
    counts = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return sum(int(counts.get(f"thp_{how}_alloc", 0)) for how in ("fault", "collapse", "file")) * 2 * MIB


def host_shared_bytes():
    return int(Path("/proc/meminfo").read_text().split("\nShmem:")[1].split()[0]) * 1024


def script(text):
    return [PYTHON, "-IS", "-c", PRELUDE + text]


@pytest.mark.parametrize(
    "shape, size, footprint, kind",
    [
        ("single", 120, 120, "anonymous"),
        ("readers", 200, 200, "anonymous"),
        ("writers", 60, 300, "anonymous"),
        ("posix", 110, 110, "shared"),
        ("sysv", 130, 130, "shared"),
        ("tmpfs-open", 140, 140, "shared"),
        ("tmpfs-closed", 600, 600, "shared"),
        ("stream", 150, 0, "anonymous"),
    ],
)
def test_the_footprint_and_its_peak_are_those_of_the_shape(unprivileged, shape, size, footprint, kind):
    agent = unprivileged("./memory_shapes", shape, size)
    report = settled(agent, footprint)
    assert part(report, kind) == near(footprint)
    assert sum(part(report, each) for each in KINDS) == report["gauges"]["footprint_bytes"]
    assert report["gauges"]["footprint_bytes"] <= report["peaks"][PEAK]
    assert finish(agent)["peaks"][PEAK] == near(footprint)


@pytest.mark.parametrize("wrapper", [[], [PYTHON, "-c", WITHOUT_KCMP]], ids=["kcmp", "no kcmp"])
def test_a_vfork_child_adds_nothing_to_rss_or_pss(unprivileged, wrapper):
    agent = unprivileged("./memory_shapes", "vfork", 310, options=["--pss"], wrapper=wrapper)
    assert settled(agent, 310)["gauges"]["processes"] == 2
    agent.wait(lambda report: report["gauges"].get("pss_bytes") == near(310))
    peaks = finish(agent)["peaks"]
    assert [peaks[name] for name in (PEAK, "rss_peak_bytes", "pss_peak_bytes")] == [near(310)] * 3


def test_a_file_that_a_pool_maps_counts_once_and_outside_the_footprint(unprivileged):
    agent = unprivileged("./memory_shapes", "mapped", 300)
    settled(agent, 0)
    report = agent.wait(lambda report: part(report, "file") == near(300))
    assert report["gauges"]["rss_bytes"] == near(4 * 300)
    assert finish(agent)["peaks"][PEAK] == near(0)


@pytest.mark.parametrize("shape", ["spike", "transparent"])
def test_a_spike_between_two_samples_is_in_the_peak(unprivileged, shape):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if shape == "transparent" and (not setting.exists() or "[never]" in setting.read_text()):
        pytest.skip("the host gives no transparent huge pages")
    child = "echo ready; read x; ./memory_shapes transparent 200 0 >/dev/null; echo ready; read x; true"
    agent = unprivileged(*(["./memory_shapes", "spike", 200] if shape == "spike" else ["sh", "-c", child]))
    settled(agent, 0)
    step_unseen(agent)
    reaches(agent, 0)
    report = finish(agent)
    assert report["peaks"][PEAK] == near(200) and "between samples" in report["approximate"][PEAK]


def test_a_peak_that_was_sampled_after_a_lower_spike_is_not_approximate(unprivileged):
    agent = unprivileged(*script("hold(); filled(50).close(); hold(); kept = filled(100); hold()"))
    settled(agent, PYTHON_MIB)
    step_unseen(agent)
    agent.wait(lambda report: PEAK in report.get("approximate", {}))
    tell(agent.process)
    settled(agent, 100 + PYTHON_MIB)
    assert PEAK not in finish(agent).get("approximate", {})


def test_a_spike_below_an_earlier_one_adds_to_what_is_held_by_then(unprivileged):
    agent = unprivileged(*script("""
filled(100).close(), hold()
kept = os.memfd_create("kept")
os.posix_fallocate(kept, 0, 80 << 20), os.write(kept, bytes(4 << 20)), hold()
filled(90).close(), hold()"""))
    settled(agent, PYTHON_MIB)
    tell(agent.process)
    settled(agent, 80 + PYTHON_MIB)
    step_unseen(agent)
    agent.fresh()
    report = finish(agent)
    assert 170 * MIB < report["peaks"][PEAK] < 190 * MIB and PEAK in report["approximate"]


def test_a_child_that_no_sample_saw_adds_to_what_its_parent_held(unprivileged):
    child = "subprocess.run('./memory_shapes single 200 0'.split(), stdout=subprocess.DEVNULL)"
    agent = unprivileged(*script(f"kept = filled(100); hold(); {child}; hold()"))
    settled(agent, 100 + PYTHON_MIB)
    step_unseen(agent)
    agent.fresh()
    assert finish(agent)["peaks"][PEAK] == near(300 + PYTHON_MIB)


def test_many_small_children_are_not_taken_for_a_large_one(unprivileged):
    children = "[subprocess.run('true') for _ in range(200)]"
    agent = unprivileged(*script(f"kept = filled(60); hold(); {children}; hold()"))
    settled(agent, 60 + PYTHON_MIB)
    step_unseen(agent)
    agent.fresh()
    assert finish(agent)["peaks"][PEAK] == near(60 + PYTHON_MIB)


def test_a_file_that_was_mapped_between_two_samples_adds_a_sixteenth_at_most(unprivileged):
    huge_before = host_huge_bytes()
    agent = unprivileged(*script("""
data = open("data", "w+b")
data.writelines(bytes(1 << 20) for _ in range(160)), data.flush(), hold()
with mmap.mmap(data.fileno(), 0, prot=mmap.PROT_READ) as mapped:
    mapped[::4096]
hold()"""))
    settled(agent, PYTHON_MIB)
    step_unseen(agent)
    agent.fresh()
    peaks = finish(agent)["peaks"]
    assert peaks["rss_peak_bytes"] > 160 * MIB
    assert peaks[PEAK] < (160 / 16 + 8) * MIB + host_huge_bytes() - huge_before


def test_faults_that_copy_nothing_leave_forks_counted_once(unprivileged):
    """The script skips Python's shutdown, whose faults do copy pages."""
    agent = unprivileged(*script("""
kept = filled(100)
fork_and_stay(lambda: [filled(1).close() for _ in range(100)])
hold()
touch(kept, 40), hold(), os._exit(0)"""))
    assert settled(agent, 100 + PYTHON_MIB)["peaks"][PEAK] == near(100 + PYTHON_MIB)
    tell(agent.process)
    settled(agent, 140 + PYTHON_MIB)
    peaks = finish(agent)["peaks"]
    assert [peaks[PEAK], peaks["heap_peak_bytes"]] == [near(140 + PYTHON_MIB)] * 2


@pytest.mark.parametrize("work, mebibytes", [("touch(kept, 50)", 250), ("more = filled(70)", 330)])
def test_what_a_pool_does_between_its_last_sample_and_its_end_is_in_the_peak(unprivileged, work, mebibytes):
    agent = unprivileged(*script(f"""
kept = filled(50)
(go, going), (done, doing), (end, ending) = os.pipe(), os.pipe(), os.pipe()
for _ in range(4):
    if os.fork() == 0:
        os.close(going), os.close(ending), os.read(go, 1)
        {work}
        os.close(doing), os.read(end, 1), os._exit(0)
hold()
os.close(going), os.close(doing), os.read(done, 1), os.close(ending)
[os.wait() for _ in range(4)], hold()"""))
    settled(agent, 50 + 2 * PYTHON_MIB)
    step_unseen(agent)
    agent.fresh()
    report = finish(agent)
    assert report["peaks"][PEAK] == near(mebibytes + 2 * PYTHON_MIB) and PEAK in report["approximate"]


def test_growth_follows_files_on_tmpfs_that_rss_does_not_show(unprivileged):
    agent = unprivileged(*script("""
import select, time
data, start, written = open("/dev/shm/a", "wb", buffering=0), time.monotonic(), 0
while not select.select([0], [], [], 0.01)[0] and written < 1 << 30:
    while written < (time.monotonic() - start) * (20 << 20):
        written += data.write(bytes(65536))"""))
    key = "footprint_growth_bytes_per_second"
    report = agent.wait(lambda report: report["gauges"].get(key) == pytest.approx(20 * MIB, rel=0.2))
    assert not report["gauges"].get("rss_growth_bytes_per_second")
    finish(agent)


def test_a_shared_mapping_counts_once_and_only_where_it_was_touched(unprivileged):
    agent = unprivileged(*script("""
shared = mmap.mmap(-1, 1 << 30)
touch(shared, 80)
for _ in range(3):
    fork_and_stay(lambda: shared[: 80 << 20 : 4096])
hold()"""))
    assert part(settled(agent, 80 + 2 * PYTHON_MIB), "shared") == near(80)
    assert finish(agent)["peaks"][PEAK] == near(80 + 2 * PYTHON_MIB), "each fork copies a part of Python"


SEGMENT = """
import ctypes
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
ctypes.memset(libc.shmat(libc.shmget(0, ctypes.c_size_t(70 << 20), 0o600), None, 0), 1, 70 << 20)
"""
POSIX = """
import mmap, os
fd = os.open("/dev/shm/a", os.O_RDWR | os.O_CREAT)
os.ftruncate(fd, 80 << 20)
mmap.mmap(fd, 0)[::4096] = bytes(80 << 8)
"""
LEFT_BEHIND = {
    "one file": (90, "head -c 90M /dev/zero >/dev/shm/a", "rm /dev/shm/a"),
    "many files": (45, "cd /dev/shm; mkdir a; head -c 45M /dev/zero | split -b 256K - a/", "rm -r a"),
    "posix": (80, f"{PYTHON} -IS -c '{POSIX}'", "rm /dev/shm/a"),
    "segment": (70, f"{PYTHON} -IS -c '{SEGMENT}'", "ipcrm --all=shm"),
}


@pytest.mark.parametrize("case", LEFT_BEHIND)
def test_what_a_short_lived_child_leaves_in_memory_counts_until_it_is_deleted(unprivileged, case):
    size, make, delete = LEFT_BEHIND[case]
    hold = "echo ready; read x"
    agent = unprivileged("sh", "-c", f"{hold}; {make}; {hold}; {delete}; {hold}; true")
    settled(agent, 0)
    step_unseen(agent)
    report = reaches(agent, size)
    assert part(report, "shared") == near(size)
    assert "another job's" in report["approximate"]["footprint_bytes"]
    tell(agent.process)
    reaches(agent, 0)
    assert finish(agent)["peaks"][PEAK] == near(size)


def test_a_file_that_the_command_writes_in_its_last_moment_is_in_the_peak(unprivileged):
    agent = unprivileged("sh", "-c", "head -c 30M /dev/zero >/dev/shm/a", options=["--interval=1h"])
    assert finish(agent)["peaks"][PEAK] == near(30)


def test_a_file_on_tmpfs_counts_while_a_large_listing_holds_the_next_scan_back(unprivileged):
    """Listing the folders takes several times the 100 ms that the budget saves up."""
    agent = unprivileged(*script("""
for number in range(90_000):
    os.mkdir(f"/dev/shm/{number}")
hold()
open("/dev/null", "wb").write(bytes(8 << 20)), hold()
with open("/dev/shm/a", "wb") as data:
    data.writelines(bytes(1 << 20) for _ in range(200)), data.flush(), hold()
os.unlink("/dev/shm/a")"""))
    heard(agent.process)
    before, after = [], []
    for totals in before, after:
        tell(agent.process), heard(agent.process)
        for _ in range(12):
            totals.append(host_shared_bytes())
            agent.fresh(2)
    report = finish(agent)
    if min(after) - max(before) < 50 * MIB:
        pytest.skip("the figure rests on the host's total, which others have lowered")
    assert report["peaks"][PEAK] == near(200 + PYTHON_MIB) or "had to wait" in report["approximate"][PEAK]


def test_writes_through_a_mapped_file_do_not_hide_a_later_file_on_tmpfs(unprivileged):
    agent = unprivileged(*script("""
hold()
data = open("data", "w+b")
data.truncate(60 << 20), touch(mmap.mmap(data.fileno(), 0), 60), hold()
with open("/dev/shm/a", "wb") as data:
    data.writelines(bytes(1 << 20) for _ in range(50))
hold()"""))
    settled(agent, PYTHON_MIB)
    for _ in range(2):
        step_unseen(agent)
        agent.fresh()
    assert part(reaches(agent, 50 + PYTHON_MIB), "shared") == near(50)
    finish(agent)


def test_a_listing_leaves_the_access_time_of_the_workers_folders(unprivileged):
    make = "mkdir /dev/shm/a; touch -ad @1000 /dev/shm/a; head -c 30M /dev/zero >/dev/shm/a/b"
    agent = unprivileged("sh", "-c", f"echo ready; read x; {make}; echo ready; read x; true")
    settled(agent, 0)
    step_unseen(agent)
    reaches(agent, 30)
    assert os.stat(f"/proc/{agent.process.pid}/root/dev/shm/a").st_atime == 1000
    finish(agent)


def test_another_jobs_files_on_tmpfs_are_not_counted(unprivileged):
    steps = "exec 3</dev/shm/own; head -c 50M /dev/zero >/dev/null"
    agent = unprivileged("sh", "-c", f"echo ready; read x; {steps}; echo ready; read x; true")
    settled(agent, 0)
    for name, user, mebibytes in ("own", 65534, 100), ("foreign", 12345, 30):
        path = Path(f"/proc/{agent.process.pid}/root/dev/shm/{name}")
        path.write_bytes(bytes(mebibytes * MIB))
        os.chown(path, user, user)
    tell(agent.process)
    settled(agent, 0)
    assert finish(agent)["peaks"][PEAK] == near(0)


@pytest.mark.parametrize("exact", [[], ["--exact"]], ids=["sampled", "exact"])
def test_cancelled_writes_and_major_faults_are_the_kernels(tmp_path, exact):
    """The script's children end unseen, and the kernel adds their counts to the script's."""
    command = script("""
import resource
subprocess.run("head -c 20M /dev/zero >gone; rm gone", shell=True)
if os.fork() == 0:
    data = open("data", "w+b")
    data.write(bytes(1 << 20)), data.flush(), os.fsync(data.fileno())
    os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    mapped = mmap.mmap(data.fileno(), 0)
    mapped.madvise(mmap.MADV_RANDOM), mapped[::4096], os._exit(0)
os.wait()
faults = sum(resource.getrusage(who).ru_majflt for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
open("truth", "w").write(f"{faults} {open('/proc/self/io').read().split()[-1]}")
os._exit(0)""")
    counters = run(tmp_path, *exact, "--", *command, cwd=tmp_path)["counters"]
    faults, cancelled = map(int, (tmp_path / "truth").read_text().split())
    if counters["disk_write_bytes"] == 0:
        pytest.skip("the temporary folder is not on a disk")
    assert counters["major_faults"] == faults >= 256
    assert counters["disk_cancelled_write_bytes"] == cancelled <= counters["disk_write_bytes"]
    assert cancelled > 0


def test_a_jvm_has_no_native_heap_before_its_counter_file_exists(launch):
    agent = launch("--", *JAVA, "-XX:-UsePerfData", "Allocate", 1, "hold", **PIPES)
    heard(agent.process)
    report = agent.fresh()
    assert report["gauges"]["footprint_bytes"] > 10 * MIB
    assert not [key for key in report["gauges"] if "native" in key]
    assert report["peaks"].get("heap_peak_bytes", 0) < 8 * MIB, "only the agent's fork came before the exec"
