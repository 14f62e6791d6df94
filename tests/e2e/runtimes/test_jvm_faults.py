"""A JVM's pauses when its counter file goes wrong or leaves some out, against the JVM's own GC log."""

import contextlib
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

import released
from library_support import SELDOM, extra_runtime, run, run_unsampled
from support import BUILD, WORKLOADS, read_reports, wait_for
from workers import FAST, JAVA, PIPES, children_of, heard, state_of, tell

PAUSE, PAUSES = (f'{name}{{runtime="jvm"}}' for name in ("gc_pause_ns", "gc_pauses"))
USED = 'heap_used_bytes{runtime="jvm"}'
PROBE = ("--probe", "jvm")


def java(tmp_path, *flags, wait=("wait",)):
    """Under these flags, the log, the counter file and the probe all count the same pauses."""
    crash = ("-XX:+SuppressFatalErrorMessage", "-XX:-CreateCoredumpOnCrash")
    heap = ("-XX:+UseSerialGC", "-Xmn4m", "-Xms256m")
    return [*JAVA, *crash, *heap, f"-Xlog:gc:{tmp_path}/gc.log", *flags, "Allocate", 10, *wait]


def logged(tmp_path):
    return (tmp_path / "gc.log").read_text().count(" Pause ")


def counter_file(pid):
    return Path(re.search(r"/\S*/hsperfdata_\S+", Path(f"/proc/{pid}/maps").read_text())[0])


def links_to(link, path):
    """A descriptor can be closed while it is being looked at."""
    with contextlib.suppress(FileNotFoundError):
        return link.readlink() == path


def overwrite(path, content, offset=0):
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), content, offset)


def set_counter(path, name, value):
    """An entry's header is the 20 bytes before its name, and ends with the offset of its value."""
    content = path.read_bytes()
    entry = content.index(name.encode() + b"\0") - 20
    overwrite(path, struct.pack("q", value), entry + struct.unpack_from("i", content, entry + 16)[0])


DAMAGE = {
    "overwritten": (lambda path: overwrite(path, b"x" * 64), "damaged"),
    "zeroed": (lambda path: overwrite(path, bytes(path.stat().st_size)), "damaged"),
    "truncated": (lambda path: os.truncate(path, 0), "cut short"),
    "unready": (lambda path: overwrite(path, b"\0", 7), "damaged"),
    "another-jvm": (lambda path: set_counter(path, "sun.rt.createVmBeginTime", 1), "another JVM"),
    "lowered": (lambda path: set_counter(path, "sun.gc.collector.0.invocations", 0), "fell"),
    "raised": (lambda path: set_counter(path, "sun.gc.collector.0.time", 1 << 50), "more pauses than fit"),
}


def first_round(tmp_path, launch, *options):
    """An agent that has counted the pauses of a JVM's first round, and the JVM's counter file."""
    agent = launch(*options, "--", *java(tmp_path), cwd=tmp_path, **PIPES)
    heard(agent.process)
    agent.wait(lambda report: report["counters"].get(PAUSES) == logged(tmp_path))
    agent.fresh()
    return agent, counter_file(children_of(agent.process.pid)[0])


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_spoiled_counter_file_is_marked_and_its_old_heap_withdrawn(tmp_path, launch, damage):
    agent, path = first_round(tmp_path, launch)
    before = logged(tmp_path)
    spoil, words = DAMAGE[damage]
    spoil(path)
    report = agent.wait(lambda report: PAUSES in report.get("approximate", {}))
    assert USED not in report["gauges"] or damage == "truncated", "which kills the JVM"
    agent.process.communicate()
    path.unlink(missing_ok=True)
    (report,) = agent.reports()
    assert report["counters"][PAUSES] == before
    assert words in report["approximate"][PAUSE] and words in report["unavailable"]["jvm"]


