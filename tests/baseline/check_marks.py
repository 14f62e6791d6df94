"""Twenty real runs of a job, of which one is 30% slower in one step. It needs an idle machine.

The agent has its default options. Besides the machine's noise, each step's work varies by up to 3%.
"""

import json
import random

import pytest

from support import PYTHON, proctally

RUNS, SLOW_RUN, SLOW_STEP = 20, 13, "train.py"

COMPUTE = "import sys\nfor _ in range(int(float(sys.argv[1]) * 4e7)): pass\n"
WAIT = "import sys, time\ntime.sleep(float(sys.argv[1]) * 1.5)\n"


@pytest.mark.parametrize("work", [COMPUTE, WAIT], ids=["computing", "waiting"])
def test_the_run_with_a_slower_step_is_the_only_one_marked(tmp_path, work):
    names = ["download.py", SLOW_STEP, "upload.py"]
    for name in names:
        (tmp_path / name).write_text(work)
    noise = random.Random(20)
    for run in range(RUNS):
        amounts = {name: noise.uniform(0.97, 1.03) for name in names}
        amounts[SLOW_STEP] *= 1.3 if run == SLOW_RUN else 1
        script = "".join(f"{PYTHON} {name} {amount}\n" for name, amount in amounts.items())
        (tmp_path / "job.sh").write_text(script)
        proctally("run", "--job", "etl", "--", "sh", "job.sh", cwd=tmp_path)

    print("\n" + proctally("runs").stdout)
    runs = json.loads(proctally("runs", "--format", "json").stdout)["runs"][::-1]
    for run in runs:
        print(*(f"{step['command']} {step['elapsed_ms']} ms" for step in run["steps"]), sep=", ")
    assert len(runs) == RUNS
    assert [number for number, run in enumerate(runs) if "changes" in run] == [SLOW_RUN]
    assert {change["step"].split()[-1] for change in runs[SLOW_RUN]["changes"]
            if "step" in change} == {SLOW_STEP}
