"""GC pauses and heap from real JVMs, against their own logs."""

import csv
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import ROOT, needs_root, proctally
from workers import JAVA, MS, PID_NAMESPACE, PIPES, Agent, children_of, heard, tell

PAUSE = 'gc_pause_ns{runtime="jvm"}'
PAUSES = 'gc_pauses{runtime="jvm"}'
COMMITTED = 'heap_committed_bytes{runtime="jvm"}'
SAMPLES = ROOT.parent / "shared/data/hsperfdata"


def java(log, *flags, mebibytes=100):
    return [*JAVA, f"-Xlog:gc*:file={log}", *flags, "Allocate", mebibytes, "wait"]


def logged_pauses_ns(log):
    lines = re.findall(
        r"\[gc(?:,phases)? *\] GC\(\d+\) (?:\w: )?Pause .* ([\d.]+)ms$", Path(log).read_text(), re.M
    )
    assert lines
    return [float(ms) * MS for ms in lines]


def play(agent):
    """Lets the JVM run to its end once it has been seen, and returns the final report."""
    heard(agent.process)
    agent.fresh(10)
    agent.process.stdin.close()
    return agent.finish()[0]


@pytest.mark.parametrize("collector", ["G1", "Parallel", "Serial", "Z"])
def test_pauses_and_heap_match_the_jvms_own(tmp_path, launch, collector):
    command = java(tmp_path / "gc.log", f"-XX:+Use{collector}GC")
    agent = launch("--", "sh", "-c", '"$@"; true', "-", *command, **PIPES)
    total_memory, max_memory = map(int, heard(agent.process).split())
    agent.wait(lambda report: COMMITTED in report["gauges"])
    gauges = agent.fresh()["gauges"]
    assert gauges[COMMITTED] == pytest.approx(total_memory, rel=0.02)
    assert gauges['heap_max_bytes{runtime="jvm"}'] == pytest.approx(max_memory, rel=0.15)
    assert 48_000_000 < gauges['heap_used_bytes{runtime="jvm"}'] <= gauges[COMMITTED]
    assert gauges['heap_used_bytes{runtime="native"}'] < 5_000_000, "only the shell has a native heap"

    agent.process.stdin.close()
    (report,) = agent.finish()
    assert report["counters"][PAUSE] == pytest.approx(
        sum(logged_pauses_ns(tmp_path / "gc.log")), rel=0.1, abs=2 * MS
    )
    assert PAUSE not in report.get("approximate", {})


def test_pauses_after_the_last_sample_are_in_the_final_report(tmp_path, spawn):
    agent = Agent(
        spawn,
        tmp_path,
        "run",
        "--report-interval=1s",
        "--",
        *java(tmp_path / "gc.log", "-XX:+UseG1GC", "-Xmn64m", mebibytes=10),
        **PIPES,
    )
    agent.wait(lambda report: PAUSES in report["counters"])
    agent.process.stdin.close()
    assert agent.finish()[0]["counters"][PAUSES] == len(logged_pauses_ns(tmp_path / "gc.log"))


def test_shenandoahs_concurrent_time_is_not_a_pause(tmp_path, launch):
    log = tmp_path / "gc.log"
    report = play(
        launch(
            "--", *java(log, "-XX:+UseShenandoahGC", f"-Xlog:safepoint:file={tmp_path}/stops.log"), **PIPES
        )
    )
    stopped_ns = sum(map(int, re.findall(r"Total: (\d+) ns", (tmp_path / "stops.log").read_text())))
    assert "Concurrent marking" in log.read_text()
    assert 0 < report["counters"][PAUSE] <= stopped_ns * 1.1 + 2 * MS
    assert "concurrent" in report["approximate"][PAUSE]


def test_jvms_that_end_keep_their_share(tmp_path, launch):
    one, two = (
        " ".join(f"'{word}'" for word in java(tmp_path / name, "-XX:+UseG1GC", "-Xmn64m", mebibytes=10))
        for name in "ab"
    )
    agent = launch("--", "sh", "-c", f"{one}; {two}", **PIPES)
    for _ in range(4):
        heard(agent.process)
        agent.wait(lambda report: COMMITTED in report["gauges"])
        agent.fresh(10)
        tell(agent.process)
    assert agent.finish()[0]["counters"][PAUSES] == sum(
        len(logged_pauses_ns(tmp_path / name)) for name in "ab"
    )