def test_a_jvm_that_records_its_start_late_is_not_taken_for_another(tmp_path, spawn, watch):
    jvm = spawn(*java(tmp_path), **PIPES)
    heard(jvm)
    earlier = logged(tmp_path)
    set_counter(counter_file(jvm.pid), "sun.rt.createVmBeginTime", 0)
    agent = watch("--pid", jvm.pid)
    agent.wait(lambda report: PAUSES in report["counters"])
    set_counter(counter_file(jvm.pid), "sun.rt.createVmBeginTime", 1)
    jvm.stdin.close()
    (report,) = agent.finish()
    assert report["counters"][PAUSES] == logged(tmp_path) - earlier and "jvm" not in report["unavailable"]


def test_a_jvm_that_has_yet_to_record_its_clock_is_waited_for(tmp_path, spawn, watch):
    jvm = spawn(*java(tmp_path), **PIPES)
    heard(jvm)
    path = counter_file(jvm.pid)
    set_counter(path, "sun.rt.createVmBeginTime", 0)
    set_counter(path, "sun.os.hrt.frequency", 0)
    agent = watch("--pid", jvm.pid)
    descriptors = Path(f"/proc/{agent.process.pid}/fd")
    wait_for(lambda: any(links_to(fd, path) for fd in descriptors.iterdir()), "the counter file to be opened")
    report = agent.fresh()
    assert "jvm" not in report["unavailable"] and PAUSES not in report["counters"]
    set_counter(path, "sun.os.hrt.frequency", 10**9)
    agent.wait(lambda report: USED in report["gauges"])


def test_the_probe_takes_over_from_a_spoiled_counter_file(tmp_path, launch):
    agent, path = first_round(tmp_path, launch, *PROBE)
    DAMAGE["overwritten"][0](path)
    agent.wait(lambda report: PAUSES in report.get("approximate", {}) and USED in report["gauges"])
    agent.process.stdin.close()
    assert agent.finish()[0]["counters"][PAUSES] == logged(tmp_path)


@pytest.mark.parametrize("options", [(), PROBE], ids=["plain", "probe"])
def test_a_counter_file_that_is_replaced_is_still_read_through_its_descriptor(tmp_path, launch, options):
    agent, path = first_round(tmp_path, launch, *options)
    path.unlink()
    path.write_bytes(b"x" * 64)
    agent.process.stdin.close()
    (report,) = agent.finish()
    assert report["counters"][PAUSES] == logged(tmp_path) and PAUSES not in report.get("approximate", {})


def test_the_probe_stands_in_for_a_counter_file_deleted_before_the_first_sample(tmp_path, launch):
    agent = launch(*PROBE, "--", "sh", "-c", 'read _; exec "$@"', "sh", *java(tmp_path), **PIPES)
    agent.wait()
    jvm, *_, sampler = children_of(agent.process.pid)
    os.kill(sampler, signal.SIGSTOP)
    wait_for(lambda: state_of(sampler) == "T")
    tell(agent.process)
    heard(agent.process)
    counter_file(jvm).unlink()
    os.kill(sampler, signal.SIGCONT)
    agent.wait(lambda report: USED in report["gauges"])
    agent.process.stdin.close()
    (report,) = agent.finish()
    assert report["counters"][PAUSES] == logged(tmp_path)
    assert "jvm" not in report["unavailable"] and PAUSES not in report.get("approximate", {})


def test_the_probe_counts_a_jvm_that_lives_between_two_samples(tmp_path, launch):
    report = run_unsampled(lambda *words, **more: launch(*PROBE, *words, **more), *java(tmp_path, wait=()))
    assert report["counters"][PAUSES] == logged(tmp_path)


def test_nested_runs_each_count_a_probed_jvms_pauses_once(tmp_path):
    inner = (BUILD / "proctally", "run", "--quiet", *PROBE, *FAST, "--")
    report, _ = run(tmp_path, *inner, *java(tmp_path, wait=()), options=(*PROBE, *SELDOM))
    assert report["counters"][PAUSES] == logged(tmp_path)


