import pytest

from sink_server import SinkServer


@pytest.fixture
def sink(tmp_path):
    with SinkServer(tmp_path, "--lost-after", "1h") as server:
        yield server
