"""The JVM probe, in real JVMs. Hadoop is a stand-in here; `make test-spark` runs the real one."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from inproc_support import FAST, Watcher, needs_namespaces, run
from support import AGENT, BUILD, WORKLOADS, needs_root, proctally, read_reports, wait_for

PROBE = BUILD / "lib/proctally/jvm.so"
JAVA = ("java", "-XX:+UseSerialGC", "-Xint")
NAMES = ("read_bytes", "write_bytes", "read_ops", "large_read_ops", "write_ops")
PAUSES = 'gc_pauses{runtime="jvm"}'
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def hadoop_user(*options, classes=WORKLOADS):
    return [*JAVA, *options, "-cp", classes, "HadoopUser", classes / "hadoop"]


def counts(report, scheme="hdfs"):
    return tuple(report["counters"].get(f'fs_{name}{{scheme="{scheme}",source="hadoop"}}') for name in NAMES)


def run_lines(tmp_path, *lines, command=None, **keywords):
    return run(
        tmp_path, *(command or hadoop_user()), options=("--probe", "jvm"), input="\n".join(lines), **keywords
    )


class Jvm:
    """A HadoopUser that has started, and obeys one line at a time."""

    def __init__(self, spawn, *command):
        self.process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.tell("threads")

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def finish(self):
        """A signal that went wrong would have killed it, or made it print its threads."""
        assert self.process.communicate(timeout=60)[0] == ""
        assert self.process.returncode == 0


@pytest.fixture
def probed(spawn, tmp_path):
    """A JVM under `run`, and a function that waits for a scheme's counters to reach the given ones."""
    dump = tmp_path / "dump.json"
    jvm = Jvm(spawn, AGENT, "run", "--probe", "jvm", *FAST, "--dump", dump, "--", *hadoop_user("-Xcheck:jni"))

    def reach(*wanted, scheme="hdfs"):
        wait_for(lambda: any(counts(report, scheme) == wanted for report in read_reports(dump)), wanted)

    yield jvm, reach
    jvm.finish()


