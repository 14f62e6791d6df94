"""`run` holds nothing that its command has let go of, but for what its own options name."""

import fcntl
import json
import os
import select
import subprocess

import pytest

from sink_server import SinkServer
from support import AGENT, needs_root, proctally, read_reports
from workers import AS_NOBODY, PIPES, heard, open_folder, tell


def bash(script, *arguments, **options):
    command = ["bash", "-ec", script, AGENT, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr
    return result


def read_to_end(pipe):
    text = b""
    while select.select([pipe], [], [], 60)[0]:
        if not (more := os.read(pipe.fileno(), 4096)):
            return text.decode()
        text += more
    raise AssertionError("the pipe is still held open")


@pytest.mark.parametrize("options", [[], ["--exact"]])
def test_a_closed_pipe_ends_and_a_closed_lock_is_free(spawn, tmp_path, options):
    reader, writer = os.pipe()
    with open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        script = f"exec {writer}>&- {lock.fileno()}>&-; echo closed; read line"
        fds = [writer, lock.fileno()]
        process = spawn(AGENT, "run", *options, "bash", "-c", script, pass_fds=fds, **PIPES)
    os.close(writer)
    assert heard(process) == "closed"
    with os.fdopen(reader) as pipe, open(tmp_path / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert read_to_end(pipe) == "" and process.poll() is None
    tell(process)
    assert process.wait(60) == 0


def test_a_reader_sees_the_end_when_the_command_closes_stderr(spawn):
    script = "echo last; exec >&- 2>&-; read line"
    process = spawn(AGENT, "run", "sh", "-c", script, stderr=subprocess.STDOUT, **PIPES)
    assert read_to_end(process.stdout) == "last\n" and process.poll() is None
    process.stdout.close()
    tell(process)
    assert process.wait(60) == 0


def test_the_summary_still_reaches_a_reader_that_stays(spawn):
    script = "exec 2>&-; read line"
    process = spawn(AGENT, "run", "--job=late", "sh", "-c", script, stderr=subprocess.PIPE, **PIPES)
    assert read_to_end(process.stderr) == ""
    tell(process)
    assert process.wait(60) == 0 and "job late" in read_to_end(process.stderr)


def test_stderr_is_held_while_the_command_has_it_on_any_descriptor():
    assert "job moved" in bash("$0 run --job=moved sh -c 'exec 7>&2 2>&-; sleep 0.3'").stderr


@needs_root
def test_the_summary_reaches_a_pipe_that_belongs_to_another_user():
    with open_folder() as folder:
        command = [*AS_NOBODY, folder / "proctally", "run", "--job=other", "--state-dir", folder / "state"]
        assert "job other" in bash('"$@" sh -c "exec 2>&-; sleep 0.3"', *command).stderr


@pytest.mark.parametrize("path", ["/dev/fd/5", "/proc/self/fd/5", "/dev/stderr"])
def test_a_dump_to_a_descriptor_arrives_though_the_command_closed_it(path):
    script = "$0 run --quiet --job=piped --dump $1 sh -c 'exec >&- 2>&- 5>&-; sleep 0.2' 5>&1 2>&1"
    assert json.loads(bash(script, path).stdout)["reports"][0]["job"] == "piped"


def test_a_config_and_a_token_can_come_on_descriptors(tmp_path):
    token = "a-token-that-is-long-enough"
    (tmp_path / "token").write_text(token)
    script = "$0 run --config <(echo job: piped) --token-file <(echo $2) --sink $1 --flush-timeout=1m true"
    with SinkServer(tmp_path, "--token-file", tmp_path / "token", token=token) as sink:
        assert "warning" not in bash(script, sink.url, token).stderr
        dump = proctally("dump", sink.url, "--token-file", tmp_path / "token", "--format=json")
    assert json.loads(dump.stdout)["reports"][0]["job"] == "piped"


def test_a_sub_make_still_shares_the_jobserver(tmp_path):
    """Each of the two inner jobs waits for the other, so they end only if they run at once."""
    (tmp_path / "Makefile").write_text(
        f"all:\n\t+{AGENT} run --quiet $(MAKE) a b\na:\n\techo >meet\nb:\n\tcat meet\n"
    )
    os.mkfifo(tmp_path / "meet")
    assert bash("env -u MAKEFLAGS -u MAKELEVEL make -sj2", cwd=tmp_path).stderr == ""


@needs_root
def test_a_command_can_unmount_the_directory_that_it_started_in(tmp_path):
    script = 'mount -t tmpfs none "$1"; cd "$1"; exec $0 run sh -c "cd /; umount $1"'
    (tmp_path / "mount").mkdir()
    bash('exec unshare --mount --propagation private bash -ec "$1" "$0" "$2"', script, tmp_path / "mount")


def test_relative_paths_keep_the_starting_directory(tmp_path):
    bash("$0 run --dump out.json --state-dir kept true", cwd=tmp_path)
    assert read_reports(tmp_path / "out.json") and (tmp_path / "kept").is_dir()


@pytest.mark.parametrize("plugin", [{"command": "cat text"}, {"file": "text"}])
def test_plug_ins_keep_the_starting_directory(launch, tmp_path, plugin):
    (tmp_path / "text").write_text("# TYPE apples gauge\napples 3\n")
    (tmp_path / "agent.yaml").write_text(json.dumps({"plugins": [plugin]}))
    agent = launch("--config", tmp_path / "agent.yaml", "cat", cwd=tmp_path, **PIPES)
    agent.wait(lambda report: "apples" in str(report["gauges"]))
    agent.process.stdin.close()
    agent.finish()
