from contextlib import ExitStack

import pytest

from sink_server import SinkServer


@pytest.fixture
def start_sink(tmp_path):
    """SinkServer in the test's folder, killed at the end. However slow the test, no worker is lost."""
    with ExitStack() as started:
        yield lambda *options, **named: started.enter_context(
            SinkServer(tmp_path, "--lost-after", "1h", *options, **named)
        )


@pytest.fixture
def sink(start_sink):
    return start_sink()
