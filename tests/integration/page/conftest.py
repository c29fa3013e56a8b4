"""The web page, in headless Chromium against a real wqd. A worker's tests share one browser."""

import pytest

from support.browser import Page, start_chromium
from support.controls import ControlledBroker


@pytest.fixture
def broker(tmp_path):
    started = ControlledBroker(tmp_path).start()
    yield started
    started.finish()


@pytest.fixture(scope="session")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


@pytest.fixture
def open_page(chromium):
    """open_page(url) gives the page before a login. No test may leave a script error on it."""
    opened = []

    def visit(url):
        opened.append(Page(chromium, url))
        return opened[0]

    yield visit
    for each in opened:
        errors = each.script_errors()
        each.assert_markup_stayed_text()
        each.run("sessionStorage.clear(); localStorage.clear()")
        chromium.get("about:blank")
        assert errors == []


@pytest.fixture
def visitor(broker, open_page):
    return open_page(broker.http_url)


@pytest.fixture
def page(visitor):
    visitor.log_in()
    visitor.see("Overview", "main[aria-busy=false] h1")
    return visitor
