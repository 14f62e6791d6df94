"""`run` counts a whole tree exactly."""

import os
import subprocess
from pathlib import Path

import pytest

from support import AGENT, MIB, PYTHON, needs_root, proctally, read_reports, wait_for
from workers import (
    AS_NOBODY,
    FAST,
    LOAD,
    MS,
    PIPES,
    TRUTH,
    Agent,
    heard,
    inside,
    load,
    open_folder,
    require_tracer,
    run,
    tell,
    usage_ns,
)

USERS = [pytest.param([], id="own-user"), pytest.param(AS_NOBODY, id="nobody", marks=needs_root)]
PERF_ALLOWED = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2


def run_as(user, options, steps):
    """Returns the final report and the CPU time that wait4 gave."""
    with open_folder() as folder:
        command = [*user, "./proctally", "run", "--quiet", "--state-dir=state", "--dump=dump.json", *options]
        subprocess.run(
            [*command, "--", "./truth", "truth.txt", "./load", *steps.split()], cwd=folder, check=True
        )
        return read_reports(folder / "dump.json")[0], int((folder / "truth.txt").read_text())


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize(
    "steps, options",
    [("waited 500 1", []), ("orphans 100 4", []), ("burn 400", ["--interval=1h"]), ("waited 4 100", FAST)],
    ids=["waited", "orphans", "last-interval", "sampled"],
)
def test_cpu_is_within_one_percent_of_wait4(user, steps, options):
    report, truth_ns = run_as(user, options, steps)
    counters = report["counters"]
    assert counters["cpu_ns"] == pytest.approx(truth_ns, rel=0.01)
    assert counters["cpu_user_ns"] + counters["cpu_system_ns"] == counters["cpu_ns"]
    assert "cpu_ns" not in report.get("approximate", {})


def test_orphans_that_the_agent_itself_reaps_are_counted_once(tmp_path):
    report = run(tmp_path, *FAST, "--", *load("orphan sleep 100 burn 300 write 5000 end orphans 20 10"))
    assert 500 * MS <= report["counters"]["cpu_ns"] < 750 * MS
    assert report["counters"]["io_write_bytes"] == 5000


@needs_root
@pytest.mark.skipif(not PERF_ALLOWED, reason="perf is not allowed to ordinary users here")
def test_perf_counts_the_children_of_a_parent_that_ignores_sigchld():
    report, waited_ns = run_as(AS_NOBODY, ["--exact"], "ignored 50 10")
    assert waited_ns < 250 * MS, "wait4 should be blind to these children"
    assert 0.9 * (waited_ns + 500 * MS) <= report["counters"]["cpu_ns"] < 1000 * MS
    assert "CAP_BPF" in report["approximate"]["cpu_ns"]


def test_without_exact_an_ignoring_parent_makes_cpu_approximate(tmp_path):
    report = run(tmp_path, "--", *load("ignored 5 2"))
    assert "--exact" in report["approximate"]["cpu_ns"]
    assert "io_write_bytes" in report["approximate"]


@pytest.mark.parametrize("error, cause, remedy", [
    ("EACCES", "not allowed", "perf_event_paranoid"),
    ("ENOMEM", "no memory", "ulimit -l"),
    ("EMFILE", "no file descriptor", "ulimit -n"),
])
def test_a_refused_perf_is_named_with_the_remedy(tmp_path, error, cause, remedy):
    refuse = [
        "strace",
        "-f",
        "-qq",
        "-o/dev/null",
        "--seccomp-bpf",
        "-etrace=perf_event_open",
        f"-einject=perf_event_open:error={error}",
    ]
    command = [
        *refuse,
        AGENT,
        "run",
        "--exact",
        "--no-bpf",
        "--dump",
        tmp_path / "d.json",
        "--",
        *load("ignored 5 2"),
    ]
    subprocess.run(command, check=True, capture_output=True)
    reason = read_reports(tmp_path / "d.json")[0]["approximate"]["cpu_ns"]
    assert cause in reason and remedy in reason and "add --exact" not in reason

    script = f"for i in $(seq 400); do {' '.join(map(str, load('burn 1')))}; done"
    run = command[:command.index("--")]
    subprocess.run([*run, "--", "sh", "-c", script], check=True, capture_output=True)
    reason = read_reports(tmp_path / "d.json")[0]["approximate"]["programs"]
    assert cause in reason and remedy in reason

    checked = subprocess.run([*refuse, AGENT, "check", "--no-bpf"], capture_output=True, text=True).stdout
    assert cause in checked and ("not allowed" in checked) == (error == "EACCES")


def test_a_sampled_child_that_nobody_waits_for_keeps_its_time(launch):
    agent = launch("--", *load("unwaited 0 0 child burn 200 say burnt hear end burn 100"), **PIPES)
    heard(agent.process)
    agent.fresh()
    tell(agent.process)
    (report,) = agent.finish()
    # A lower bound: the kernel's rounding of children's time, 40 ms at most here, is given up.
    assert 260 * MS <= report["counters"]["cpu_ns"] < 400 * MS
    assert "cpu_ns" in report["approximate"]


