"""Deaths, limits and throttling in real cgroups, v2 and v1. The agent and its worker run as nobody.

Each kernel boots twice. The v1 guest is also in lockdown, which cannot be undone without a boot. Debian's
6.12 has no v1 memory controller, so there that guest is a hybrid, with memory under v2.
"""

import json
import shutil
from pathlib import Path

import pytest

import released
from kernels.debian import SERIES
from kernels.guest import Guest
from sink_server import SinkServer
from support import AGENT, BUILD, WORKLOADS, proctally
from written_reports import write_document

MIB = 1 << 20
THROTTLED = 'stall_ns{cause="throttled"}'
KINDS = [(series, version) for series in SERIES for version in ("v2", "v1")]
PROGRAMS = [AGENT, BUILD / "lib/proctally/signal-witness", WORKLOADS / "load", Path(shutil.which("setpriv"))]

# A group is named by its path below the root. In the v1 guest it has a folder in each of three hierarchies.
FUNCTIONS = """
    at() { if [ -d /sys/fs/cgroup/$1 ]; then echo /sys/fs/cgroup/$1/$2; else echo /sys/fs/cgroup/$2; fi; }
    folders() { for controller in cpu memory pids; do at $controller $1; done | uniq; }
    is_v2() { [ -e $(at $1 cgroup.controllers) ]; }
    file() { if is_v2 $1; then at $1 $2/$3; else at $1 $2/$4; fi; }
    make_group() {
        for controller in cpu memory pids; do
            parent=$(at $controller $(dirname $1))
            if is_v2 $controller; then echo +$controller >$parent/cgroup.subtree_control; fi
        done
        mkdir $(folders $1)
    }
    limit_memory() { echo $2 >$(file memory $1 memory.max memory.limit_in_bytes); }
    limit_cpu() { echo $2 >$(file cpu $1 cpu.max cpu.cfs_quota_us); }
    kills() { awk '$1 == "oom_kill" { print $2 }' $(file memory $1 memory.events memory.oom_control); }
    throttled_ns() {
        awk '/^throttled_usec/ { print $2 "000" } /^throttled_time/ { print $2 }' $(at cpu $1)/cpu.stat
    }
    umask 0; chmod 777 . ..; export HOME=$PWD
    groups() { for group; do make_group $group; done; }
    enter() { for folder in $(folders $1); do echo 0 >$folder/cgroup.procs; done; }
    inside() { (enter $1; shift; exec "$@"); }
    nobody="/bin/setpriv --reuid 65534 --regid 65534 --clear-groups"
    run="$nobody proctally run --job j --interval 200ms --dump dump.json"
    until_true() {
        for _ in $(seq 600); do if "$@"; then return; fi; sleep 0.1; done
        echo "never true: $*" >&2; exit 1
    }
    reported() { grep -qs "$1" ${2:-dump.json}; }
    mkfifo go
"""
MOUNT_V1 = """
    umount /sys/fs/cgroup
    mount -t tmpfs none /sys/fs/cgroup
    cd /sys/fs/cgroup
    mkdir cpu memory pids
    mount -t cgroup -o cpu,cpuacct none cpu
    mount -t cgroup -o pids none pids
    case $(uname -r) in
        6.1.*) mount -t cgroup -o memory none memory ;;
        *) mount -t cgroup2 none memory ;;
    esac
"""
CLEAN_UP = """
    mount -o remount,hidepid=0 /proc
    rm -rf /dev/shm/*
    for folder in $(find $(folders job) -depth -type d 2>/dev/null); do
        until rmdir $folder; do kill -KILL $(cat $folder/cgroup.procs) || true; sleep 0.1; done
    done
"""


class Host:
    def __init__(self, guest, version):
        self.guest, self.version = guest, version
        self.memory_is_v1 = (guest.series, version) == ("6.1", "v1")

    def run(self, script):
        return self.guest.run(FUNCTIONS + script)

    def reports(self, script):
        """The reports in the *.json files that a script leaves, ordered by name, and its output."""
        result = self.run(f"{{\n{script}\n}} >&2; for file in *.json; do tr -d '\\n' <$file; echo; done")
        return [json.loads(line)["reports"][0] for line in result.stdout.splitlines()], result.stderr

    def report(self, script):
        (report,), output = self.reports(script)
        return report, output


def pytest_generate_tests(metafunc):
    chosen = metafunc.config.getoption("kernel") or SERIES
    kinds = [kind for kind in KINDS if kind[0] in chosen]
    metafunc.parametrize("booted", kinds, indirect=True, scope="module", ids="-".join)


