"""service.py SHAPE SECONDS [MIB_A_SECOND]: a Python job whose memory takes a chosen shape, or leaks.

It works by the clock, so a busy machine does not change its shape or the rate of its leak."""

import functools
import importlib
import json
import mmap
import os
import random
import sys
import tempfile
import time

MIB = 1 << 20
SHAPE, SECONDS = sys.argv[1], float(sys.argv[2])
RATE = float(sys.argv[3]) * MIB if len(sys.argv) > 3 else 0
START = time.monotonic()
chance = random.Random(1)
held = []


def steps(count, until=1.0):
    """Yields `count` numbers, spread evenly from now until that share of the job's time."""
    begin = time.monotonic()
    for step in range(count):
        time.sleep(max(0, begin + (START + SECONDS * until - begin) * step / count - time.monotonic()))
        yield step


def leaks(size):
    """Yields once for each `size` bytes that the job should leak."""
    return steps(int(RATE * (START + SECONDS - time.monotonic()) / size))


def serve(until=1.0):
    for _ in steps(100, until):
        json.loads(json.dumps([{"id": n, "text": str(n) * 20} for n in range(300)]))


def imports():
    names = ("asyncio decimal email.mime.text http.server sqlite3 ssl unittest xml.dom.minidom argparse csv "
             "logging.handlers multiprocessing.pool pydoc tarfile zipfile statistics xmlrpc.client").split()
    for step in steps(len(names), 0.4):
        importlib.import_module(names[step])
        held.append({str(n): n for n in range(20_000)})
    serve()


def lru_cache():
    page = functools.lru_cache(maxsize=1500)(lambda key: b"x" * 65536 + bytes(key % 7))
    for key in steps(2200):
        page(key)


def random_cache():
    """Fills ever more slowly, as more of its lookups hit."""
    page = functools.cache(lambda key: b"x" * 65536 + bytes(key % 7))
    for _ in steps(5000):
        page(chance.randrange(2000))


def batches():
    for number in range(1, 5):
        batch = [b"x" * MIB for _ in steps(20 * number, number / 4)]
        batch.clear()


def load_then_compute():
    held.extend(b"x" * MIB for _ in steps(120, 0.8))
    serve()


def phases():
    for number, mib in enumerate((30, 50, 40), 1):
        held.append(b"x" * mib * MIB)
        serve(number / 3)


def mapped_file():
    with tempfile.TemporaryFile(dir="/var/tmp") as file:
        file.truncate(150 * MIB)
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            for step in steps(150):
                sum(data[step * MIB:(step + 1) * MIB:4096])


def growing_pool():
    """Each new child adds the whole array to the RSS, and next to nothing to the footprint."""
    held.append(b"x" * 40 * MIB)
    for _ in steps(12):
        if os.fork() == 0:
            time.sleep(max(0, START + SECONDS - time.monotonic()))
            os._exit(0)
    for _ in range(12):
        os.wait()


def leak_blocks():
    held.extend(b"x" * 262144 for _ in leaks(262144))


def leak_records():
    for _ in leaks(100 * 2048):
        held.extend(os.urandom(2000) for _ in range(100))


def leak_in_bursts():
    held.extend(b"x" * 6 * MIB for _ in leaks(6 * MIB))


def leak_under_batches():
    """A batch is mapped apart from the heap, so that freeing it leaves no holes to hide the leak's rate."""
    batch = []
    for step in leaks(262144):
        held.append(b"x" * 262144)
        block = mmap.mmap(-1, MIB, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        batch = [*batch, block] if step % 30 else []


def leak_after_warm_up():
    held.extend(b"x" * MIB for _ in steps(60, 0.15))
    leak_blocks()


def leak_in_a_child():
    held.append(b"x" * 40 * MIB)
    for work in leak_blocks, serve, serve:
        if os.fork() == 0:
            work()
            os._exit(0)
    for _ in range(3):
        os.wait()


def leak_on_tmpfs():
    with tempfile.TemporaryFile(dir="/dev/shm", buffering=0) as file:
        for _ in leaks(262144):
            file.write(b"x" * 262144)


def text():
    """Writes lines for another program to sort or compress."""
    for _ in steps(400):
        sys.stdout.write((chance.randbytes(40).hex() + "\n") * 3000)


globals()[SHAPE]()
