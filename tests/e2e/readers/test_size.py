"""`proctally size`."""

import json
import subprocess

import pytest

from support import MIB, PYTHON, ROOT, WORKLOADS, proctally, read_reports
from written_reports import GIB, SECOND, report, write_document

PLANTED = [PYTHON, "-S", ROOT / "tests/workloads/planted.py", "--hold", 200, "--steps", 0, "--linger", 2]
JVM = '{runtime="jvm"}'


def size(*options):
    return json.loads(proctally("size", *options, "--format", "json").stdout)


def run(name, command, *options):
    return proctally("run", "--job", "j", "--run-id", name, "--interval", "100ms", *options, "--", *command)


def rerun(advice, command, path, *options):
    """The kernel holds each process to the memory limit, and the report says whether they all kept to it."""
    limit = advice["request"]["host:memory"]
    limited = ["prlimit", f"--data={limit}", *command]
    run("again", limited, "--request", advice["spec"], "--dump", path, *options)
    assert "host:memory" not in read_reports(path)[0].get("exceeded", {})


@pytest.mark.parametrize("forks, options", [(0, []), (4, ["--pss"])])
def test_a_rerun_fits_in_a_request_near_its_true_peak(tmp_path, forks, options):
    command = PLANTED + ["--forks", forks]
    true_peak = int(run("first", command, *options).stdout)
    advice = size("--job", "j")
    assert true_peak < advice["request"]["host:memory"] <= 1.25 * true_peak + 32 * MIB
    assert (advice["job"], advice["run_id"]) == ("j", "first")
    rerun(advice, command, tmp_path / "again.json", *options)


@pytest.mark.parametrize("peaks, used_mib, words", [
    ({"rss_peak_bytes": 1000, "process_rss_peak_bytes": 200}, 1000, "as low as 200 MiB"),
    ({"rss_peak_bytes": 1000, "pss_peak_bytes": 220, "process_rss_peak_bytes": 200}, 220, "older agent"),
    ({"rss_peak_bytes": 3, "cgroup_peak_bytes": 300}, 3, "older agent"),
])
def test_an_older_agents_report_is_sized_from_what_it_has(tmp_path, peaks, used_mib, words):
    old = report("w", peaks={name: mib * MIB for name, mib in peaks.items()})
    advice = size(write_document(tmp_path / "d.json", old))
    assert advice["memory_bytes"]["used"] == used_mib * MIB
    assert words in " ".join(advice["notes"]) and "older agent" in " ".join(advice["notes"])


def test_the_footprint_is_preferred_to_every_other_peak(tmp_path):
    peaks = {"footprint_peak_bytes": 200 * MIB, "rss_peak_bytes": GIB, "pss_peak_bytes": 500 * MIB,
             "cgroup_peak_bytes": 2 * GIB}
    advice = size(write_document(tmp_path / "d.json", report("w", peaks=peaks)))
    assert advice["memory_bytes"]["used"] == 200 * MIB and "older" not in " ".join(advice["notes"])
    assert 240 * MIB < advice["memory_bytes"]["request"] < 280 * MIB


def test_a_worker_that_the_kernel_killed_gets_more_than_it_had(tmp_path):
    killed = report("w", exit={"signal": 9}, counters={"oom_kills": 1}, request={"host:memory": GIB},
                    peaks={"footprint_peak_bytes": 300 * MIB})
    advice = size(write_document(tmp_path / "d.json", killed))
    assert advice["request"]["host:memory"] == 1.5 * GIB and advice["thin"]


def test_a_jvm_completes_in_the_heap_and_memory_that_it_was_given(tmp_path):
    command = ["-XX:+UseG1GC", "-cp", WORKLOADS, "Crowded", 60, 100, 600]
    run("first", ["java", "-Xmx1g", *command])
    advice = size()
    heap = advice["jvm_heap_bytes"]
    assert heap["had"] == pytest.approx(GIB)
    assert 60 * MIB < heap["request"] < 1.55 * (60 + 100 + 8) * MIB
    run("again", ["java", f"-Xmx{heap['request']}", *command], "--dump", tmp_path / "again.json")
    [again] = read_reports(tmp_path / "again.json")
    assert again["peaks"]["rss_peak_bytes"] < advice["request"]["host:memory"]


def test_a_jvm_has_room_for_its_direct_buffers_under_the_advised_options(tmp_path):
    java = ["java", "-XX:+UseSerialGC", "-cp", str(WORKLOADS), "HoldDirect", "96"]
    run("first", ["env", "JAVA_TOOL_OPTIONS=-Xmx1g", *java])
    heap_alone = f"JAVA_TOOL_OPTIONS=-Xmx{size()['jvm_heap_bytes']['request']}"
    refused = subprocess.run(["env", heap_alone, *java], capture_output=True, text=True)
    assert "direct buffer memory" in refused.stderr.lower()
    script = tmp_path / "job.sh"
    script.write_text(proctally("size", "--format", "slurm").stdout + 'exec "$@"')
    advised = subprocess.run(["sh", script, *java], capture_output=True, text=True)
    assert advised.returncode == 0 and "-Xmx" in advised.stderr, advised.stderr


