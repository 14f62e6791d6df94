"""The cost of the worker library's updates, as multiples of a bare uncontended atomic add."""

import subprocess
import sys

from support import WORKLOADS

ADD_TARGET, OBSERVE_TARGET = 2, 5


def main():
    print(f"library: an add within {ADD_TARGET}x of a bare add, an observation within {OBSERVE_TARGET}x")
    missed = False
    for linking, program in (("static", "library_costs"), ("shared", "library_costs-shared")):
        for threads in (1, 2):
            bare, add, observe = map(
                float, subprocess.check_output([WORKLOADS / program, str(threads)]).split()
            )
            met = add <= ADD_TARGET * bare and observe <= OBSERVE_TARGET * bare
            missed |= not met
            print(
                f"  {linking}, {threads} thread(s): bare {bare:.1f} ns, "
                f"add {add:.1f} ns ({add / bare:.2f}x), "
                f"observe {observe:.1f} ns ({observe / bare:.2f}x)  {'ok' if met else 'MISSED'}"
            )
    return missed


if __name__ == "__main__":
    sys.exit(main())
