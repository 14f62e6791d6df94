import pytest

from browser import Chromium, Firefox
from library_support import extra_runtime
from sink_server import SinkServer


@pytest.fixture(scope="package")
def chromium():
    with Chromium() as started:
        yield started


@pytest.fixture(scope="package")
def firefox():
    with Firefox(extra_runtime("geckodriver", "geckodriver")) as started:
        yield started


@pytest.fixture
def browser(request):
    """Chromium, unless the test asks for `each_browser`.

    Whatever a test does, the console must have nothing that the test has not taken.
    """
    name = request.getfixturevalue("browser_name") if "browser_name" in request.fixturenames else "chromium"
    started = request.getfixturevalue(name)
    started.resize(1280, 900)
    started.prefer("light")
    yield started
    started.get("about:blank")
    assert started.complaints() == []


@pytest.fixture(params=["chromium", "firefox"])
def browser_name(request):
    return request.param


@pytest.fixture
def each_browser(browser_name, browser):
    """Runs the test once in each browser."""
    return browser


@pytest.fixture
def sink(tmp_path, browser):
    with SinkServer(tmp_path) as server:
        yield server
        browser.get("about:blank")
