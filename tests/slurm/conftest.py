import os

import pytest

from support import BUILD, WORKLOADS


@pytest.fixture(autouse=True)
def in_a_folder_with_the_programs(tmp_path, monkeypatch):
    """Scripts then read as a user's would."""
    assert "proctally-slurm" in os.environ.get("SLURM_CONF", ""), "run these tests with `make test-slurm`"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD}:{WORKLOADS}:{os.environ['PATH']}")
