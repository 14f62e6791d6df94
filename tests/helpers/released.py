"""The programs of release 0.1.0, which `make released` builds from the git history."""

import subprocess

import pytest

from support import BUILD

FOLDER = BUILD / "release" / "build"
AGENT = FOLDER / "proctally"
SINK = FOLDER / "proctally-sink"
LIBRARY = FOLDER / "libproctally.so"
PYTHONPATH = FOLDER / "python"

PRESENT = (BUILD / "release" / "built").exists()
WHY_ABSENT = "needs release 0.1.0, which `make released` builds where the git history is present"

needs_release = pytest.mark.needs("released", skip=None if PRESENT else WHY_ABSENT)

# As the `wrapper` of a SinkServer, this starts the released sink in place of the one that follows it.
SINK_WRAPPER = ("sh", "-c", 'shift; exec "$0" "$@"', SINK)


def proctally(*arguments, status=0, **options):
    """Runs the released agent to its end and checks its exit status, unless `status` is None."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    result = subprocess.run([AGENT, *map(str, arguments)], **options)
    assert status is None or result.returncode == status, f"exit {result.returncode}: {result.stderr}"
    return result
