"""The footprint, and the memory that `proctally size` advises. docs/sizing.md has the method."""

import math
import re
import shlex

import pytest

from kernels.debian import SERIES
from kernels.node import Node
from support import MIB

KINDS = ("anonymous", "shared", "swap", "hugetlb")
OUT_OF_MEMORY = ("killed", "thrashed")

# A shape is held for {hold} ms, so that it is sampled. A run without the agent does not wait.
HOLD_MS = 2300
JOBS = {
    "one process": "memory_shapes single 200 {hold}",
    "forked readers": "memory_shapes readers 200 {hold}",
    "forked writers": "memory_shapes writers 24 {hold}",
    "forked writers, not held": "memory_shapes writers 24 0",
    "vfork child": "memory_shapes vfork 200 {hold}",
    "spike between samples": "memory_shapes spike 128 {hold}",
    "tmpfs file, open": "memory_shapes tmpfs-open 96 {hold}",
    "tmpfs file, closed": "memory_shapes tmpfs-closed 96 {hold}",
    "tmpfs file, left by dd": "dd if=/dev/zero of=/dev/shm/left bs=1M count=96",
    "POSIX shared memory": "memory_shapes posix 96 {hold}",
    "System V shared memory": "memory_shapes sysv 96 {hold}",
    "mapped file": "memory_shapes mapped 64 {hold} input",
    "file streamer": "memory_shapes stream 64 {hold}",
    "Python subprocess": "python3 memory_jobs.py subprocess 128",
    "Python pool": "python3 memory_jobs.py pool 16",
    "parallel compile": "make -j4 CC=gcc CFLAGS=-D_GNU_SOURCE listener.o load.o memory_shapes.o truth.o",
    "JVM": "java -Xmx128m Allocate 32",
}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("node", metafunc.config.getoption("kernel") or SERIES, True, scope="module")


@pytest.fixture(scope="module")
def node(request, tmp_path_factory):
    with Node(request.param, tmp_path_factory.mktemp("node")) as booted:
        yield booted


@pytest.fixture(scope="module")
def table(node, pytestconfig):
    """Takes rows, and prints them after the last test on each kernel."""
    rows = []
    yield rows
    headings = ("Workload", "Footprint's peak", "Advice", "Smallest limit", "Most allowed", "Below the limit")
    if rows:
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            print(f"\n\nLinux {node.series}, in MiB:\n")
            for row in (headings, ("---", "--:", "--:", "--:", "--:", "---"), *rows):
                print("|", " | ".join(map(str, row)), "|")


def advice_of(node):
    return node.ask("proctally size --job measured --format json")["memory_bytes"]["request"] // MIB


def peak_of(report):
    return report["peaks"]["footprint_peak_bytes"] / MIB


def measure(node, command, limit_mib=0):
    """Runs a job under the agent. Returns its report and its outcome."""
    node.run("rm -rf /disk/work/.local")
    outcome = node.run_job(f"proctally run --job measured -- {command}", limit_mib)
    assert outcome.ending == "finished", outcome.output
    (report,) = node.ask("proctally dump --job measured --format json")["reports"]
    print(outcome.output)
    return report, outcome