@pytest.fixture(scope="module")
def booted(request, tmp_path_factory):
    series, version = request.param
    arguments = ["lockdown=confidentiality"] if version == "v1" else []
    with Guest(series, tmp_path_factory.mktemp("cgroups"), PROGRAMS, arguments=arguments) as guest:
        guest.run("""
            chmod 755 /
            mkdir -p /lib/proctally && mv /bin/signal-witness /lib/proctally
            mount -t securityfs none /sys/kernel/security
        """)
        if version == "v1":
            guest.run(MOUNT_V1)
        yield Host(guest, version)


@pytest.fixture
def host(booted):
    yield booted
    booted.run(CLEAN_UP)


@pytest.fixture
def read(tmp_path):
    """What a reader prints of a report. The released reader and sink must accept the report too."""

    def run(report, command, *options):
        path = write_document(tmp_path / "read.json", report)
        if released.PRESENT:
            with SinkServer(tmp_path / "sink", wrapper=released.SINK_WRAPPER) as sink:
                sink.push(report)
                for source in (path, sink.url):
                    kept = json.loads(released.proctally("dump", source, "--format=json").stdout)["reports"]
                    assert [each["counters"] for each in kept] == [report["counters"]]
        result = proctally(command, path, *options, status=None)
        return " ".join((result.stdout + result.stderr).split())

    return run


def deaths(read, report):
    findings = json.loads(read(report, "dump", "--format=json"))["findings"]
    return [finding["cause"] for finding in findings if finding["kind"] == "died"]


def figure(output, name):
    """From the script's line `NAME=NUMBER`."""
    (line,) = (line for line in output.splitlines() if line.startswith(f"{name}="))
    return int(line.partition("=")[2])


def test_an_oom_kill_beside_a_waiting_shell_has_its_cause_limits_and_throttling(host, read):
    report, output = host.report("""
        groups job; limit_memory job 48M; limit_cpu job 20000
        inside job sh -c "$run -- load sleep 1000 burn 1000 touch 100; true"
        echo throttled=$(throttled_ns job)
    """)
    assert report["exit"] == {"signal": 9}
    assert report["counters"]["oom_kills"] == 1 and "oom_kills" not in report.get("approximate", {})
    assert report["request"] == {"host:cpu": 200, "host:memory": 48 * MIB}
    # The group's figure also has the agent's start and end. A second of CPU alone waits for four.
    assert 3.5e9 < report["counters"][THROTTLED] <= figure(output, "throttled")
    assert "ran out of memory" in output
    assert deaths(read, report) == ["oom_kill"]
    assert "killed for lack of memory" in read(report, "size")


def test_watch_sees_an_oom_kill_under_a_shell_that_then_ends(host):
    report, _ = host.report("""
        groups job; limit_memory job 48M
        inside job sh -c "load say ready hear touch 100 <>go >said; true" &
        until_true test -s said
        proctally watch --no-bpf --pid $(pidof load) --interval 500ms --dump dump.json &
        until_true reported running
        echo >go
        wait
    """)
    assert report["counters"]["oom_kills"] == 1
    assert report["request"] == {"host:memory": 48 * MIB}


@pytest.mark.parametrize("user", ["$nobody", ""], ids=["nobody", "root"])
def test_the_agent_outlives_processes_that_are_smaller_than_itself(host, user):
    report, output = host.report(f"""
        groups job; limit_memory job 24M
        inside job {user} proctally run --dump dump.json -- sh -c '
            sleep 1
            for _ in $(seq 30); do load touch 1 sleep 600000 & pids="$pids $!"; sleep 0.05; done
            kill $pids; wait' || true
        echo kills=$(kills job)
    """)
    assert report["state"] == "exited"
    assert report["counters"]["oom_kills"] == figure(output, "kills") > 0


def test_a_command_that_moves_to_a_limited_cgroup_is_followed(host):
    report, _ = host.report("""
        groups job job/agent job/task; limit_memory job/task 32M
        inside job/agent proctally run --dump dump.json -- sh -c "
            for folder in $(echo $(folders job/task)); do echo 0 >\\$folder/cgroup.procs; done
            exec load hear touch 100" <>go &
        until_true reported host:memory
        echo >go; wait
    """)
    assert report["request"] == {"host:memory": 32 * MIB} and report["counters"]["oom_kills"] == 1


