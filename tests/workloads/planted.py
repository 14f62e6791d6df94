"""A worker that can be given a fault. It keeps to a timetable, so a busy machine hardly changes its pace.
At the end it prints the bytes that its processes hold, as the kernel shares them out."""

import argparse
import os
import time

MIB = 1 << 20
STEP_SECONDS = 0.05


def touch(mib):
    return b"x" * (mib * MIB)


def burn(seconds):
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass


def pss_bytes(pid):
    with open(f"/proc/{pid}/smaps_rollup") as lines:
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def fork_idler():
    """Returns its PID, and a descriptor to write to when it should end."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.read(reader, 1)
        os._exit(0)
    return pid, writer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40, help="each reads 1 MiB")
    parser.add_argument("--burn", type=float, default=0, help="CPU seconds a step")
    parser.add_argument("--hold", type=int, default=0, help="MiB, held from the start")
    parser.add_argument("--leak", type=int, default=0, help="MiB a step")
    parser.add_argument("--forks", type=int, default=0, help="children, which share what is held")
    parser.add_argument("--linger", type=float, default=0, help="seconds at the end, however late that is")
    options = parser.parse_args()

    start = time.monotonic()
    held = [touch(options.hold)]
    children = dict(fork_idler() for _ in range(options.forks))
    with open("/dev/zero", "rb", buffering=0) as data:
        for step in range(1, options.steps + 1):
            data.read(MIB)
            burn(options.burn)
            held.append(touch(options.leak))
            time.sleep(max(0, start + step * STEP_SECONDS - time.monotonic()))

    time.sleep(options.linger)
    print(sum(map(pss_bytes, [os.getpid(), *children])))
    # Youngest first. PSS is read oldest first, and one that ended after its turn would leave its share to be
    # counted again in the others.
    for pid, release in reversed(children.items()):
        os.write(release, b".")
        os.waitpid(pid, 0)


main()