def smallest_limit(node, command, start_mib):
    """Returns the smallest limit that a job survives, to within 1 MiB or 3%, and how it ended just below."""
    step = resolution = max(1, start_mib // 33)
    failed, survived, ending = 0, None, "-"
    limit = start_mib
    while survived is None or survived - failed > resolution:
        assert limit < 1024, f"the job survives no limit: {ending}"
        outcome = node.run_job(command, limit)
        print(f"{limit} MiB: {outcome.ending}")
        if outcome.ending == "finished":
            survived = limit
        else:
            assert outcome.ending in OUT_OF_MEMORY, outcome.output
            failed, ending = limit, outcome.ending

        if survived is None:
            limit = failed + step
        else:
            limit = max(survived - step, (failed + survived) // 2)
        step *= 2
    return survived, ending


def most_allowed(smallest_mib):
    return 1.5 * smallest_mib + 32


@pytest.mark.parametrize("name", JOBS)
def test_a_job_survives_at_the_advice_and_needs_most_of_it(node, table, pytestconfig, name):
    held, brief = JOBS[name].format(hold=HOLD_MS), JOBS[name].format(hold=0)
    report, _ = measure(node, held)
    advice_mib, peak_mib = advice_of(node), peak_of(report)
    if pytestconfig.getoption("search_limits"):
        limit_mib, ending = smallest_limit(node, brief, math.ceil(peak_mib))
        table.append((name, f"{peak_mib:.1f}", advice_mib, limit_mib, int(most_allowed(limit_mib)), ending))

    # The agent shares the limit with its job, as it does under a scheduler.
    followed = node.run_job(f"proctally run -- {held}", advice_mib)
    print(f"{advice_mib} MiB, as advised: {followed.ending}")
    assert followed.ending == "finished", followed.output

    # If the job fails at this limit, its smallest limit is large enough to allow the advice.
    if advice_mib > most_allowed(0):
        too_small_mib = math.ceil((advice_mib - 32) / 1.5)
        ending = node.run_job(brief, too_small_mib).ending
        print(f"{too_small_mib} MiB: {ending}")
        assert ending in OUT_OF_MEMORY, f"{advice_mib} MiB is too much"


def test_a_file_streamer_alone_in_a_cgroup_is_advised_a_few_mib(node):
    _, outcome = measure(node, f"memory_shapes stream 256 {HOLD_MS}", limit_mib=512)
    assert outcome.cgroup_peak_bytes > 256 * MIB
    assert advice_of(node) <= 8


def measure_while_held(node, shape):
    """Holds a shape until the agent has reported on it. Returns the footprint's parts in that report, and
    /proc/meminfo at that time, both in MiB, and the last report."""
    # The shape is held until the `echo`. The first new report may have been made before the shape was ready.
    script = f"""
        {{
            for _ in $(seq 300); do [ -s said ] && break; sleep 0.2; done
            for _ in 1 2; do
                rm -f live.json
                for _ in $(seq 300); do [ -s live.json ] && break; sleep 0.2; done
            done
            cp live.json held.json
            cat /proc/meminfo >meminfo
            echo
        }} | proctally run --job measured --interval 200ms --report-interval 1s --dump live.json \\
            -- memory_shapes {shape} >said
    """
    node.run("cd /disk/work; rm -rf .local said")
    outcome = node.run_job(f"sh -c {shlex.quote(script)}")
    assert outcome.ending == "finished", outcome.output
    print(outcome.output)
    (held,) = node.ask("cat /work/held.json")["reports"]
    (last,) = node.ask("cat /work/live.json")["reports"]
    parts = {kind: held["gauges"][f'memory_bytes{{kind="{kind}"}}'] / MIB for kind in KINDS}
    sizes = re.findall(r"(\w+): +(\d+) kB", node.run("cat /disk/work/meminfo").stdout)
    return parts, {name: int(kib) / 1024 for name, kib in sizes}, last


def near(**parts):
    return pytest.approx({kind: parts.get(kind, 0) for kind in KINDS}, abs=2)


@pytest.fixture
def swap(node):
    node.run("fallocate -l 128M /disk/swap; mkswap /disk/swap; swapon /disk/swap")
    yield
    node.run("swapoff /disk/swap; rm /disk/swap")


def test_memory_in_swap_is_counted_and_advised(node, swap):
    parts, host, report = measure_while_held(node, "swapped 120")
    assert host["SwapTotal"] - host["SwapFree"] == pytest.approx(60, abs=4)
    assert parts == near(anonymous=60, swap=60)
    assert peak_of(report) == pytest.approx(120, abs=2)
    assert 120 <= advice_of(node) <= most_allowed(120)


@pytest.fixture
def huge_pages(node):
    node.run("echo 3 >/proc/sys/vm/drop_caches; sysctl -w vm.nr_hugepages=48")
    yield
    node.run("sysctl -w vm.nr_hugepages=0")


@pytest.mark.parametrize("shape", ["huge", "huge-readers"])
def test_hugetlb_pages_are_counted_once_and_advised(node, huge_pages, shape):
    parts, _, report = measure_while_held(node, f"{shape} 96")
    assert parts == near(hugetlb=96)
    assert peak_of(report) == pytest.approx(96, abs=2)
    assert 96 <= advice_of(node) <= most_allowed(96)


def test_transparent_huge_pages_are_counted_whole(node):
    parts, host, report = measure_while_held(node, "transparent 96")
    assert host["AnonHugePages"] >= 90
    assert parts == near(anonymous=host["AnonHugePages"])
    assert peak_of(report) == pytest.approx(host["AnonHugePages"], abs=2)


@pytest.fixture
def hidepid(node):
    node.run("mount -o remount,hidepid=2 /proc")
    assert node.run_job("test -e /proc/1").ending == "1"
    yield
    node.run("mount -o remount,hidepid=0 /proc")


@pytest.mark.parametrize(
    "shape, kind", [("readers", "anonymous"), ("sysv", "shared"), ("tmpfs-closed", "shared")]
)
def test_the_footprint_is_right_under_hidepid(node, hidepid, shape, kind):
    parts, _, report = measure_while_held(node, f"{shape} 64")
    assert parts == near(**{kind: 64})
    assert peak_of(report) == pytest.approx(64, abs=2)
