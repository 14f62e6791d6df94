from contextlib import ExitStack

import pytest

from sink_server import SinkServer
from written_journals import write_journals
from written_reports import write_document


@pytest.fixture(params=["file", "directory", "sink"])
def hold(request, tmp_path):
    """Puts reports into a source of each kind in turn, and returns its name."""
    with ExitStack() as started:
        def put(*reports):
            if request.param == "file":
                return write_document(tmp_path / "runs.json", *reports)
            if request.param == "directory":
                return write_journals(tmp_path / "kept", *reports)
            sink = started.enter_context(SinkServer(tmp_path))
            sink.push(*reports)
            return sink.url

        yield put
