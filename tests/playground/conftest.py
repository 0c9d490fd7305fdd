"""Fixtures for the tests in a browser. A file that uses them imports `browser`, and may replace `url`."""

import pytest

from tests.playground.driving import Playground, local

# A test sets `lag`, in milliseconds, to make the local engine as slow as a busy one in an exported site.
SLOW_SOCKET = """{
    const {send} = WebSocket.prototype;
    WebSocket.prototype.send = function (message) {
        window.lag ? setTimeout(() => send.call(this, message), window.lag) : send.call(this, message);
    };
}"""


@pytest.fixture(scope="module")
def url():
    with local("simple") as address:
        yield address


@pytest.fixture(scope="module")
def visit(browser, url):
    """Opens the playground for a new visitor. No page may log anything, or ask another server."""
    complaints = []

    def open_page(address=url, **options):
        options |= {"viewport": {"width": 1280, "height": 720}, "permissions": ["clipboard-read", "clipboard-write"]}
        page = browser.new_context(**options).new_page()
        page.set_default_timeout(60_000)
        page.add_init_script(SLOW_SOCKET)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        own = (url, "data:", "blob:")
        page.context.on("request", lambda sent: sent.url.startswith(own) or complaints.append(sent.url))
        return Playground(page).go(address)

    open_page.complaints = complaints
    return open_page


@pytest.fixture(scope="module")
def shared(visit):
    yield (play := visit())
    play.page.context.close()  # an open page keeps playing, and would slow the later tests down


@pytest.fixture
def play(shared, visit):
    """One page serves most tests, as an engine takes seconds to start."""
    shared.page.evaluate("window.lag = 0")
    shared.click("Empty canvas")
    yield shared
    complaints, visit.complaints[:] = list(visit.complaints), []
    assert complaints == []