def test_many_threads_get_room_for_what_the_kernel_keeps_for_them(tmp_path):
    """A kernel stack alone takes 16 KiB, and a page table for the thread's own stack 4 KiB."""
    many = report("w", peaks={"footprint_peak_bytes": 40 * MIB}, gauges={"threads": 2000})
    advice = size(write_document(tmp_path / "d.json", many), "--headroom", "0%")
    assert 2000 * 20 * 1024 < advice["request"]["host:memory"] - 40 * MIB < 2000 * 40 * 1024


def test_a_run_too_short_for_cores_is_not_said_to_lack_cpu_time(tmp_path):
    brief = report("w", elapsed_ms=3, counters={"cpu_ns": 10**6}, peaks={"footprint_peak_bytes": MIB})
    advice = size(write_document(tmp_path / "d.json", brief))
    assert "cores" not in advice and "too short" in advice["notes"][0]


def test_cores_follow_the_busy_intervals_and_not_the_mean():
    """With over 40 intervals, the p95 is not one that a late sample has stretched."""
    burst = "import time\ntime.sleep(3.5)\nwhile time.process_time() < 0.6: pass"
    run("first", [PYTHON, "-S", "-c", burst])
    [worker] = json.loads(proctally("dump", "--format", "json").stdout)["reports"]
    mean = worker["counters"]["cpu_ns"] / worker["elapsed_ms"] / 1e6
    cores = size()["cores"]
    assert 1.2 * mean < cores["used"] < 1.3
    assert "p95" in cores["basis"] or "waits for a CPU" in cores["basis"]


@pytest.fixture
def job(tmp_path):
    def executor(name, seconds=100, **fields):
        return report(name, seconds, request={"host:cpu": 4000, "host:memory": 8 * GIB},
                      counters={"cpu_ns": 2 * seconds * SECOND}, gauges={"heap_max_bytes" + JVM: 6 * GIB},
                      peaks={"rss_peak_bytes": 2 * GIB, "heap_used_peak_bytes" + JVM: GIB}, **fields)

    return write_document(tmp_path / "d.json", executor("executor-1", 30, exit={"signal": 9}),
                          executor("executor-1"), executor("executor-2"),
                          report("driver", peaks={"rss_peak_bytes": 16 * GIB}))


EXECUTORS = ["--worker", "executor-*", "--headroom", "25%"]


def test_totals_waste_retries_and_doubts(job):
    advice = size(job, *EXECUTORS)
    assert advice["spec"] == "cpu=2500m,memory=2560MiB"
    assert (advice["cores"]["job_total"], advice["memory_bytes"]["job_total"]) == (5, 5 * GIB)
    assert advice["unused"] == {"core_seconds": 2 * 230, "memory_bytes": 12 * GIB}
    assert advice["retries"] == {"count": 1, "cpu_ns": 60 * SECOND, "elapsed_ms": 30_000}
    assert advice["thin"] and "10 intervals" in advice["notes"][0] and "killed" in advice["notes"][1]
    assert "driver needs over twice the median" in proctally("size", job).stdout


@pytest.mark.parametrize("form, text", [
    ("spark", "--conf spark.executor.cores=3 \\\n--conf spark.executor.memory=1280m \\\n"
              "--conf spark.executor.memoryOverhead=1280m \\\n--conf spark.executor.instances=2\n"),
    ("kubernetes", "resources:\n  requests:\n    cpu: 2500m\n    memory: 2560Mi\n"
                   "  limits:\n    memory: 2560Mi\n"
                   "env:\n  - name: JAVA_TOOL_OPTIONS\n    value: -Xmx1280m\n"),
    ("slurm", "#SBATCH --ntasks=2\n#SBATCH --cpus-per-task=3\n#SBATCH --mem-per-cpu=854M\n"
              "export JAVA_TOOL_OPTIONS=-Xmx1280m\n"),
])
def test_settings_go_to_stdout_and_notes_to_stderr(job, form, text):
    result = proctally("size", job, *EXECUTORS, "--format", form)
    assert result.stdout == text and "killed" in result.stderr


def test_what_was_not_measured_is_not_sized(job, tmp_path):
    advice = size(job, "--worker", "driver")
    assert "cores" not in advice and "host:cpu" not in advice["request"] and advice["thin"]
    bare = write_document(tmp_path / "bare.json", report("w"))
    assert "no CPU or memory" in proctally("size", bare, status=1).stderr
    assert "no worker matches" in proctally("size", job, "--worker", "x*", status=1).stderr


@pytest.mark.parametrize("limit_mib, heap_mib", [(150, 192), (4096, 128)])
def test_long_pauses_earn_more_heap_only_near_its_limit(tmp_path, limit_mib, heap_mib):
    path = write_document(tmp_path / "d.json", report(
        "w", counters={"gc_pause_ns" + JVM: 30 * SECOND}, gauges={"heap_max_bytes" + JVM: limit_mib * MIB},
        peaks={"heap_used_peak_bytes" + JVM: 128 * MIB, "rss_peak_bytes": 200 * MIB}))
    assert size(path, "--headroom", "0%")["jvm_heap_bytes"]["request"] == heap_mib * MIB
