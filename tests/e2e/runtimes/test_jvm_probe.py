"""Hadoop's counters from the JVM probe, and how `run` gets it loaded."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from library_support import needs_namespaces, run, without
from jvm_support import PROBE, Jvm, counts, hadoop_user, install, public_folder
from support import needs_root, proctally, read_reports
from workers import AS_NOBODY, PIPES, children_of

READ_BYTES = 'fs_read_bytes{scheme="hdfs",source="hadoop"}'

public = pytest.fixture(public_folder)


def run_lines(tmp_path, *lines, command=None, **keywords):
    return run(
        tmp_path, *(command or hadoop_user()), options=("--probe", "jvm"), input="\n".join(lines), **keywords
    )


@pytest.fixture
def probed(launch):
    """A JVM under `run`, and a function that waits for its counters to reach the given ones."""
    agent = launch("--probe", "jvm", "--", *hadoop_user("-Xcheck:jni"), **PIPES)
    jvm = Jvm(agent.process)
    yield jvm, lambda *wanted: agent.wait(lambda report: counts(report) == wanted)
    jvm.finish()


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
    report, _ = run_lines(tmp_path, "count a hdfs x 1 2 3 1 5", "halt")
    assert counts(report) == (1, 2, 3, 1, 5)
    assert READ_BYTES not in report.get("approximate", {}) and "probe_jvm" not in report["unavailable"]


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

    assert jvm.tell("unload a") == "true"
    jvm.tell("count b hdfs x 1 0 0 0 0")
    reach(4, 0, 0, 0, 0)


@pytest.mark.parametrize("line", ["hold a", "set hadoop.broken true"])
def test_a_stuck_or_throwing_hadoop_does_not_spoil_the_exit(tmp_path, line):
    _, result = run_lines(tmp_path, "count a hdfs x 1 2 3 1 5", line)
    assert "Exception" not in result.stderr


@pytest.mark.parametrize("fault", ["hold a", "set hadoop.broken true", "kill"])
def test_hadoop_counts_that_the_probe_could_not_bring_up_to_date_are_marked(launch, fault):
    agent = launch("--probe", "jvm", "--", *hadoop_user(), **PIPES)
    jvm = Jvm(agent.process)
    jvm.tell("count a hdfs x 1 2 3 1 5")
    agent.wait(lambda report: counts(report) == (1, 2, 3, 1, 5))
    if fault == "kill":
        os.kill(children_of(agent.process.pid)[0], signal.SIGKILL)
    else:
        jvm.tell(fault)
    agent.process.communicate()
    assert "latest Hadoop counts" in agent.reports()[0]["approximate"][READ_BYTES]


def test_a_hadoop_that_throws_for_a_while_is_reported_only_until_it_recovers(launch):
    agent = launch("--probe", "jvm", "--", *hadoop_user(), **PIPES)
    jvm = Jvm(agent.process)
    jvm.tell("set hadoop.broken true")
    jvm.tell("count a hdfs x 1 2 3 1 5")
    agent.wait(lambda report: "Hadoop" in report["unavailable"].get("probe_jvm", ""))
    jvm.tell("set hadoop.broken false")
    agent.wait(lambda report: "probe_jvm" not in report["unavailable"])
    jvm.finish()
    (report,) = agent.reports()
    assert counts(report) == (1, 2, 3, 1, 5) and READ_BYTES not in report.get("approximate", {})


@needs_namespaces
def test_under_jvm_attach_a_jvm_starts_and_is_counted_where_the_probes_file_is_missing(launch):
    agent = launch("--probe", "jvm-attach", "--", *without(PROBE.parent, *hadoop_user()), **PIPES)
    jvm = Jvm(agent.process)
    jvm.tell("count a hdfs x 1 2 3 1 5")
    agent.wait(lambda report: counts(report) == (1, 2, 3, 1, 5))
    jvm.finish()
    (report,) = agent.reports()
    assert "probe_jvm" not in report["unavailable"]
    assert not [key for key in report.get("approximate", {}) if key.startswith(("gc_", "fs_"))]
    assert "JAVA_TOOL_OPTIONS" not in agent.log.read_text()


@needs_namespaces
def test_without_the_variable_a_jvm_starts_uncounted_where_the_probes_file_is_missing(launch):
    command = ("env", "-u", "JAVA_TOOL_OPTIONS", *without(PROBE.parent, *hadoop_user()))
    agent = launch("--probe", "jvm", "--", *command, **PIPES)
    jvm = Jvm(agent.process)
    agent.fresh()
    jvm.finish()
    assert "ran without the jvm probe" in agent.reports()[0]["unavailable"]["probe_jvm"]


def test_the_users_options_are_kept_and_a_second_copy_counts_nothing(tmp_path):
    environment = {**os.environ, "JAVA_TOOL_OPTIONS": "-Dmine=kept"}
    command = hadoop_user(f"-agentpath:{PROBE}", f"-agentpath:{shutil.copy(PROBE, tmp_path)}")
    report, result = run_lines(
        tmp_path, "get mine", "count a hdfs x 1 2 3 1 5", command=command, env=environment
    )
    assert result.stdout.startswith("kept\n")
    assert counts(report) == (1, 2, 3, 1, 5)


def run_by(*agent, command, tmp_path):
    """The report of a JVM that counts (1, 2, 3, 1, 5), under the agent that these words start."""
    dump = tmp_path / "dump.json"
    words = [*agent, "run", "--probe", "jvm", "--dump", dump, "--", *command]
    subprocess.run(words, input=b"count a hdfs x 1 2 3 1 5", cwd="/", check=True)
    return read_reports(dump)[0]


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
    report = run_by(agent, command=hadoop_user(), tmp_path=tmp_path)
    assert complaint in report["unavailable"]["probe_jvm"] if complaint else counts(report) == (1, 2, 3, 1, 5)


@needs_root
@needs_namespaces
def test_another_users_jvm_starts_though_the_build_is_private(public, tmp_path):
    agent, _ = install(tmp_path / "private")
    (tmp_path / "private").chmod(0o700)
    own_cache = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o mode=755 none /var/cache && exec "$@"', "sh")
    report = run_by(*own_cache, agent, command=[*AS_NOBODY, *hadoop_user(classes=public)], tmp_path=tmp_path)
    assert counts(report) == (1, 2, 3, 1, 5)