@pytest.fixture
def public():
    """A folder that any user can read, with the classes in it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        shutil.copy(WORKLOADS / "HadoopUser.class", folder)
        shutil.copytree(WORKLOADS / "hadoop", f"{folder}/hadoop")
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield Path(folder)


def install(folder):
    """A copy of the agent and the probe. Returns both paths."""
    (folder / "lib/proctally").mkdir(parents=True)
    return shutil.copy(AGENT, folder), Path(shutil.copy(PROBE, folder / "lib/proctally"))


def test_schemes_are_summed_over_objects_and_loaders_to_the_last_shutdown_hook(tmp_path):
    report, _ = run_lines(
        tmp_path,
        "count a hdfs x 1 2 3 1 5",
        "count a hdfs y 10 20 30 10 50",
        "count b hdfs x 100 200 300 100 500",
        "count b viewfs x 0 0 0 0 0",
        "hook count c s3a x 5000000000 7 1 0 2",
    )
    assert counts(report) == (111, 222, 333, 111, 555)
    assert counts(report, "viewfs") == (0, 0, 0, 0, 0)
    printed = proctally("dump", tmp_path / "run.json", "--format", "hadoop").stdout.splitlines()
    assert {"S3A_BYTES_READ=5000000000", "S3A_WRITE_OPS=2", "HDFS_LARGE_READ_OPS=111"} <= set(printed)


def test_the_last_values_survive_a_halt(tmp_path):
    assert counts(run_lines(tmp_path, "count a hdfs x 1 2 3 1 5", "halt")[0]) == (1, 2, 3, 1, 5)


def test_totals_go_on_through_a_clear_and_a_32_bit_wrap(probed):
    jvm, reach = probed
    jvm.tell("count a hdfs x 1000 10 10 0 0")
    reach(1000, 10, 10, 0, 0)
    jvm.tell("clear a")
    jvm.tell("count a hdfs x 1 50 0 0 0")
    reach(1001, 60, 10, 0, 0)
    for step in (1, 2, 3):
        jvm.tell("count a hdfs x 0 0 2000000000 0 0")
        reach(1001, 60, 10 + step * 2000000000, 0, 0)


def test_the_application_does_not_notice_the_probe(probed):
    jvm, reach = probed
    assert jvm.tell("threads") == "1"
    jvm.tell("count a hdfs x 1 0 0 0 0")
    jvm.tell("set hadoop.initialised.by nobody")
    jvm.tell("link b")
    for step in (2, 3):
        jvm.tell("count a hdfs x 1 0 0 0 0")
        reach(step, 0, 0, 0, 0)
    assert jvm.tell("get hadoop.initialised.by") == "nobody"

    if jvm.tell("unload a") != "true":  # the probe holds the class for the moment of a poll
        jvm.tell("count c hdfs x 0 0 0 0 0")
        assert jvm.tell("unload c") == "true"
    jvm.tell("count b hdfs x 1 0 0 0 0")
    reach(4, 0, 0, 0, 0)


@pytest.mark.parametrize("line", ["hold a", "set hadoop.broken true"])
def test_a_stuck_or_throwing_hadoop_does_not_spoil_the_exit(tmp_path, line):
    _, result = run_lines(tmp_path, "count a hdfs x 1 2 3 1 5", line)
    assert "Exception" not in result.stderr


def test_the_users_options_are_kept_and_a_second_copy_counts_nothing(tmp_path):
    environment = {**os.environ, "JAVA_TOOL_OPTIONS": "-Dmine=kept"}
    command = hadoop_user(f"-agentpath:{PROBE}", f"-agentpath:{shutil.copy(PROBE, tmp_path)}")
    report, result = run_lines(
        tmp_path, "get mine", "count a hdfs x 1 2 3 1 5", command=command, env=environment
    )
    assert result.stdout.startswith("kept\n")
    assert counts(report) == (1, 2, 3, 1, 5)


@pytest.mark.parametrize(
    "name, damage, complaint",
    [
        ("it's here", lambda probe: None, None),
        ("a=b", lambda probe: None, "no '='"),
        ("missing", Path.unlink, "is missing"),
        ("cut", lambda probe: os.truncate(probe, 9000), "cannot be loaded"),
    ],
)
def test_the_jvm_starts_whatever_became_of_the_probe(public, tmp_path, name, damage, complaint):
    agent, probe = install(public / name)
    damage(probe)
    dump = tmp_path / "dump.json"
    subprocess.run(
        [agent, "run", "--probe", "jvm", "--dump", dump, "--", *hadoop_user()],
        check=True,
        input=b"count a hdfs x 1 2 3 1 5",
    )
    report = read_reports(dump)[0]
    assert complaint in report["unavailable"]["probe_jvm"] if complaint else counts(report) == (1, 2, 3, 1, 5)


@needs_root
@needs_namespaces
def test_another_users_jvm_starts_though_the_build_is_private(public, tmp_path):
    agent, _ = install(tmp_path / "private")
    (tmp_path / "private").chmod(0o700)
    dump = tmp_path / "dump.json"
    subprocess.run(
        [
            "unshare",
            "-m",
            "sh",
            "-c",
            'mount -t tmpfs -o mode=755 none /var/cache && exec "$@"',
            "sh",
            agent,
            "run",
            "--probe",
            "jvm",
            "--dump",
            dump,
            "--",
            *AS_NOBODY,
            *hadoop_user(classes=public),
        ],
        check=True,
        input=b"count a hdfs x 1 2 3 1 5",
        cwd=public,
    )
    assert counts(read_reports(dump)[0]) == (1, 2, 3, 1, 5)


def logged_pauses_ms(log):
    return [float(ms) for ms in re.findall(r"Pause .* (\d+\.\d+)ms$", log.read_text(), re.MULTILINE)]


@pytest.mark.parametrize("collector", ["G1", "Parallel", "Serial", "Z", "Shenandoah"])
def test_pauses_match_the_gc_log_without_a_counter_file(tmp_path, collector):
    log = tmp_path / "gc.log"
    report, _ = run(
        tmp_path,
        "java",
        "-XX:+PerfDisableSharedMem",
        f"-XX:+Use{collector}GC",
        "-Xmx256m",
        f"-Xlog:gc{',gc+phases' * (collector == 'Z')},safepoint:{log}",
        "-cp",
        WORKLOADS,
        "Allocate",
        100,
        options=("--probe", "jvm", *FAST),
    )
    pauses = logged_pauses_ms(log)
    safepoints = [int(ns) for ns in re.findall(r"Total: (\d+) ns", log.read_text())]
    count, paused_ns = report["counters"][PAUSES], report["counters"]['gc_pause_ns{runtime="jvm"}']
    if collector == "Z":  # its events lie inside what the log times, which is a few microseconds a pause
        assert count == len(pauses) and 0 < paused_ns <= sum(pauses) * 1e6 + 500 * count
    else:  # theirs lie around it, inside the safepoint
        assert 0 < count <= len(pauses) and sum(pauses) * 0.9e6 <= paused_ns <= sum(safepoints)
    assert "jvm" not in report["unavailable"]


def test_pauses_count_once_beside_a_counter_file(tmp_path):
    log = tmp_path / "gc.log"
    worker = (
        "java",
        "-XX:+UseSerialGC",
        "-Xmn16m",
        "-Xms256m",
        f"-Xlog:gc:{log}",
        "-cp",
        WORKLOADS,
        "Allocate",
        100,
    )
    report, _ = run(tmp_path, *worker, options=("--probe", "jvm", *FAST))
    assert report["counters"][PAUSES] == len(logged_pauses_ms(log))


def test_the_heap_is_the_runtimes_without_a_counter_file(spawn, tmp_path):
    dump = tmp_path / "dump.json"
    worker = spawn(
        AGENT,
        "run",
        "--probe",
        "jvm",
        *FAST,
        "--dump",
        dump,
        "--",
        *JAVA,
        "-XX:-UsePerfData",
        "-cp",
        WORKLOADS,
        "Allocate",
        1,
        "wait",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    committed, limit = map(int, worker.stdout.readline().split())

    def heap(name):
        return next(
            (each["gauges"].get(f'heap_{name}_bytes{{runtime="jvm"}}') for each in read_reports(dump)), 0
        )

    wait_for(lambda: (heap("committed"), heap("max")) == (committed, limit))
    assert 0 < heap("used") < committed
    worker.communicate()


def test_watch_finds_an_agentpath_without_attaching(spawn, tmp_path):
    jvm = Jvm(spawn, *hadoop_user(f"-agentpath:{PROBE}"))
    watcher = Watcher(spawn, tmp_path, "--pid", jvm.process.pid, "--probe", "jvm")
    jvm.tell("count a hdfs x 1 2 3 1 5")
    watcher.until(lambda report: report["elapsed_ms"] > 1000)
    assert not Path(f"/tmp/.java_pid{jvm.process.pid}").exists()
    jvm.finish()
    assert counts(watcher.last()) == (1, 2, 3, 1, 5)


def test_watch_leaves_a_jvm_alone_unless_asked(spawn, tmp_path):
    jvm = Jvm(spawn, *hadoop_user())
    Watcher(spawn, tmp_path, "--pid", jvm.process.pid).until(lambda report: report["elapsed_ms"] > 1000)
    assert "jvm.so" not in Path(f"/proc/{jvm.process.pid}/maps").read_text().replace("libjvm.so", "")
    jvm.finish()


CONTAINER = (
    "unshare",
    "--mount-proc",
    "--pid",
    "--fork",
    "--kill-child",
    "sh",
    "-c",
    'mount -t tmpfs none "$0" && mount -t tmpfs none /tmp && exec "$@"',
    PROBE.parent,
)


@pytest.mark.parametrize(
    "wrapper, options",
    [
        pytest.param((), ["-Xcheck:jni"], id="plain"),
        pytest.param((), ["-Xrs"], id="no-signals"),
        pytest.param((*CONTAINER, *AS_NOBODY), [], id="container", marks=[needs_root, needs_namespaces]),
    ],
)
def test_an_attach_counts_from_that_moment(spawn, tmp_path, public, wrapper, options):
    jvm = Jvm(spawn, *wrapper, *hadoop_user(*options, classes=public))
    jvm.tell("count a hdfs x 1000 1000 1000 1000 1000")
    watcher = Watcher(spawn, tmp_path, "--pid", jvm.process.pid, "--probe", "jvm")
    watcher.until(lambda report: counts(report) == (0, 0, 0, 0, 0))
    jvm.tell("count a hdfs x 1 2 3 1 5")
    jvm.tell("count b s3a x 6 0 1 0 0")
    jvm.finish()
    report = watcher.last()
    assert (counts(report), counts(report, "s3a")) == ((1, 2, 3, 1, 5), (6, 0, 1, 0, 0))
    assert "probe_jvm" not in report["unavailable"]


def test_a_jvm_that_starts_under_watch_counts_from_its_start(spawn, tmp_path):
    shell = spawn(
        "sh", "-c", 'read _; "$@"', "sh", *hadoop_user(), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    watcher = Watcher(spawn, tmp_path, "--pid", shell.pid, "--probe", "jvm")
    shell.stdin.write(b"\ncount a hdfs x 1 2 3 1 5\n")
    shell.stdin.flush()
    watcher.until(lambda report: counts(report) == (1, 2, 3, 1, 5))
    shell.stdin.close()


@pytest.mark.parametrize(
    "options, cause",
    [
        (["-XX:+DisableAttachMechanism"], "DisableAttachMechanism"),
        (["-XX:-EnableDynamicAgentLoading"], "Dynamic agent loading is not enabled"),
    ],
)
def test_a_jvm_that_refuses_is_unharmed_and_the_report_says_why(spawn, tmp_path, options, cause):
    jvm = Jvm(spawn, *hadoop_user(*options))
    watcher = Watcher(spawn, tmp_path, "--pid", jvm.process.pid, "--probe", "jvm")
    report = watcher.until(lambda report: cause in report["unavailable"].get("probe_jvm", ""))
    assert "-agentpath" in report["unavailable"]["probe_jvm"]
    jvm.finish()


def test_a_jvm_that_would_die_of_the_signal_is_not_sent_it(spawn, tmp_path):
    jvm = Jvm(spawn, *hadoop_user("-Xrs"))
    wait_for(Path(f"/tmp/.java_pid{jvm.process.pid}").exists)
    os.unlink(f"/tmp/.java_pid{jvm.process.pid}")  # as a cleaner of /tmp does
    watcher = Watcher(spawn, tmp_path, "--pid", jvm.process.pid, "--probe", "jvm")
    watcher.until(lambda report: "does not take the signal" in report["unavailable"].get("probe_jvm", ""))
    jvm.finish()


@needs_root
@needs_namespaces
def test_a_containers_link_does_not_lead_the_attach_out_of_it(spawn, tmp_path, public):
    """The JVM's /tmp is a link to a path that the host has too."""
    root, outside = public / "root", public / "outside"
    root.mkdir(), outside.mkdir()
    script = f"""set -e; mount -t tmpfs none {root}; cd {root}
        for name in bin lib lib64 usr etc proc dev sys var; do
            if [ -e /$name ]; then mkdir $name; mount --rbind /$name $name; fi
        done
        mount -t tmpfs none .{outside}; ln -s {outside} tmp; exec chroot . "$@" """
    untouched = outside.stat().st_mtime_ns
    jvm = Jvm(spawn, "unshare", "-m", "sh", "-c", script, "sh", *hadoop_user(classes=public))
    jvm.tell("count a hdfs x 1 1 1 1 1")
    watcher = Watcher(spawn, tmp_path, "--pid", jvm.process.pid, "--probe", "jvm")
    watcher.until(lambda report: counts(report)[0] == 0 or outside.stat().st_mtime_ns != untouched)
    assert outside.stat().st_mtime_ns == untouched
    jvm.finish()
