import os
import shutil

import pytest

import rabbitsim

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")  # Playwright holds an event loop, which must be gone before the server's tests
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the player's browser tests need chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file. The test fails if the page logs anything or asks for anything else."""
    complaints, contexts = [], []

    def open_page(html, **options):
        path = tmp_path / f"{len(contexts)}.html"
        path.write_text(f'<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">{html}', "utf-8")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith((path.as_uri(), "data:")) or complaints.append(sent.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_function("[...document.querySelectorAll('.rabbitsim-player')].every(one => one.player)")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture(scope="session")
def crash():
    """Short enough to play whole, and it ends with messages ready, unacked and dead-lettered."""
    return rabbitsim.run(
        {
            "duration": "0.6s",
            "queues": {
                "tasks": {"arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"}},
                "failed": {},
            },
            "publishers": {"producer": {"routing_key": "tasks", "rate": "70/s"}},
            "consumers": {
                "worker": {"queue": "tasks", "replicas": 2, "prefetch": 3, "work": "45ms"}
                | {"fail": "20%", "on_failure": "reject"}
            },
            "events": [{"at": "0.2s", "crash": "worker-1"}, {"at": "0.3s", "start": "worker-1"}],
        }
    )
