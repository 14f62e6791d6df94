"""GC pauses and heap from the JVM probe, against the JVM's own account."""

import re

import pytest

from library_support import run
from jvm_support import JAVA
from support import WORKLOADS
from workers import FAST, PIPES, heard

PAUSES = 'gc_pauses{runtime="jvm"}'
ALLOCATE = ("-cp", WORKLOADS, "Allocate")


def logged_pauses_ms(log):
    return [float(ms) for ms in re.findall(r"Pause .* (\d+\.\d+)ms$", log.read_text(), re.MULTILINE)]


@pytest.mark.parametrize("collector", ["G1", "Parallel", "Serial", "Z", "Shenandoah"])
def test_pauses_match_the_gc_log_without_a_counter_file(tmp_path, collector):
    log = tmp_path / "gc.log"
    logging = f"-Xlog:gc{',gc+phases' * (collector == 'Z')},safepoint:{log}"
    java = ("java", "-XX:+PerfDisableSharedMem", f"-XX:+Use{collector}GC", "-Xmx256m", logging)
    report, _ = run(tmp_path, *java, *ALLOCATE, 100, options=("--probe", "jvm", *FAST))
    pauses = logged_pauses_ms(log)
    safepoints = [int(ns) for ns in re.findall(r"Total: (\d+) ns", log.read_text())]
    count, paused_ns = report["counters"][PAUSES], report["counters"]['gc_pause_ns{runtime="jvm"}']
    if collector == "Z":  # its events lie inside what the log times, which is a few microseconds a pause
        assert count == len(pauses) and 0 < paused_ns <= sum(pauses) * 1e6 + 500 * count
    else:  # theirs lie around it, inside the safepoint
        assert 0 < count <= len(pauses) and sum(pauses) * 0.9e6 <= paused_ns <= sum(safepoints)
    assert "jvm" not in report["unavailable"]


def test_pauses_count_once_beside_a_counter_file(tmp_path, launch):
    log = tmp_path / "gc.log"
    java = ("java", "-XX:+UseSerialGC", "-Xmn16m", "-Xms256m", f"-Xlog:gc:{log}")
    agent = launch("--probe", "jvm", "--", *java, *ALLOCATE, 30, "wait", **PIPES)
    agent.wait(lambda report: PAUSES in report["counters"])
    agent.process.stdin.close()
    assert agent.finish()[0]["counters"][PAUSES] == len(logged_pauses_ms(log))


def test_the_heap_is_the_runtimes_without_a_counter_file(launch):
    def heap(report, name):
        return report["gauges"].get(f'heap_{name}_bytes{{runtime="jvm"}}')

    agent = launch("--probe", "jvm", "--", *JAVA, "-XX:-UsePerfData", *ALLOCATE, 1, "wait", **PIPES)
    committed, limit = map(int, heard(agent.process).split())
    report = agent.wait(lambda report: (heap(report, "committed"), heap(report, "max")) == (committed, limit))
    assert 0 < heap(report, "used") < committed
    agent.process.communicate()
