"""Readers and options that are given endless, huge or special files, odd names, or a faulty sink."""

import itertools
import json
import os
import resource
import shlex
import subprocess

import pytest

from agents import dump
from receivers import ScriptedServer
from sink_server import SinkServer
from support import AGENT, MIB, proctally
from written_reports import report, write_document


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (200 * MIB, 200 * MIB))


@pytest.mark.parametrize("arguments, status, message", [
    (["dump", "/dev/zero"], 1, "not a proctally document"),
    (["top", "/dev/zero"], 1, "not a proctally document"),
    (["size", "/dev/zero"], 1, "not a proctally document"),
    (["diff", "/dev/zero", "a", "b"], 2, "not a proctally document"),
    (["report", "/dev/zero", "--output", "-"], 1, "not a proctally document"),
    (["dump", "huge"], 1, "larger than 1 GiB"),
    (["dump", "zeroed"], 1, "NUL byte"),
    (["dump", "--hsperfdata", "/dev/zero"], 1, "2 MiB at most"),
    (["check", "--config", "/dev/zero"], 2, "larger than 1 MiB"),
    (["check", "--config", "huge"], 2, "larger than 1 MiB"),
])
def test_an_endless_or_huge_file_is_refused_in_little_memory(tmp_path, arguments, status, message):
    for name, size in ("huge", 5 << 30), ("zeroed", 900 * MIB):
        (tmp_path / name).write_text('{"format": 1, "reports": [')
        os.truncate(tmp_path / name, size)
    assert message in proctally(*arguments, status=status, cwd=tmp_path, preexec_fn=cap_memory).stderr


@pytest.mark.parametrize("start, repeated, message", [
    ("", "a line of a log", "not a proctally document"),
    ("", '{"level": "info"}', "not valid JSON"),
    ('{"rows": [', "1,", "more JSON values than the limit"),
    ('{"format": 1, "reports": ["', "x" * 1000, "larger than the memory"),
], ids=["text", "json-lines", "other-json", "could-be-a-document"])
def test_an_endless_stream_gets_a_message_and_no_abort(start, repeated, message):
    script = f'(printf %s {shlex.quote(start)}; yes {shlex.quote(repeated)}) | "$0" dump -'
    result = subprocess.run(["sh", "-c", script, AGENT], capture_output=True, text=True, timeout=60,
                            preexec_fn=cap_memory)
    assert result.returncode == 1 and message in result.stderr


def test_a_document_of_many_reads_is_read_whole_from_a_pipe(tmp_path):
    path = write_document(tmp_path / "d.json", *(report(f"w{n}") for n in range(2000)))
    piped = proctally("dump", "-", "--format", "json", input=path.read_text()).stdout
    assert len(json.loads(piped)["reports"]) == 2000


def test_an_option_gives_up_on_a_named_pipe_only_if_nothing_writes_to_it(tmp_path, spawn):
    for name in "unwritten", "late":
        os.mkfifo(tmp_path / name)
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    commands = [
        ["check", "--config", "unwritten"],
    ]
    hopeless = [spawn(AGENT, *arguments, **options) for arguments in commands]
    patient = spawn(AGENT, "run", "--config", "late", "--", "true", **options)
    with open(tmp_path / "late", "w") as late:
        for process in hopeless:
            assert "unwritten: it is a named pipe, and nothing writes" in process.communicate(timeout=60)[1]
        late.write("job: piped\n")
    assert "job piped" in patient.communicate(timeout=60)[1]


@pytest.fixture(params=["file", "sink"])
def holding(request, tmp_path):
    """Makes a source that holds some reports."""
    if request.param == "file":
        yield lambda *reports: write_document(tmp_path / "d.json", *reports)
        return
    with SinkServer(tmp_path) as sink:
        yield lambda *reports: sink.push(*reports) and sink.url


def test_a_job_with_an_at_sign_in_its_name_can_always_be_named(holding):
    names = [("team", "prod"), ("team@prod", ""), ("a", "b@c"), ("a@b", "c"), ("me@home", ""), ("x\\", "y")]
    source = holding(*(report("w", job=job, run_id=run_id) for job, run_id in names))

    def read(name):
        result = proctally("dump", source, "--job", name, "--format", "json")
        [found] = json.loads(result.stdout)["reports"]
        return (found["job"], found["run_id"]), result.stderr

    assert read("me@home") == (("me@home", ""), "") and read("x\\@y") == (("x\\", "y"), "")
    for name, first, address, second in [("team@prod", names[0], "team\\@prod", names[1]),
                                         ("a@b@c", names[2], "a\\@b@c", names[3])]:
        found, warning = read(name)
        assert found == first and f"write '{address}'" in warning
        assert read(address) == (second, "")
        assert f"Job {address}: " in proctally("dump", source).stdout
    assert "no job" in proctally("dump", source, "--job", "a\\@b\\@c", status=1).stderr


def test_a_missing_run_is_told_from_a_missing_job(holding):
    source = holding(report("w", run_id="monday"))
    no_run = proctally("dump", source, "--job", "etl@friday", status=1)
    no_job = proctally("dump", source, "--job", "elt@monday", status=1)
    assert no_run.stderr.endswith('; the job "etl" has no run "friday"\n')
    assert no_job.stderr == f'proctally: no job "elt@monday" in {source}\n'


def test_an_attempt_that_a_document_holds_twice_counts_once(tmp_path):
    path = write_document(
        tmp_path / "d.json", report("w", attempt="a", seq=2, counters={"cpu_ns": 20}),
        report("w", attempt="b", counters={"cpu_ns": 300}), report("w", attempt="a", counters={"cpu_ns": 10}))
    assert dump(path)["totals"]["counters"] == {"cpu_ns": 320}


def test_an_attempt_on_two_pages_counts_once():
    def answer(request):
        last = "cursor=" in request.path
        again = report("w", attempt="a", seq=1 + last, counters={"cpu_ns": 20 if last else 10})
        return 200, {"format": 1, "reports": [again], "next": None if last else "1-1"}

    with ScriptedServer(answer) as server:
        assert dump(server.url, "--job", "etl")["totals"]["counters"] == {"cpu_ns": 20}


def test_a_run_that_goes_between_two_pages_is_not_totalled_in_part():
    def answer(request):
        if "cursor=" in request.path:
            return 404, {"error": 'there is no job "etl" here'}
        return 200, {"format": 1, "reports": [report("w", counters={"cpu_ns": 10})], "next": "1-1"}

    with ScriptedServer(answer) as server:
        assert 'no job "etl"' in proctally("dump", server.url, "--job", "etl", status=1).stderr


@pytest.mark.parametrize("cursors, options, message", [
    (lambda: itertools.cycle("ab"), [], "the same page"),
    (lambda: itertools.cycle("abc"), ["--job", "etl"], "the same page"),
    (lambda: map(str, itertools.count()), [], "limit of 4096 pages"),
    (lambda: itertools.repeat("x" * 2000), ["--job", "etl"], '"next"'),
], ids=["circle-of-jobs", "circle-of-reports", "endless", "long"])
def test_a_sink_whose_pages_never_end_is_given_up(cursors, options, message):
    cursor = cursors()
    page = {"format": 1, "jobs": [], "reports": []}
    with ScriptedServer(lambda request: (200, {**page, "next": next(cursor)})) as sink:
        assert message in proctally("dump", sink.url, *options, status=1).stderr
