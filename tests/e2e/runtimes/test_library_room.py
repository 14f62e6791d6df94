"""What the library takes of /dev/shm, and what it does when there is none to take."""

import os
import subprocess

import pytest

from library_support import (
    OWN_FILE, PUBLISH, assert_quantiles, needs_namespaces, own_shm, python, run_unsampled,
)
from support import AGENT, read_reports


@needs_namespaces
@pytest.mark.parametrize(
    "script, most",
    [
        ("for _ in $(seq 20); do $0 add 2 1 1 exit; done", 0),
        ("for _ in $(seq 20); do $0 add 2 1 1 kill; done", 2),
        ("$0 add 200 1 1 _exit; $0 add 0 1 1 exit", 0),
        ("$1 run --quiet -- $1 run --quiet -- $0 add 20 1 1 kill", 0),
    ],
    ids=["exits", "kills", "forks", "runs"],
)
def test_abandoned_files_do_not_pile_up(script, most):
    command = own_shm("sh", "-ec", f"{script}; ls /dev/shm", PUBLISH, AGENT, size="256m")
    assert len(subprocess.check_output(command).split()) <= most


def test_dead_forks_that_wait_for_a_sample_give_back_their_unused_room(launch):
    script = """
        summary, paths = p.Summary("s"), []
        for value in range(1, 51):
            reader, writer = os.pipe()
            if os.fork() == 0:
                summary.observe(value)
                os.write(writer, own_file().encode())
                os._exit(0)
            os.wait()
            paths.append(os.read(reader, 100))
        p.Counter("held").add(sum(os.stat(path).st_blocks * 512 for path in paths))
        p.Counter("whole").add(os.stat(own_file()).st_blocks * 512)"""
    report = run_unsampled(launch, *python(OWN_FILE, script))
    assert_quantiles(report["summaries"]["app:s"], range(1, 51))
    # Three pages of memory each: the header, the cells and the blocks. The last few may not be trimmed yet.
    untrimmed = report["counters"]["app:whole"]
    assert report["counters"]["app:held"] <= 50 * 3 * os.sysconf("SC_PAGESIZE") + 5 * untrimmed


@pytest.mark.parametrize(
    "wrapper",
    [
        pytest.param(own_shm(size="4k"), marks=needs_namespaces),
        pytest.param(own_shm(size="32k"), marks=needs_namespaces),
        pytest.param(own_shm(size="1m,ro"), marks=needs_namespaces),
        ["prlimit", "--fsize=4096"],
    ],
    ids=["full", "fills", "read-only", "file-size-limit"],
)
def test_a_worker_with_no_room_for_a_shared_file_is_unharmed(wrapper):
    subprocess.run([*wrapper, PUBLISH, "add", "2", "2", "2000", "exit"], check=True)
    subprocess.run([*wrapper, PUBLISH, "churn", "5"], check=True)


@needs_namespaces
def test_children_with_no_room_add_to_their_parents_shared_file(tmp_path):
    script = """
        count = p.Counter("adds")
        with open("/dev/shm/filler", "wb", buffering=0) as filler:
            filler.write(bytes(1 << 20))
        if os.fork() == 0:
            count.add(5)
        else:
            os.wait()
    """
    command = own_shm(AGENT, "run", "--dump", tmp_path / "dump.json", "--", *python(script), size="64k")
    assert "shares its parent's" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert read_reports(tmp_path / "dump.json")[0]["counters"]["app:adds"] == 5
