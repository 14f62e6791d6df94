"""How `watch` finds the JVM probe, or loads it into a running JVM."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from library_support import follow, needs_namespaces
from jvm_support import PROBE, Jvm, counts, hadoop_user, install, public_folder
from support import WORKLOADS, needs_root, wait_for
from workers import AS_NOBODY, FAST, PID_NAMESPACE, PIPES, heard, tell

public = pytest.fixture(public_folder)

# It has neither the probe's folder nor the host's /tmp.
HIDE = 'mount -t tmpfs none "$0" && mount -t tmpfs none /tmp && exec "$@"'
CONTAINER = (*PID_NAMESPACE, "sh", "-c", HIDE, PROBE.parent)


def test_watch_finds_an_agentpath_without_attaching(spawn, watch):
    jvm = Jvm(spawn(*hadoop_user(f"-agentpath:{PROBE}"), **PIPES))
    watcher = follow(watch, jvm.process, "--probe", "jvm")
    jvm.tell("count a hdfs x 1 2 3 1 5")
    watcher.wait(lambda report: report["elapsed_ms"] > 1000)
    assert not Path(f"/tmp/.java_pid{jvm.process.pid}").exists()
    jvm.finish()
    assert counts(watcher.finish()[0]) == (1, 2, 3, 1, 5)


def test_watch_leaves_a_jvm_alone_unless_asked(spawn, watch):
    jvm = Jvm(spawn(*hadoop_user(), **PIPES))
    follow(watch, jvm.process).wait(lambda report: report["elapsed_ms"] > 1000)
    assert "jvm.so" not in Path(f"/proc/{jvm.process.pid}/maps").read_text().replace("libjvm.so", "")
    jvm.finish()


@pytest.mark.parametrize(
    "wrapper, options",
    [
        pytest.param((), ["-Xcheck:jni"], id="plain"),
        pytest.param((), ["-Xrs"], id="no-signals"),
        pytest.param((*CONTAINER, *AS_NOBODY), [], id="container", marks=[needs_root, needs_namespaces]),
    ],
)
def test_an_attach_counts_from_that_moment(spawn, watch, public, wrapper, options):
    jvm = Jvm(spawn(*wrapper, *hadoop_user(*options, classes=public), **PIPES))
    jvm.tell("count a hdfs x 1000 1000 1000 1000 1000")
    watcher = follow(watch, jvm.process, "--probe", "jvm")
    watcher.wait(lambda report: counts(report) == (0, 0, 0, 0, 0))
    jvm.tell("count a hdfs x 1 2 3 1 5")
    jvm.tell("count b s3a x 6 0 1 0 0")
    jvm.finish()
    report = watcher.finish()[0]
    assert (counts(report), counts(report, "s3a")) == ((1, 2, 3, 1, 5), (6, 0, 1, 0, 0))
    assert "probe_jvm" not in report["unavailable"]


def test_a_jvm_that_starts_under_watch_counts_from_its_start(spawn, watch):
    shell = spawn(
        "sh", "-c", 'read _; "$@"', "sh", *hadoop_user(), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    watcher = follow(watch, shell, "--probe", "jvm")
    shell.stdin.write(b"\ncount a hdfs x 1 2 3 1 5\n")
    shell.stdin.flush()
    watcher.wait(lambda report: counts(report) == (1, 2, 3, 1, 5))
    shell.stdin.close()


def held_at_start(spawn, *wrapper, classes=WORKLOADS):
    """A JVM that stays in the midst of its start until it is told a line."""
    quiet = ("-XX:-PrintWarnings", "-Xlog:disable")  # or it warns of the loader on stdout
    java = hadoop_user("-Djava.system.class.loader=HeldLoader", *quiet, classes=classes)
    process = spawn(*wrapper, *java, cwd="/", **PIPES)
    assert heard(process) == "held"
    return process


def await_probe(process):
    wait_for(lambda: "/proctally/jvm.so" in Path(f"/proc/{process.pid}/maps").read_text(), "the probe")


def test_a_jvm_that_is_slow_to_start_gets_the_probe(spawn, watch):
    process = held_at_start(spawn)
    watcher = follow(watch, process, "--probe", "jvm")
    await_probe(process)
    tell(process)
    jvm = Jvm(process)
    jvm.tell("count a hdfs x 0 0 0 0 0")
    watcher.wait(lambda report: counts(report) == (0, 0, 0, 0, 0))
    jvm.finish()


@needs_root
def test_the_process_that_attaches_keeps_no_capability(spawn, public):
    agent, _ = install(public)
    granted = (*AS_NOBODY, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
    process = held_at_start(spawn, *AS_NOBODY, classes=public)
    (public / "out").mkdir()
    (public / "out").chmod(0o777)
    options = ("--pid", process.pid, "--probe", "jvm", "--state-dir", public / "out", *FAST)
    watcher = spawn(*granted, agent, "watch", *options)
    await_probe(process)

    def held_by(pid):
        masks = re.findall(r"Cap(?:Prm|Eff|Amb):\t(\w+)", Path(f"/proc/{pid}/status").read_text())
        return [int(mask, 16) != 0 for mask in masks]

    attacher = int(subprocess.check_output(["pgrep", "-P", str(watcher.pid)]))
    assert (held_by(watcher.pid), held_by(attacher)) == ([True] * 3, [False] * 3)
    tell(process)
    Jvm(process).finish()
    assert watcher.wait(60) == 0


@pytest.mark.parametrize(
    "options, cause",
    [
        (["-XX:+DisableAttachMechanism"], "DisableAttachMechanism"),
        (["-XX:-EnableDynamicAgentLoading"], "Dynamic agent loading is not enabled"),
    ],
)
def test_a_jvm_that_refuses_is_unharmed_and_the_report_says_why(spawn, watch, options, cause):
    jvm = Jvm(spawn(*hadoop_user(*options), **PIPES))
    watcher = follow(watch, jvm.process, "--probe", "jvm")
    report = watcher.wait(lambda report: cause in report["unavailable"].get("probe_jvm", ""))
    assert "-agentpath" in report["unavailable"]["probe_jvm"]
    jvm.finish()


def test_a_jvm_that_would_die_of_the_signal_is_not_sent_it(spawn, watch):
    jvm = Jvm(spawn(*hadoop_user("-Xrs"), **PIPES))
    wait_for(Path(f"/tmp/.java_pid{jvm.process.pid}").exists)
    os.unlink(f"/tmp/.java_pid{jvm.process.pid}")  # as a cleaner of /tmp does
    watcher = follow(watch, jvm.process, "--probe", "jvm")
    watcher.wait(lambda report: "does not take the signal" in report["unavailable"].get("probe_jvm", ""))
    jvm.finish()


@needs_root
@needs_namespaces
def test_a_containers_link_does_not_lead_the_attach_out_of_it(spawn, watch, public):
    """The JVM's /tmp is a link to a path that the host has too."""
    root, outside = public / "root", public / "outside"
    root.mkdir(), outside.mkdir()
    script = f"""set -e; mount -t tmpfs none {root}; cd {root}
        for name in bin lib lib64 usr etc proc dev sys var; do
            if [ -e /$name ]; then mkdir $name; mount --rbind /$name $name; fi
        done
        mount -t tmpfs none .{outside}; ln -s {outside} tmp; exec chroot . "$@" """
    untouched = outside.stat().st_mtime_ns
    jvm = Jvm(spawn("unshare", "-m", "sh", "-c", script, "sh", *hadoop_user(classes=public), **PIPES))
    jvm.tell("count a hdfs x 1 1 1 1 1")
    watcher = follow(watch, jvm.process, "--probe", "jvm")
    watcher.wait(lambda report: counts(report)[0] == 0 or outside.stat().st_mtime_ns != untouched)
    assert outside.stat().st_mtime_ns == untouched
    jvm.finish()