def test_a_restarted_agent_that_finds_no_counter_file_counts_nothing_twice(tmp_path, spawn, watch):
    jvm = spawn(*java(tmp_path, f"-agentpath:{BUILD}/lib/proctally/jvm.so"), **PIPES)
    heard(jvm)
    earlier = logged(tmp_path)
    agent = watch("--pid", jvm.pid)
    agent.wait(lambda report: PAUSES in report["counters"])
    tell(jvm)
    heard(jvm)
    agent.fresh()
    agent.stop()
    counter_file(jvm.pid).unlink()
    agent = watch("--pid", jvm.pid)
    agent.wait(lambda report: USED in report["gauges"])
    jvm.stdin.close()
    assert agent.finish()[0]["counters"][PAUSES] == logged(tmp_path) - earlier


@released.needs_release
@pytest.mark.parametrize("flags", [(), ("-XX:-UsePerfData",)], ids=["file", "no-file"])
def test_the_released_agent_reads_this_probes_shared_file_and_counts_each_pause_once(tmp_path, spawn, flags):
    command = java(tmp_path, f"-agentpath:{BUILD}/lib/proctally/jvm.so", *flags)
    dump = tmp_path / "released.json"
    agent = spawn(released.AGENT, "run", "--quiet", "--dump", dump, *FAST, "--", *command, **PIPES)
    heard(agent)
    wait_for(lambda: dump.exists() and PAUSES in read_reports(dump)[0]["counters"])
    agent.communicate()
    (report,) = read_reports(dump)
    assert report["counters"][PAUSES] == logged(tmp_path) and "pages" not in report["unavailable"]


def run_on_jdk_8(tmp_path, launch, last_pause, *flags, options=()):
    """Returns the report and the logged pauses in seconds, once a concurrent cycle has had `last_pause`."""
    log = tmp_path / "gc.log"
    java_8 = (extra_runtime("jdk-8", "java"), "-Xmx256m", "-Xmn16m", "-XX:+ExplicitGCInvokesConcurrent")
    command = (*java_8, *flags, f"-Xloggc:{log}", "-cp", WORKLOADS / "jdk-8", "Allocate", 20, "wait")
    agent = launch(*options, "--", *command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    agent.wait(lambda report: PAUSES in report["counters"])
    agent.process.stdin.close()
    (report,) = agent.finish()
    assert last_pause in log.read_text()
    return report, [float(seconds) for seconds in re.findall(r"[KM]\), ([\d.]+) secs]", log.read_text())]


@pytest.mark.parametrize("source", ["file", "probe"])
def test_g1_on_jdk_8_is_marked_since_it_hides_some_pauses(tmp_path, launch, source):
    flags, options = (("-XX:-UsePerfData",), PROBE) if source == "probe" else ((), ())
    report, _ = run_on_jdk_8(tmp_path, launch, "GC cleanup", "-XX:+UseG1GC", *flags, options=options)
    log = (tmp_path / "gc.log").read_text()
    hidden = log.count("GC cleanup") + (log.count("GC remark") if source == "file" else 0)
    assert report["counters"][PAUSES] == len(re.findall("GC (?:pause|remark|cleanup)|Full GC", log)) - hidden
    assert "cleanup" in report["approximate"][PAUSES] and "cleanup" in report["approximate"][PAUSE]


CMS = ("-XX:+UseConcMarkSweepGC", "-XX:-CMSPrecleaningEnabled")


def test_cms_on_jdk_8_matches_its_log(tmp_path, launch):
    report, pauses = run_on_jdk_8(tmp_path, launch, "Final Remark", *CMS)
    assert report["counters"][PAUSES] == len(pauses) and PAUSES not in report.get("approximate", {})
    assert report["counters"][PAUSE] >= 0.9e9 * sum(pauses)


def test_cms_on_jdk_8_is_marked_where_it_hides_explicit_collections_from_the_probe(tmp_path, launch):
    report, pauses = run_on_jdk_8(tmp_path, launch, "Final Remark", *CMS, "-XX:-UsePerfData", options=PROBE)
    hidden = (tmp_path / "gc.log").read_text().count("[GC (System.gc())")
    assert report["counters"][PAUSES] == len(pauses) - hidden
    assert "System.gc()" in report["approximate"][PAUSES]
