import pytest

from stand_in_gpu import StandIn


@pytest.fixture
def driver(tmp_path):
    return StandIn(tmp_path)