def test_without_a_counter_file_the_figures_are_absent_with_the_remedy(tmp_path, launch):
    agent = launch("--", *java(tmp_path / "gc.log", "-XX:+PerfDisableSharedMem", mebibytes=1), **PIPES)
    agent.wait(lambda report: "jvm" in report["unavailable"])
    report = play(agent)
    assert PAUSE not in report["counters"] and COMMITTED not in report["gauges"]
    assert "PerfDisableSharedMem" in report["unavailable"]["jvm"]


def test_watch_takes_jvm_pid_and_leaves_out_a_reused_jvms_past(tmp_path, spawn, monkeypatch, watch):
    jvm = spawn(*java(tmp_path / "gc.log", "-XX:+UseG1GC", "-Xmn64m", mebibytes=10), **PIPES)
    heard(jvm)
    earlier = len(logged_pauses_ns(tmp_path / "gc.log"))
    monkeypatch.setenv("JVM_PID", str(jvm.pid))
    agent = watch()
    assert agent.wait(lambda report: PAUSES in report["counters"])["counters"][PAUSES] == 0
    jvm.stdin.close()
    (report,) = agent.finish()
    assert (report["job"], report["state"]) == ("java", "exited")
    assert report["counters"][PAUSES] == len(logged_pauses_ns(tmp_path / "gc.log")) - earlier


@needs_root
def test_four_jvms_in_containers_are_four_workers_with_their_own_numbers(tmp_path, spawn, watch):
    # Each is PID 1 with a private /tmp, so all four counter files have the same name.
    container = [*PID_NAMESPACE, "sh", "-c", 'mount -t tmpfs tmpfs /tmp && exec "$@"', "-"]
    flags = ["-XX:+UseG1GC", f"-Dtest={tmp_path}", "Allocate", 1, "wait"]
    classes = {"cwd": JAVA[-1], **PIPES}  # the checkout may be under the /tmp that is covered
    jvms = [
        spawn(*container, "java", f"-Xmx{size}m", f"-Xms{size}m", "-cp", "/proc/self/cwd", *flags, **classes)
        for size in (64, 96, 128, 160)
    ]
    sizes = [int(heard(jvm).split()[0]) for jvm in jvms]
    agent = watch("--job", tmp_path, "--worker=jvm", "--match", f"^java .*-Dtest={tmp_path}")
    workers = {
        name: agent.wait(lambda r: COMMITTED in r["gauges"], worker=name)
        for name in ("jvm", "jvm-2", "jvm-3", "jvm-4")
    }
    assert sorted(report["gauges"][COMMITTED] for report in workers.values()) == sizes
    assert "counter file is readable" in proctally("check", "--pid", children_of(jvms[0].pid)[0]).stdout


def dump_counters(path):
    (report,) = json.loads(proctally("dump", "--hsperfdata", path, "--format=json").stdout)["reports"]
    return report


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the outside JVM counter files are not beside the checkout")
def test_counter_files_of_older_jvms_give_their_known_values():
    rows = list(csv.DictReader((SAMPLES / "expected.tsv").open(), delimiter="\t"))
    assert rows
    for row in rows:
        report = dump_counters(SAMPLES / row["file"])
        assert report["counters"][PAUSES] == int(row["gc_pauses"])
        assert round(report["counters"][PAUSE] / MS) == int(row["gc_pause_ms"])
        assert report["gauges"]['heap_used_bytes{runtime="jvm"}'] == int(row["heap_used_bytes"])


def test_a_damaged_or_foreign_counter_file_gets_a_clear_error(tmp_path):
    saved, bad = tmp_path / "saved", tmp_path / "bad"
    subprocess.run(
        [*JAVA, "-XX:+PerfDataSaveToFile", f"-XX:PerfDataSaveFile={saved}", "Allocate", "1"], check=True
    )
    assert dump_counters(saved)["counters"][PAUSES] >= 1
    whole = saved.read_bytes()
    for content, cause in [
        (b"", "not a JVM"),
        (b'{"format":1}', "not a JVM"),
        (whole[:20], "truncated"),
        (whole[:5000], "truncated"),
    ]:
        bad.write_bytes(content)
        assert cause in proctally("dump", "--hsperfdata", bad, status=1).stderr
    chance = random.Random(1)
    for _ in range(40):
        bad.write_bytes(bytes(chance.randrange(256) if chance.random() < 0.001 else byte for byte in whole))
        assert proctally("dump", "--hsperfdata", bad, status=None).returncode in (0, 1)
