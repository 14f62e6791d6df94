"""Pages are untrusted: a bad one costs its own series and nothing else."""

import os

import pytest

from inproc_support import SELDOM, Watcher, Worker, python, run
from support import needs_root

FIND = """
import random, struct
def own_page():
    return next(line.split()[-1] for line in open("/proc/self/maps") if "/dev/shm/proctally." in line)
"""

DAMAGE = {
    "noise": "os.pwrite(fd, random.Random(1).randbytes(1 << 16), 1024)",
    "header": "os.pwrite(fd, b'x' * 8, 0)",
    "empty": "os.truncate(fd, 0)",
    "cut": "os.truncate(fd, 1 << 20)",
    "huge-claim": "os.truncate(fd, 1 << 40); os.pwrite(fd, struct.pack('III', *[2**32 - 8] * 3), 12)",
    "newer": "os.pwrite(fd, struct.pack('I', 2), 8)",
    "symlink": "os.symlink(sys.argv[1], page + '~'); os.rename(page + '~', page)",
    "fifo": "os.mkfifo(page + '~'); os.rename(page + '~', page)",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_page_leaves_the_good_one_readable(tmp_path, damage):
    target = tmp_path / "target"
    report, result = run(
        tmp_path,
        *python(
            f"""
import shutil
{FIND}
p.Counter("good").add(1)
if os.fork() == 0:
    p.Counter("bad").add(1)
    page = own_page()
    shutil.copy(page, sys.argv[1])
    fd = os.open(page, os.O_RDWR)
    {DAMAGE[damage]}
    print(page, flush=True)
    os._exit(0)
os.wait()
"""
        ),
        target,
        options=SELDOM,
    )
    page = result.stdout.strip()
    left = os.path.lexists(page)
    if left:
        os.unlink(page)
    assert report["counters"]["app:good"] == 1
    assert target.stat().st_size > 0
    assert left or damage != "newer"
    # Without its header, only a sample that saw the process could tell whose page it was.
    assert damage != "cut" or "damaged" in result.stderr


@pytest.mark.parametrize("damage, words", [("cut", "damaged"), ("newer", "upgrade"), ("symlink", "link")])
def test_a_page_that_goes_bad_keeps_what_it_had_counted(tmp_path, spawn, damage, words):
    worker = Worker(
        spawn,
        *python(
            f"""
{FIND}
print("ready", flush=True)
input()
p.Counter("count").add(5), p.Gauge("level").set(1)
input()
page = own_page()
fd = os.open(page, os.O_RDWR)
{DAMAGE[damage]}
input()
os.unlink(page)
"""
        ),
        tmp_path,
    )
    watcher = Watcher(spawn, tmp_path, "--pid", worker.process.pid)
    worker.step()
    watcher.until(lambda report: report["counters"].get("app:count") == 5 and "app:level" in report["gauges"])
    worker.step()
    report = watcher.until(lambda report: "pages" in report.get("unavailable", {}))
    worker.step()
    worker.finish()
    assert words in report["unavailable"]["pages"] and "app:level" not in report["gauges"]
    assert watcher.last()["counters"]["app:count"] == 5


def test_an_oversized_file_is_read_only_as_far_as_its_header_says(tmp_path):
    report, _ = run(tmp_path, *python(f'{FIND}\np.Counter("count").add(2)\nos.truncate(own_page(), 1 << 42)'))
    assert report["counters"]["app:count"] == 2


@needs_root
def test_a_page_counts_only_if_its_owner_fits_the_process(tmp_path, spawn):
    worker = Worker(
        spawn,
        *python(
            f"""
{FIND}
print("ready", flush=True)
input()
p.Counter("count").add(1)
honest = own_page()
for number, owner in enumerate([65534, 0]):
    copy = "%s.%016x.page" % (honest.rsplit(".", 2)[0], int(honest.split(".")[-2], 16) + number + 1)
    with open(copy + "~", "wb") as file:
        file.write(open(honest, "rb").read(3 << 20))
        os.fchown(file.fileno(), owner, owner)
    os.rename(copy + "~", copy)
"""
        ),
    )
    watcher = Watcher(spawn, tmp_path, "--pid", worker.process.pid)
    worker.step()
    worker.finish()
    assert watcher.last()["counters"]["app:count"] == 2
