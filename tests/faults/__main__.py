"""The seeded fault test; see docs/testing.md."""

import argparse
import math
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from conftest import INHERITED
from faults import NAMESPACES, scenario
from faults.kinds import KINDS
from support import BUILD

# The shell is PID 1 and reaps the orphans. When it ends, the kernel ends every process and mount of the test.
INIT = ("sh", "-c", '"$@"; exit', "sh")


def main():
    parser = argparse.ArgumentParser(prog="python3 -m faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--kinds", default="", metavar="REGEX", help="only the kinds whose names match")
    parser.add_argument("--limit", type=float, default=math.inf, metavar="SECONDS",
                        help="the most for the sink's answer after a recovery, and for a killed run's lag")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    kinds = [kind for kind in KINDS if re.search(options.kinds, kind.name)]
    if not kinds:
        parser.error("--kinds matches none of: " + "; ".join(kind.name for kind in KINDS))
    if options.inside:
        passed = scenario.run(options.inside, options.seed, options.faults, kinds, options.limit)
        return 0 if passed else 1

    folder = tempfile.mkdtemp(prefix="proctally-faults-")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(INHERITED) and not name.lower().endswith("_proxy")
    }
    environment.update(PROCTALLY_TEST_BUILD=BUILD, XDG_STATE_HOME=folder)
    again = [sys.executable, "-um", "faults", *sys.argv[1:], f"--seed={options.seed}", f"--inside={folder}"]
    status = subprocess.call([*NAMESPACES, *INIT, *again], env=environment, stdin=subprocess.DEVNULL)
    if status == 0:
        shutil.rmtree(folder)
        print("passed")
    else:
        print(f"failed with SEED={options.seed} FAULTS={options.faults}; the logs are in {folder}")
    return status


sys.exit(main())