@pytest.mark.parametrize("steps", ["waited 200 2", "orphans 200 2", "burn 400"])
def test_the_tracer_agrees_with_wait4(steps):
    require_tracer()
    report, truth_ns = run_as([], ["--exact"], steps)
    assert report["counters"]["cpu_ns"] == pytest.approx(truth_ns, rel=0.01)


@pytest.mark.parametrize("user", USERS)
def test_written_bytes_are_not_doubled_when_a_sampled_child_is_reaped(spawn, user):
    with open_folder() as folder:
        steps = f"child write {100 * MIB} hear end write 7".split()
        arguments = ["run", *FAST, "--state-dir=state", "--", "./load", *steps]
        folder.joinpath("out").mkdir(0o755)
        agent = Agent(
            spawn, folder / "out", *arguments, wrapper=user, program="./proctally", cwd=folder, **PIPES
        )
        agent.wait(lambda report: report["counters"].get("io_write_bytes") == 100 * MIB)
        agent.fresh()
        tell(agent.process)
        counters = agent.finish()[0]["counters"]
    assert (counters["io_write_bytes"], counters["io_write_ops"]) == (100 * MIB + 7, 1601)


def test_reads_equal_the_kernels_own_count(tmp_path):
    result = proctally(
        "run", "--dump", tmp_path / "d.json", "--", "dd", "if=/proc/self/io", "count=1", "status=none"
    )
    own = dict(line.split(": ") for line in result.stdout.splitlines())
    counters = read_reports(tmp_path / "d.json")[0]["counters"]
    assert counters["io_read_bytes"] == int(own["rchar"]) + len(result.stdout)
    assert counters["io_read_ops"] == int(own["syscr"]) + 1


def test_a_memory_spike_between_samples_shows_in_the_peak(tmp_path):
    report = run(tmp_path, "--interval=1h", "--", *load("child touch 512 sleep 100 release end sleep 100"))
    assert 512 * MIB <= report["peaks"]["rss_peak_bytes"] < 540 * MIB


def test_a_spike_shows_while_the_process_still_lives(launch):
    agent = launch("--", *load("touch 64 release say done hear"), **PIPES)
    heard(agent.process)
    report = agent.fresh()
    assert report["peaks"]["rss_peak_bytes"] >= 63 * MIB > report["gauges"]["rss_bytes"]


def test_gauges_equal_what_ps_shows_and_outlast_the_tree(launch):
    agent = launch("--", *load("touch 32 crowd 3 4 0 hear"), **PIPES, start_new_session=True)
    agent.wait(lambda report: report["gauges"].get("threads") == 13)
    gauges = agent.fresh()["gauges"]
    table = subprocess.check_output(
        ["ps", "-o", "comm=,rss=,vsz=", "--sid", str(agent.process.pid)], text=True
    )
    rows = [line.split() for line in table.splitlines() if line.startswith("load")]
    assert gauges["processes"] == len(rows) == 4
    assert gauges["rss_bytes"] == pytest.approx(sum(int(row[1]) for row in rows) * 1024, rel=0.01)
    assert gauges["virtual_bytes"] == sum(int(row[2]) for row in rows) * 1024
    assert 32 * MIB <= gauges['heap_used_bytes{runtime="native"}'] <= 40 * MIB, "the forks share it"
    tell(agent.process)
    assert agent.finish()[0]["gauges"]["rss_bytes"] > 32 * MIB


def test_a_process_lives_on_when_its_first_thread_ends(launch):
    agent = launch("--", *load("leave sleep 50 touch 32 say done hear"), **PIPES)
    heard(agent.process)
    assert agent.fresh()["gauges"]["rss_bytes"] > 32 * MIB


def test_pss_counts_shared_pages_once(launch):
    agent = launch("--pss", "--", *load("touch 256 crowd 4 1 0 hear"), **PIPES)
    agent.wait(lambda report: report["gauges"].get("processes") == 5)
    gauges = agent.wait(lambda report: report["gauges"].get("pss_bytes", 0) > 250 * MIB)["gauges"]
    assert gauges["pss_bytes"] == pytest.approx(256 * MIB, rel=0.03)
    assert gauges["rss_bytes"] == pytest.approx(5 * 256 * MIB, rel=0.03)


