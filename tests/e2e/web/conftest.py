import pytest

from browser import Browser
from sink_server import SinkServer


@pytest.fixture(scope="package")
def chromium():
    with Browser() as started:
        yield started


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the console must have nothing that the test has not taken."""
    chromium.resize(1280, 900)
    chromium.prefer("light")
    yield chromium
    chromium.get("about:blank")
    assert chromium.complaints() == []


@pytest.fixture
def sink(tmp_path, browser):
    with SinkServer(tmp_path) as server:
        yield server
        browser.get("about:blank")
