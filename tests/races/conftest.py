"""Starts the programs that were built with ThreadSanitizer, and fails a test in which it reports anything."""

import contextlib

import pytest

from sink_server import SinkServer
from support import BUILD
from workers import Agent

FOLDER = BUILD / "tsan"

# Older sanitizers cannot start under the address randomization of newer kernels.
FIXED_ADDRESSES = ("setarch", "-R")

# A sanitized agent on a busy machine pushes only some tens of reports a second.
OFTEN = ("--interval", "50ms", "--report-interval", "250ms")


class Sanitized:
    def __init__(self, spawn, folder, sinks):
        self.spawn, self.folder, self.sinks = spawn, folder, sinks

    def command(self, *arguments):
        return [*FIXED_ADDRESSES, FOLDER / "proctally", *arguments]

    def agent(self, verb, *arguments, **options):
        return Agent(self.spawn, self.folder, verb, "--job", "etl", *OFTEN, *arguments,
                     wrapper=FIXED_ADDRESSES, program=FOLDER / "proctally", **options)

    def sink(self, *options):
        # The shell drops the ordinary sink from the command line.
        wrapper = (*FIXED_ADDRESSES, "sh", "-c", 'shift; exec "$0" "$@"', FOLDER / "proctally-sink")
        return self.sinks.enter_context(SinkServer(self.folder, *options, wrapper=wrapper))

    def take_reports(self):
        """What the sanitizer has written so far, in every process."""
        paths = list(self.folder.glob("race.*"))
        text = "".join(path.read_text() for path in paths)
        for path in paths:
            path.unlink()
        return text


@pytest.fixture
def sanitized(spawn, tmp_path, monkeypatch):
    # Reports go to files, since the sampler of `run` has no stderr.
    # Older sanitizers now and then misjudge the size of a loaded library's thread-local storage, and abort:
    # https://github.com/google/sanitizers/issues/1322
    options = f"log_path='{tmp_path}/race' atexit_sleep_ms=0 intercept_tls_get_addr=0"
    monkeypatch.setenv("TSAN_OPTIONS", options)
    with contextlib.ExitStack() as sinks:
        programs = Sanitized(spawn, tmp_path, sinks)
        yield programs
    if reports := programs.take_reports():
        pytest.fail(reports, pytrace=False)
