"""`make test-gpu`: the collector beside nvidia-smi, on a CUDA program. The first GPU must be free."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import MIB, proctally
from workers import Agent

HELD_MIB, SECONDS = 512, 20


@pytest.fixture(autouse=True)
def real_gpu():
    assert shutil.which("nvidia-smi"), "this check needs an NVIDIA GPU, and nvidia-smi on the PATH"


def smi(query):
    command = ["nvidia-smi", f"--query-{query}", "--format=csv,noheader,nounits"]
    return [line.split(", ") for line in subprocess.check_output(command, text=True).splitlines()]


def smi_busy_share(pid):
    """The mean of `nvidia-smi pmon` over most of the time that the program works."""
    command = ["nvidia-smi", "pmon", "-s", "u", "-c", str(SECONDS - 4)]
    rows = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    percents = [0 if row[3] == "-" else int(row[3]) for row in rows if row[1:2] == [str(pid)]]
    assert percents, "nvidia-smi pmon does not list the program"
    return sum(percents) / len(percents) / 100


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_memory_and_busy_time_agree_with_nvidia_smi_and_the_program(share, spawn, tmp_path):
    worker = (sys.executable, Path(__file__).with_name("cuda_worker.py"), HELD_MIB, SECONDS, share)
    agent = Agent(spawn, tmp_path, "run", "--report-interval", "1s", "--", *worker,
                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    pid = agent.process.stdout.readline().strip()
    assert pid, agent.log.read_text()
    print(file=agent.process.stdin, flush=True)
    smi_share = smi_busy_share(pid)
    own_s = float(agent.process.stdout.readline())
    listed = [row[1:] for row in smi("compute-apps=pid,gpu_uuid,used_memory") if row[0] == pid]
    assert listed, "nvidia-smi does not list the program's PID; is this a container?"
    [(uuid, smi_mib)] = listed
    label = f'{{gpu="{dict(smi("gpu=uuid,index"))[uuid]}"}}'
    report = agent.fresh(4)
    agent.process.stdin.close()
    agent.finish()

    mib = report["gauges"][f"gpu_memory_bytes{label}"] / MIB
    busy_s = report["counters"][f"gpu_busy_ns{label}"] / 1e9
    print(f"\nmemory: {mib:.0f} MiB; nvidia-smi {smi_mib} MiB"
          f"\nbusy: {busy_s:.1f} s; nvidia-smi {smi_share * SECONDS:.1f} s; the program {own_s:.1f} s")
    assert mib == pytest.approx(int(smi_mib), abs=1) and mib >= HELD_MIB
    assert busy_s == pytest.approx(own_s, abs=SECONDS / 10)
    assert busy_s == pytest.approx(smi_share * SECONDS, abs=SECONDS / 10)
    assert ("left it idle" in agent.log.read_text()) == (share == 0)


def test_fit_has_the_memory_that_nvidia_smi_gives():
    answer = json.loads(proctally("fit", "--need", "gpu:memory=1", "--used", "", "--format", "json").stdout)
    assert {name: size / MIB for name, size in answer["capacity"].items() if "gpu" in name} == pytest.approx(
        {f"gpu/{index}:memory": int(mib) for index, mib in smi("gpu=index,memory.total")}, abs=1)