def test_the_defaults_never_walk_the_workers_page_tables(tmp_path, launch):
    trace = ["strace", "-f", "-qq", "-etrace=openat", "-o", tmp_path / "trace"]
    if os.geteuid() == 0:
        # When other tests change the host's shared memory, the agent checks whether the worker did.
        still = f'cat /proc/meminfo >{tmp_path}/meminfo && mount --bind {tmp_path}/meminfo /proc/meminfo'
        trace = ["unshare", "--mount", "sh", "-c", f'{still} && exec "$@"', "-", *trace]
    agent = launch("--", *load("touch 16 say ready hear"), wrapper=trace, **PIPES)
    heard(agent.process)
    agent.fresh(10)
    tell(agent.process)
    agent.finish()
    opened = (tmp_path / "trace").read_text()
    assert "/statm" in opened and "maps" not in opened


def test_no_counter_falls_and_none_overshoots_under_fork_churn(tmp_path, spawn):
    one = "orphan waited 150 1 end orphan orphans 100 2 end " + "child write 1000 burn 6 end " * 60
    arguments = ["--interval=10ms", "--report-interval=10ms", "--", TRUTH, tmp_path / "truth", *load(one)]
    agent = Agent(spawn, tmp_path, "run", *arguments)
    seen = {}

    def record():
        seen.update((report["seq"], report) for report in agent.reports())
        return agent.process.poll() is not None

    wait_for(record)
    record()
    reports = [seen[seq] for seq in sorted(seen)]
    assert len(reports) > 5
    for before, after in zip(reports, reports[1:]):
        for kind in ("counters", "peaks"):
            assert all(after[kind][key] >= value for key, value in before[kind].items())
    assert reports[-1]["counters"]["cpu_ns"] == pytest.approx(int((tmp_path / "truth").read_text()), rel=0.01)
    assert reports[-1]["counters"]["io_write_bytes"] == 60_000 + (tmp_path / "truth").stat().st_size


def test_children_of_a_thread_are_found(launch):
    script = "import os, sys, threading; "
    script += "threading.Thread(target=os.spawnv, args=[os.P_WAIT, sys.argv[1], sys.argv[1:]]).start()"
    agent = launch("--", PYTHON, "-c", script, *load("hear"), **PIPES)
    assert agent.wait(lambda report: report["gauges"].get("processes") == 2)["gauges"]["threads"] == 3


def test_children_that_the_agent_inherits_are_not_the_workers(tmp_path):
    neighbour = " ".join(map(str, load("write 999 hear")))
    reader, writer = os.pipe()
    script = f'{neighbour} <&{reader} >/dev/null 2>&1 & exec "$@"'
    command = [AGENT, "run", "--linger=1h", "--dump", tmp_path / "d.json", "--", *load("write 5 sleep 100")]
    with os.fdopen(reader), os.fdopen(writer, "w"):
        subprocess.run(["bash", "-c", script, "-", *command], pass_fds=[reader], check=True, timeout=60)
    assert read_reports(tmp_path / "d.json")[0]["counters"]["io_write_bytes"] == 5


def test_a_collector_that_is_switched_off_is_absent_with_the_reason(tmp_path):
    (tmp_path / "agent.yaml").write_text("collectors:\n  io: off\n  heap: no\n")
    report = run(tmp_path, "--config", tmp_path / "agent.yaml", "--", *load("write 5 sleep 100"))
    assert not [key for key in {**report["counters"], **report["gauges"]} if key.startswith(("io_", "heap_"))]
    assert "switched off" in report["unavailable"]["io"]
    assert report["counters"]["cpu_ns"] > 0


def test_run_exact_counts_the_children_of_a_parent_that_ignores_sigchld(tmp_path, spawn, cgroup):
    require_tracer()
    agent = Agent(
        spawn, tmp_path, "run", "--exact", "--", *inside(cgroup), *load("ignored 300 3 child write 99 end")
    )
    (report,) = agent.finish()
    assert report["counters"]["cpu_ns"] == pytest.approx(usage_ns(cgroup), rel=0.01)
    assert report["counters"]["io_write_bytes"] == len("0\n") + 99
    assert "approximate" not in report


def test_the_elapsed_time_covers_the_commands_whole_life(tmp_path):
    slow_sampler = [
        "strace",
        "-f",
        "-qq",
        "-o/dev/null",
        "-P/proc/loadavg",
        "-einject=openat:delay_exit=200ms",
    ]
    command = [AGENT, "run", "--quiet", "--dump", tmp_path / "d.json", "--", *load("sleep 300")]
    subprocess.run([*slow_sampler, *command], check=True)
    assert read_reports(tmp_path / "d.json")[0]["elapsed_ms"] >= 300


def test_time_that_idle_parents_have_rounded_away_is_not_taken_for_lost(tmp_path):
    parent = f"{LOAD} child burn 7 sleep 200 end sleep 300"
    script = f"{parent} & " * 20 + f"{LOAD} sleep 600 burn 300"
    report = run(tmp_path, *FAST, "--", TRUTH, tmp_path / "truth", "sh", "-c", script)
    assert report["counters"]["cpu_ns"] == pytest.approx(int((tmp_path / "truth").read_text()), rel=0.01)
    assert "cpu_ns" not in report.get("approximate", {})