def test_without_a_memory_limit_the_commands_oom_score_is_left_alone(host):
    script = "groups job; inside job $run --quiet -- cat /proc/self/oom_score_adj"
    assert host.run(script).stdout == "0\n"


def test_after_a_kill_of_the_whole_group_the_next_reader_says_what_is_known(host, read):
    if host.memory_is_v1:
        pytest.skip("v1 has no memory.oom.group")
    report, output = host.report("""
        groups job; limit_memory job 64M; echo 1 >$(at memory job)/memory.oom.group
        inside job $run --report-interval 10s -- load sleep 1000 touch 40 hear touch 100 <>go &
        until_true reported '"rss_bytes": *4[0-9]\\{7\\}'
        echo >go
        wait
        echo kills=$(kills job)
    """)
    assert report["state"] == "running" and figure(output, "kills") > 1
    assert report["time_ms"] - report["started_ms"] < 9000
    for time in ("started_ms", "time_ms"):
        report[time] -= 60_000
    assert deaths(read, report) == ["lost"]
    said = read(report, "dump")
    assert "% of its request; an OOM kill in its cgroup takes the agent too" in said
    assert "perhaps at a memory limit" in read(report, "size")


@pytest.mark.parametrize("arrives", ["before", "later"])
def test_an_oom_kill_of_another_users_hidden_process_is_not_the_workers(host, read, arrives):
    stranger = "inside job load say ready hear touch 100 <>feed >said & stranger=$!; until_true test -s said"
    report, output = host.report(f"""
        mount -o remount,hidepid=2 /proc
        groups job; limit_memory job 48M; mkfifo feed
        {stranger if arrives == "before" else ""}
        inside job $run -- load hear <>go &
        until_true reported running
        {stranger if arrives == "later" else ""}
        echo >feed; wait $stranger || true
        echo >go; wait
        echo kills=$(kills job)
    """)
    assert figure(output, "kills") == 1 and report["exit"] == {"code": 0}
    assert not report["counters"].get("oom_kills") and report["counters"]["oom_kills_unattributed"] == 1
    assert "ran out of memory" not in output and "not tied to this worker" in " ".join(output.split())
    assert deaths(read, report) == []


def test_a_kill_of_the_worker_beside_a_hidden_process_is_matched_by_its_timing(host, read):
    report, _ = host.report("""
        mount -o remount,hidepid=2 /proc
        groups job; limit_memory job 48M
        inside job load say ready hear <>go >said &
        until_true test -s said
        inside job $run -- load sleep 1000 touch 100 || true
    """)
    assert report["counters"]["oom_kills"] == 1 and "timing" in report["approximate"]["oom_kills"]
    assert not report.get("request")
    assert deaths(read, report) == ["oom_kill"]
    assert "under a cgroup limit of 48.0 MiB" in read(report, "dump")


def test_a_sigkill_from_a_person_is_not_an_oom_kill(host, read):
    report, output = host.report("""
        groups job; limit_memory job 48M
        inside job $nobody load touch 100 || true
        inside job $run -- sh -c 'sleep 1; kill -KILL $$' || true
    """)
    assert report["counters"]["oom_kills"] == 0
    assert deaths(read, report) == ["killed"] and "counted no OOM kill" in " ".join(output.split())


def test_a_quota_on_a_parent_is_the_workers_request_and_throttling(host):
    report, output = host.report("""
        groups job job/task; limit_cpu job 20000
        inside job/task $run -- load sleep 1000 burn 1000
        echo throttled=$(throttled_ns job)
    """)
    assert report["request"] == {"host:cpu": 200}
    assert 3.5e9 < report["counters"][THROTTLED] <= figure(output, "throttled")


def test_a_kill_in_a_subgroup_is_counted(host):
    report, _ = host.report("""
        groups job job/main job/main/sub; limit_memory job/main/sub 32M
        if is_v2 memory; then home=job/main/home; groups $home; else home=job/main; fi
        proctally watch --no-bpf --cgroup $(at memory job/main) --interval 200ms --dump dump.json &
        agent=$!
        inside $home load hear <>go &
        until_true reported running
        inside job/main/sub load touch 100 || true
        echo >go
        until_true reported exited
        kill $agent; wait
    """)
    assert report["counters"]["oom_kills"] == 1 and "oom_kills" not in report.get("approximate", {})


