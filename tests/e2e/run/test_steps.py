"""In which step it was used."""

import pytest

from program_rows import commands, load_called, needs_perf, rows_of
from support import MIB, PYTHON
from workers import LOAD, MS, PIPES, heard, require_tracer, run, tell

# Each step notes the time at its start and at its end. The kernel starts it a little before the first.
STEP = """
import sys, time
began = time.time()
held = bytearray({mib} << 20)
time.sleep({seconds})
print(began, time.time(), file=open(sys.argv[0] + ".times", "w"))
"""
PIPELINE = {"download": (1, 1.3), "sort": (30, 1.6), "train": (150, 2.2), "upload": (1, 1.2)}


def test_a_pipeline_has_its_four_steps_and_the_one_that_held_the_peak(tmp_path):
    for name, (mib, seconds) in PIPELINE.items():
        (tmp_path / f"{name}.py").write_text(STEP.format(mib=mib, seconds=seconds))
    (tmp_path / "job.sh").write_text("".join(f"{PYTHON} {name}.py\n" for name in PIPELINE))
    report = run(tmp_path, "--", "timeout", "1h", "sh", "job.sh", cwd=tmp_path)

    assert commands(report) == [f"python3 {name}.py" for name in PIPELINE]
    for step, (name, (mib, _)) in zip(report["steps"], PIPELINE.items()):
        times = (tmp_path / f"{name}.py.times").read_text().split()
        began_ms, ended_ms = (float(time) * 1000 for time in times)
        assert report["started_ms"] + step["start_ms"] == pytest.approx(began_ms, abs=1000)
        assert step["elapsed_ms"] == pytest.approx(ended_ms - began_ms, abs=1000)
        assert mib * MIB <= step["footprint_peak_bytes"] < (mib + 12) * MIB
    train, peak = report["steps"][2], report["memory_peak"]
    assert peak["program"] == "python3 train.py"
    assert train["start_ms"] <= peak["at_ms"] <= train["start_ms"] + train["elapsed_ms"]
    assert 0 <= report["peaks"]["footprint_peak_bytes"] - train["footprint_peak_bytes"] <= 2 * MIB


SHORT_STEPS = """
./first burn 50
./second touch 40 sleep 50 write 777
sh -c 'exit 3'
./third child burn 30 end
:
"""


def short_steps(folder, *options):
    load_called(folder, "first", "second", "third")
    report = run(folder, *options, "--", "sh", "-c", SHORT_STEPS, cwd=folder)
    first, second, _, third = report["steps"]
    assert commands(report) == ["first", "second", "sh", "third"]
    assert min(first["elapsed_ms"], second["elapsed_ms"]) >= 49
    assert first["start_ms"] + first["elapsed_ms"] <= second["start_ms"]
    assert first["cpu_ns"] >= 48 * MS and third["cpu_ns"] >= 28 * MS
    return report


@needs_perf
def test_exact_lists_steps_shorter_than_an_interval_without_privilege(tmp_path):
    short_steps(tmp_path, "--exact", "--no-bpf")


def test_the_tracer_also_gives_their_peaks_their_io_and_their_exits(tmp_path):
    require_tracer()
    report = short_steps(tmp_path, "--exact")
    second = report["steps"][1]
    # The kernel's high-water mark can lag by some pages for each CPU.
    assert second["footprint_peak_bytes"] == pytest.approx(40 * MIB, abs=3 * MIB)
    assert second["io_write_bytes"] == 777
    assert [step["exit"] for step in report["steps"]] == [{"code": 0}, {"code": 0}, {"code": 3}, {"code": 0}]
    assert report["memory_peak"]["program"] == "second"


def steps_of_talker(launch, folder, *command, lines):
    """Lets the worker go on each time that it has spoken and been sampled."""
    load_called(folder, "a", "b")
    agent = launch("--", *command, cwd=folder, **PIPES)
    for _ in range(lines):
        heard(agent.process)
        agent.fresh()
        tell(agent.process)
    (report,) = agent.finish()
    rows_of(report)
    return commands(report)


@pytest.mark.parametrize(
    "command, expected",
    [
        (["sh", "-c", "./a say 1 hear; ./b say 2 hear; :"], ["a", "b"]),
        (["bash", "-c", "./a say 1 hear; exec ./b say 2 hear"], ["a", "b"]),
        (["sh", "-c", "timeout 1h sh -c './a say 1 hear; :'; (./b say 2 hear; :); :"], ["a", "b"]),
        (["sh", "-c", "sh -c './a say 1 hear; ./b say 2 hear; :'; :"], ["a", "b"]),
        (["sh", "-c", "./a child say 1 hear end; ./b say 2 hear; :"], ["a", "b"]),
        (["perl", "-e", "system 'sh', '-c', './a say 1 hear; ./b say 2 hear; :'"], ["sh"]),
    ],
    ids=["plain", "last-by-exec", "wrapped-steps", "wrapped-root", "with-children", "root-is-no-shell"],
)
def test_shells_and_launchers_with_one_child_are_looked_through(launch, tmp_path, command, expected):
    assert steps_of_talker(launch, tmp_path, *command, lines=2) == expected


def test_a_running_step_is_marked_and_grows(launch):
    agent = launch("--", "sh", "-c", f"{LOAD} say 1 hear; :", **PIPES)
    heard(agent.process)
    (earlier,), (later,) = agent.fresh()["steps"], agent.fresh()["steps"]
    assert earlier["running"] and later["elapsed_ms"] > earlier["elapsed_ms"]
    tell(agent.process)
    assert "running" not in agent.finish()[0]["steps"][0]


def test_of_many_steps_the_longest_and_the_largest_are_kept_in_order(tmp_path):
    require_tracer()
    load_called(tmp_path, "long", "large", "small")
    many = "for i in $(seq 60); do ./small sleep 1; done"
    script = f"./large touch 30; {many}; ./long sleep 1500; {many}"
    report = run(tmp_path, "--exact", "--", "sh", "-c", script, cwd=tmp_path)
    starts = [step["start_ms"] for step in report["steps"]]
    assert len(starts) == 16 and starts == sorted(starts) and {"long", "large"} < set(commands(report))
