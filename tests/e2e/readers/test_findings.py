"""Findings: on real workers with a planted fault, then on written reports for the finer distinctions."""

import json
import signal
import subprocess

import pytest

from support import AGENT, MIB, PYTHON, ROOT, WORKLOADS, proctally, read_reports, wait_for
from written_reports import GIB, SECOND, report, write_document

PLANTED = [PYTHON, "-S", ROOT / "tests/workloads/planted.py"]
JVM = '{runtime="jvm"}'


def findings(*source):
    return json.loads(proctally("dump", *source, "--format", "json").stdout)["findings"]


def verdicts(*source):
    return [(each["worker"], each["kind"], each["cause"]) for each in findings(*source)]


@pytest.fixture
def run_job(spawn):
    """Runs a worker for each command, all at once, and returns their summaries."""
    def run(commands, *options):
        workers = [
            spawn(AGENT, "run", "--job", "j", "--worker", f"w{number}", "--interval", "100ms", *options, "--",
                  *command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            for number, command in enumerate(commands)
        ]
        summaries = [worker.communicate()[1] for worker in workers]
        assert [worker.returncode for worker in workers] == [0] * len(workers), summaries
        return summaries
    return run


def eight(*options, fault=()):
    return [[*PLANTED, *options, *(fault if number == 5 else [])] for number in range(8)]


def test_a_healthy_job_has_no_findings(run_job):
    run_job(eight("--steps", 100), "--request", "cpu=1,memory=64MiB")
    assert verdicts() == []


def test_three_times_the_data_makes_a_straggler(run_job):
    run_job(eight("--burn", 0.006, fault=["--steps", 120]))
    assert verdicts() == verdicts("--worker", "w5") == [("w5", "straggler", "more_data")]
    assert verdicts("--worker", "w4") == []


def test_a_tiny_heap_is_blamed_on_gc(run_job):
    roomy, tiny = ["-Xms300m", "-Xmx300m", "-Xmn270m"], ["-Xmx25m", "-Xmn6m"]
    program = ["-XX:+UseSerialGC", "-cp", WORKLOADS, "Crowded", 22, 150, 1000]
    run_job([["java", *(tiny if number == 2 else roomy), *program] for number in range(4)])
    assert verdicts() == [("w2", "straggler", "gc"), ("w2", "gc_share", "gc")]


def test_a_leak_is_named_with_the_time_left(run_job):
    run_job([PLANTED + ["--steps", 80, "--leak", int(number == 1)] for number in range(3)],
            "--request", "memory=1GiB")
    assert verdicts() == [("w1", "memory_growth", "memory")]
    assert findings()[0]["seconds_left"] == pytest.approx((1024 - 90) / 20, rel=0.3)


def test_a_compilers_rise_is_no_leak(run_job, tmp_path):
    """The same rise under two names. `make test-findings` has real compilers."""
    programs = [tmp_path / "cc1plus", tmp_path / "cc1plus_cache"]
    for program in programs:
        program.symlink_to(PYTHON)
    run_job([[program, *PLANTED[1:], "--steps", 80, "--leak", 1] for program in programs])
    assert verdicts() == [("w1", "memory_growth", "memory")]


def test_a_worker_over_its_request_is_flagged_and_not_killed(run_job):
    summaries = run_job(eight("--steps", 100, fault=["--hold", 24]), "--request", "memory=24MiB")
    assert verdicts() == [("w5", "over_request", "memory")]
    assert ["over the 24.0 MiB requested" in text for text in summaries] == [n == 5 for n in range(8)]


def test_a_busy_worker_is_over_its_cores():
    spin = "import time\nwhile time.process_time() < 0.6: pass"
    summary = proctally("run", "--request", "cpu=10m", "--", PYTHON, "-c", spin).stderr
    assert "over the 0.01 requested" in summary
    assert [verdict[1:] for verdict in verdicts()] == [("over_request", "cpu")]


def test_a_busy_start_is_forgiven_once_the_mean_has_fallen():
    work = "import time\nwhile time.process_time() < 0.5: pass\ntime.sleep(2)"
    proctally("run", "--request", "cpu=300m", "--interval", "100ms", "--report-interval", "100ms", "--",
              PYTHON, "-S", "-c", work)
    assert verdicts() == []


def test_a_workers_entry_overrides_the_jobs_request(tmp_path, spawn):
    config, dump = tmp_path / "agent.yaml", tmp_path / "d.json"
    (tmp_path / "pid").write_text(str(spawn("sleep", 600).pid))
    entry = f"request: cpu=2,memory=4GiB\nworkers:\n- name: w\n  pidfile: {tmp_path}/pid\n  request: "
    config.write_text(entry + "gpu:memory=1GiB")
    assert 'unknown device "gpu"' in proctally("check", "--config", config, status=2).stderr
    config.write_text(entry + "memory=16GiB")
    spawn(AGENT, "watch", "--config", config, "--dump", dump)
    [watched] = wait_for(lambda: read_reports(dump), "a report")
    assert watched["request"] == {"host:cpu": 2000, "host:memory": 16 * GIB}


def test_exit_137_is_not_called_an_oom_kill():
    summary = proctally("run", "--", "sh", "-c", "exit 137", status=137).stderr
    assert [verdict[1:] for verdict in verdicts()] == [("died", "killed")]
    assert "SIGKILL" in summary and "out of memory" not in summary


@pytest.mark.parametrize("script, cause", [
    ("const held = []; for (;;) held.push({id: held.length, name: 'n' + held.length})", "heap_full"),
    ("process.abort()", "signal"),
])
def test_node_is_said_to_die_of_a_full_heap_only_when_it_does(script, cause):
    """No sample falls near the death."""
    result = proctally("run", "--probe", "node", "--interval", "60s", "--report-interval", "60s", "--",
                       "prlimit", "--core=0", "node", "--max-old-space-size=24", "-e", script,
                       status=-signal.SIGABRT)
    assert ("JavaScript heap out of memory" in result.stderr) == (cause == "heap_full")
    assert verdicts()[0][1:] == ("died", cause)


def test_a_jvm_that_fills_its_heap_after_the_last_sample_is_said_to_die_of_it(tmp_path, spawn):
    dump = tmp_path / "d.json"
    agent = spawn(AGENT, "run", "--dump", dump, "--interval", "2s", "--report-interval", "2s", "--", "java",
                  "-XX:+UseSerialGC", "-Xmx32m", "-cp", WORKLOADS, "FillHeap",
                  stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: any("heap_max_bytes" + JVM in each.get("gauges", {}) for each in read_reports(dump)))
    assert "java.lang.OutOfMemoryError" in agent.communicate("\n")[1]
    assert verdicts()[0][1:] == ("died", "heap_full")


def counters(cpu=50, read_gib=1, gc=1, waited=1, stopped=0):
    return {"cpu_ns": cpu * SECOND, "io_read_bytes": read_gib * GIB, "gc_pause_ns" + JVM: gc * SECOND,
            'stall_ns{cause="cpu_wait"}': waited * SECOND, 'stall_ns{cause="stopped"}': stopped * SECOND}


@pytest.mark.parametrize("seconds, traits, cause", [
    (300, dict(cpu=150, read_gib=3, gc=3, waited=3), "more_data"),
    (110, dict(cpu=100, read_gib=3), "more_data"),
    (300, dict(waited=190), "cpu_starved"),
    (300, dict(stopped=200), "stopped"),
    (300, dict(cpu=250, waited=5), "more_cpu"),
    (300, dict(), "unknown"),
    (140, dict(cpu=70), None),
])
def test_the_cause_of_a_straggler(tmp_path, seconds, traits, cause):
    peers = [report(f"w{number}", 98 + number, counters=counters()) for number in range(5)]
    path = write_document(tmp_path / "d.json", *peers, report("w9", seconds, counters=counters(**traits)))
    assert verdicts(path) == ([("w9", "straggler", cause)] if cause else [])


def test_a_driver_and_an_early_starter_are_not_stragglers(tmp_path):
    executors = [report(f"executor-{number}", counters=counters()) for number in range(4)]
    live = [report(f"w{n}", 100 * n, job="live", state="running", counters=counters(50 * n, n))
            for n in (1, 1.1, 4)]
    path = write_document(tmp_path / "d.json", *executors, *live, report("driver", 400, counters=counters()))
    assert verdicts(path) == []


@pytest.mark.parametrize("fields, cause, words", [
    (dict(exit={"signal": 9}, counters={"oom_kills": 1}), "oom_kill", "ran out of memory"),
    (dict(exit={"signal": 9}, counters={"oom_kills": 0}), "killed", "no OOM kill"),
    (dict(exit={"code": 137}, peaks={"rss_peak_bytes": GIB - MIB}, request={"host:memory": GIB}), "killed",
     "nothing here shows who sent it"),
    (dict(exit={"signal": 9}, counters={"oom_kills_unattributed": 1}), "killed", "may have hit another"),
    (dict(exit={"code": 2}, counters={"fork_failures": 3}), "pids_limit", "pids.max refused 3"),
    (dict(state="running", time_ms=1, peaks={"footprint_peak_bytes": GIB - MIB},
          gauges={"cgroup_memory_limit_bytes": GIB, "cgroup_oom_group": 1}), "lost",
     "limit of 1.00 GiB; an OOM kill in its cgroup takes the agent too"),
    (dict(state="running", time_ms=1, peaks={"footprint_peak_bytes": GIB - MIB},
          gauges={"cgroup_memory_limit_bytes": GIB}), "lost", "may have taken the agent"),
    (dict(exit={"signal": 9}, counters={"oom_kills": 0}, approximate={"oom_kills": "a subgroup went"}),
     "killed", "nothing here shows who sent it"),
    (dict(exit={"code": 2}, counters={"oom_kills_unattributed": 1}), "exit_code", "may have hit another"),
    (dict(exit={"signal": 11}), "signal", "SIGSEGV"),
    (dict(exit={"code": 1}, gauges={"heap_used_bytes" + JVM: 99, "heap_max_bytes" + JVM: 100}), "heap_full",
     "OutOfMemoryError"),
    (dict(state="running", time_ms=1), "lost", "stopped reporting"),
])
def test_how_a_worker_died(tmp_path, fields, cause, words):
    [finding] = findings(write_document(tmp_path / "d.json", report("w", **fields)))
    assert (finding["kind"], finding["cause"]) == ("died", cause) and words in finding["text"]


def test_a_heap_that_spreads_within_its_request_is_not_a_leak(tmp_path):
    gauges = {"rss_growth_bytes_per_second": MIB, "rss_bytes": GIB, "heap_max_bytes" + JVM: 4 * GIB}
    path = write_document(tmp_path / "d.json", *(
        report(f"w{gib}", state="running", gauges=gauges, request={"host:memory": gib * GIB})
        for gib in (2, 5)))
    assert [(each["worker"], each["seconds_left"]) for each in findings(path)] == [("w2", 1024)]


@pytest.mark.parametrize("waited, kinds", [(5, ["gc_share"]), (90, [])])
def test_pauses_that_only_a_lack_of_cpu_made_long_are_no_finding(tmp_path, waited, kinds):
    path = write_document(tmp_path / "d.json", report("w", counters=counters(cpu=10, gc=30, waited=waited)))
    assert [each["kind"] for each in findings(path)] == kinds
