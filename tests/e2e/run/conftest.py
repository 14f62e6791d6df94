"""Fixtures for the tests of `run`."""

import os
import shutil

import pytest

from support import WORKLOADS
from workers import AS_NOBODY, FAST, PIPES, Agent, open_folder

# These hide other tests' files and segments, and remove the worker's own. The host's totals still have all.
PRIVATE_SHM = ["unshare", "--mount", "--ipc", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "-"]


@pytest.fixture
def unprivileged(spawn):
    """Starts `run` as nobody, in a folder with the workloads. The worker's input and output are pipes."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to become nobody with a /dev/shm of its own")
    with open_folder() as folder:
        shutil.copy(WORKLOADS / "memory_shapes", folder)

        def start(*command, options=(), wrapper=()):
            arguments = [*FAST, *options, "--state-dir", folder / "state", "--", *command]
            return Agent(spawn, folder, "run", *arguments, wrapper=[*PRIVATE_SHM, *AS_NOBODY, *wrapper],
                         program=folder / "proctally", cwd=folder, **PIPES)

        yield start
