"""Shared files are untrusted: a bad one costs its own series and nothing else."""

import os
import subprocess
from pathlib import Path

import pytest

from library_support import OWN_FILE, SELDOM, finish, follow, needs_namespaces, own_shm, python, run, started
from stepped_clock import DAY, SteppedClock
from support import needs_root
from workers import PIPES, heard, tell

DAMAGE = {
    "noise": "os.pwrite(fd, random.Random(1).randbytes(1 << 16), 1024)",
    "header": "os.pwrite(fd, b'x' * 8, 0)",
    "empty": "os.truncate(fd, 0)",
    "cut": "os.truncate(fd, 1 << 20)",
    "huge-claim": "os.truncate(fd, 1 << 40); os.pwrite(fd, struct.pack('III', *[2**32 - 8] * 3), 12)",
    "newer": "os.pwrite(fd, struct.pack('I', 2), 8)",
    "symlink": "os.symlink(sys.argv[1], path + '~'); os.rename(path + '~', path)",
    "fifo": "os.mkfifo(path + '~'); os.rename(path + '~', path)",
}


def damaging(damage):
    """Defines damage(), which does that to the process's own shared file and returns its path."""
    return f"""
        import random, struct
        def damage():
            path = own_file()
            fd = os.open(path, os.O_RDWR)
            {DAMAGE[damage]}
            return path"""


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_shared_file_leaves_the_good_one_readable(tmp_path, damage):
    script = """
        import shutil
        p.Counter("good").add(1)
        if os.fork() == 0:
            p.Counter("bad").add(1)
            shutil.copy(own_file(), sys.argv[1])
            print(damage(), flush=True)
            os._exit(0)
        os.wait()"""
    target = tmp_path / "target"
    report, result = run(tmp_path, *python(OWN_FILE, damaging(damage), script), target, options=SELDOM)
    path = Path(result.stdout.strip())
    left = os.path.lexists(path)
    path.unlink(missing_ok=True)
    assert report["counters"]["app:good"] == 1
    assert target.stat().st_size > 0
    assert left or damage != "newer"
    # Without its header, only a sample that saw the process could tell whose file it was.
    assert damage != "cut" or "damaged" in result.stderr


@pytest.mark.parametrize("damage, words", [("cut", "damaged"), ("newer", "upgrade"), ("symlink", "link")])
def test_a_shared_file_that_goes_bad_keeps_what_it_had_counted(tmp_path, launch, damage, words):
    script = """
        p.Counter("count").add(5), p.Gauge("level").set(1)
        input()
        path = damage()
        sys.stdin.read()
        os.unlink(path)"""
    agent = launch("--", *python(OWN_FILE, damaging(damage), script), tmp_path, **PIPES)
    agent.wait(lambda report: report["counters"].get("app:count") == 5 and "app:level" in report["gauges"])
    tell(agent.process)
    report = agent.wait(lambda report: "pages" in report["unavailable"])
    agent.process.stdin.close()
    assert words in report["unavailable"]["pages"] and "app:level" not in report["gauges"]
    assert agent.finish()[0]["counters"]["app:count"] == 5


@pytest.mark.parametrize(
    "loss, words",
    [
        ("os.unlink(path)", "removed"),
        ("os.truncate(path, 0)", "cut short"),
        ("os.pwrite(fd, bytes(4096), 2 << 20)", "overwrote"),
        ("os.pwrite(fd, b'another!', 32)", "another process"),
    ],
    ids=["deleted", "truncated", "zeroed", "another"],
)
def test_counts_lost_with_a_shared_file_stay_marked_after_its_process_has_gone(launch, loss, words):
    script = f"""
        p.Counter("count").add(5)
        path = own_file()
        fd = os.open(path, os.O_RDWR)
        input()
        {loss}
        os._exit(0)"""
    command = ("sh", "-c", '"$@"; echo gone; cat', "sh", *python(OWN_FILE, script))
    agent = launch("--", *command, **PIPES)
    agent.wait(lambda report: report["counters"].get("app:count") == 5)
    tell(agent.process)
    assert heard(agent.process) == "gone"
    agent.fresh()
    agent.process.stdin.close()
    (report,) = agent.finish()
    assert report["counters"]["app:count"] == 5 and words in report["approximate"]["app:count"]


@needs_namespaces
def test_a_step_of_the_wall_clock_does_not_make_an_unfinished_file_look_abandoned(tmp_path):
    script = """
        import time
        unfinished = "/dev/shm/proctally.%016x.%016x.init" % (1, time.clock_gettime_ns(time.CLOCK_BOOTTIME))
        open(unfinished, "w").close()
        p.Counter("count").add(1)
        os.stat(unfinished)"""
    subprocess.run(own_shm(*SteppedClock(tmp_path / "clock", DAY).wrapper, *python(script)), check=True)


def test_an_oversized_file_is_read_only_as_far_as_its_header_says(tmp_path):
    script = 'p.Counter("count").add(2); os.truncate(own_file(), 1 << 42)'
    assert run(tmp_path, *python(OWN_FILE, script))[0]["counters"]["app:count"] == 2


@needs_root
def test_a_shared_file_counts_only_if_its_owner_fits_the_process(spawn, watch):
    script = """
        print("ready", flush=True)
        sys.stdin.read()
        p.Counter("count").add(1)
        start, created, _ = own_file().rsplit(".", 2)
        for number, owner in enumerate([65534, 0], 1):
            copy = "%s.%016x.page" % (start, int(created, 16) + number)
            with open(copy + "~", "wb") as file:
                file.write(open(own_file(), "rb").read(3 << 20))
                os.fchown(file.fileno(), owner, owner)
            os.rename(copy + "~", copy)"""
    worker = started(spawn, *python(OWN_FILE, script))
    watcher = follow(watch, worker)
    finish(worker)
    assert watcher.finish()[0]["counters"]["app:count"] == 2