def test_a_kill_in_a_subgroup_that_has_gone_is_counted_or_not_denied(host):
    report, _ = host.report("""
        groups job job/home; limit_memory job 256M
        inside job/home $run -- load hear <>go &
        until_true reported running
        agent=$(pidof proctally)
        kill -STOP $agent
        if is_v2 memory; then sub=job/sub; else sub=job/home/sub; fi
        groups $sub; limit_memory $sub 32M
        inside $sub load touch 100 || true
        rmdir $(folders $sub)
        kill -CONT $agent
        echo >go; wait
    """)
    if host.memory_is_v1:
        assert "removed" in report["approximate"]["oom_kills"]
    else:
        assert report["counters"]["oom_kills_unattributed"] == 1


def test_a_limit_that_several_workers_share_is_no_ones_request(host):
    (first, second, limited), _ = host.reports("""
        groups job job/a job/b job/c; limit_memory job 200M; limit_cpu job 50000; limit_memory job/c 32M
        inside job/a $run --dump a.json -- load hear burn 300 sleep 1500 <>go &
        until_true reported host:memory a.json
        inside job/b $run --dump b.json -- load hear burn 300 <>go &
        inside job/c $run --dump c.json -- load hear <>go &
        until_true reported running b.json; until_true reported running c.json
        printf '\\n\\n\\n' >go
        wait
    """)
    assert not first.get("request") and not second.get("request")
    assert limited["request"] == {"host:memory": 32 * MIB}
    assert second["gauges"]["cgroup_memory_limit_bytes"] == 200 * MIB
    if host.guest.series == "6.1":
        assert THROTTLED not in second["counters"] and "same CPU quota" in second["unavailable"][THROTTLED]
    else:
        assert second["counters"][THROTTLED] > 0


@pytest.mark.parametrize("limited", ["job/task", "job"])
def test_a_fork_that_fails_on_pids_max_is_named_as_the_cause(host, read, limited):
    report, output = host.report(f"""
        groups job job/task; echo 16 >$(at pids {limited})/pids.max
        inside job/task $run --linger 0 -- load crowd 20 1 0 || true
    """)
    assert report["exit"] == {"code": 1} and report["counters"]["fork_failures"] == 1
    assert "pids.max refused 1" in " ".join(output.split())
    assert deaths(read, report) == ["pids_limit"]
    assert "raise pids.max" in read(report, "size")


def test_a_neighbours_failed_fork_is_not_the_workers(host):
    report, _ = host.report("""
        groups job job/a job/b; echo 24 >$(at pids job)/pids.max
        inside job/b load hear crowd 40 1 0 <>go &
        neighbour=$!
        mkfifo stop
        inside job/a $run -- load hear <>stop &
        until_true reported running
        echo >go
        if wait $neighbour; then exit 1; fi
        echo >stop; wait
    """)
    assert "fork_failures" not in report["counters"]


def test_check_says_what_tracing_will_do_with_and_without_lockdown(host):
    locked = "[confidentiality]" in host.run("cat /sys/kernel/security/lockdown").stdout
    assert locked == (host.version == "v1")
    output = host.run("proctally check").stdout
    lines = dict(line.strip().partition("  ")[::2] for line in output.splitlines())
    report, _ = host.report("proctally run --trace-fs --dump dump.json -- dd if=/bin/load of=copy")
    traced = any(key.startswith("fs_write_bytes") for key in report["counters"])
    assert traced == (not locked)
    assert (lines["--trace-fs"].strip() == "available") == traced
    assert ("lockdown" in lines["--trace-fs"]) == locked
    assert ("lockdown" in report.get("unavailable", {}).get("fs", "")) == locked


@pytest.mark.parametrize("nested", [False, True], ids=["host", "PID namespace"])
def test_the_tracer_counts_exactly_with_and_without_lockdown(host, nested):
    inside = "unshare -p -f --mount-proc" if nested else ""
    report, output = host.report(f"""
        {inside} proctally check
        {inside} proctally run --exact --interval=1m --dump dump.json -- \\
            sh -c 'for i in $(seq 20); do load burn 20; done'
    """)
    assert "kernel tracer: exact" in output and "cpu_ns" not in report.get("approximate", {})
    assert report["counters"]["cpu_ns"] >= 400_000_000
    assert sum(row["cpu_ns"] for row in report["programs"]) == report["counters"]["cpu_ns"]
    if nested and host.version == "v1":
        assert "the kernel tracer did not see" in report["approximate"]["programs"]
    else:
        assert [row["processes"] for row in report["programs"] if row["program"] == "load"] == [20]
