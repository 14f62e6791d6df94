"""The kernel tracer on each kernel."""

import pytest

MS = 1_000_000


def test_the_tracer_loads(guest):
    assert guest.run("uname -r").stdout.startswith(f"{guest.series}.")
    assert "kernel tracer: exact" in guest.run("proctally check").stdout


def watch(report_of, steps):
    """Watches `load`, and returns its counters and its cgroup's CPU time, which is the kernel's own sum."""
    report, output = report_of(f"""
        group=$(mktemp -d -p /sys/fs/cgroup)
        mkfifo go
        load say ready hear {steps} <>go >said &
        worker=$!
        until [ -s said ] && grep -q sleeping /proc/$worker/status; do sleep 0.1; done
        echo $worker >$group/cgroup.procs
        proctally watch --pid $worker --interval 1s --dump dump.json 2>log &
        agent=$!
        until [ -s dump.json ]; do kill -0 $agent; sleep 0.1; done
        echo >go
        wait $agent
        awk '/^usage_usec/ {{ print $2 }}' $group/cpu.stat
        rmdir $group
    """)
    assert not {"cpu_ns", "io_write_bytes"} & set(report.get("approximate", {}))
    return report["counters"], int(output) * 1000


@pytest.mark.parametrize("children", ["orphans", "ignored", "unwaited"])
def test_children_that_nobody_waits_for_have_exact_cpu_and_io(report_of, children):
    counters, cpu_ns = watch(report_of, f"{children} 20 50 orphan write 4321000 end")
    assert cpu_ns >= 20 * 50 * MS
    assert counters["cpu_ns"] == pytest.approx(cpu_ns, rel=0.002)
    assert counters["io_write_bytes"] == 4321000


@pytest.fixture
def busy_neighbour(guest):
    """Another agent's worker, which keeps the kernel in task storage by making traced calls."""
    agent = guest.run("""
        proctally run --quiet --trace-fs -- traffic positional /dev/zero /dev/null 1000000000 >/dev/null &
        until pidof traffic >/dev/null; do kill -0 $!; sleep 0.1; done
        echo $!
    """).stdout.strip()
    yield
    guest.run(f"kill {agent}; while [ -e /proc/{agent} ]; do sleep 0.1; done")


def test_a_task_that_is_freed_while_task_storage_is_busy_counts_to_its_end(report_of, busy_neighbour):
    counters, cpu_ns = watch(report_of, "ignored 1000 0 sleep 1000")
    assert counters["cpu_ns"] == pytest.approx(cpu_ns, rel=0.002)


@pytest.mark.parametrize("options", ["--exact", "--exact --no-bpf"])
def test_short_programs_and_steps_are_named_by_the_tracer_and_by_perf(report_of, options):
    report, _ = report_of(f"""
        ln -s $(command -v load) compile
        ln -s $(command -v load) link
        proctally run --quiet {options} --dump dump.json -- \\
            sh -c 'for i in 1 2 3 4; do ./compile burn 200 & ./link burn 50; wait; done'
    """)
    rows = {row["program"]: row for row in report["programs"]}
    assert (rows["compile"]["processes"], rows["link"]["processes"], len(report["steps"])) == (4, 4, 8)
    if "--no-bpf" not in options:
        assert rows["compile"]["cpu_ns"] - rows["link"]["cpu_ns"] == pytest.approx(4 * 150 * MS, rel=0.2)


def test_perf_gives_cpu_time_to_short_steps_though_the_kernel_writes_no_last_count(report_of):
    """Its ticks are a lower bound, and an emulated clock skips many of them. A tenth of the work is above
    the 100 ms from which a report speaks of unnamed time."""
    report, _ = report_of("""
        proctally run --quiet --exact --no-bpf --interval=1m --dump dump.json -- \\
            sh -c 'for i in $(seq 7); do load burn 80 & load burn 80; wait; done'
    """)
    times_ns = [step["cpu_ns"] for step in report["steps"] if step["command"] == "load"]
    assert len(times_ns) == 14 and min(times_ns) >= 2 * MS
    named_ns = sum(row["cpu_ns"] for row in report["programs"] if row["program"][0] != "(")
    assert named_ns > 0.9 * report["counters"]["cpu_ns"] or "system time" in report["approximate"]["programs"]
