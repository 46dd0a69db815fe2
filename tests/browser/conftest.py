"""The system's Chromium, driven by Playwright."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

# The headless shell is the same engine without the rest of the browser, and is much quicker.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# Playwright itself turns off background networking. Blocking other hosts here is far cheaper than
# intercepting every request.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 120_000  # Only stops a hung test; it measures nothing.


@pytest.fixture(scope="module")
def browser():
    """One a module: Playwright keeps an event loop running, which would break `asyncio.run`."""
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("there is no Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a dialog, a broken policy or a request to another host."""
    faults = []

    def watch_host(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(f"asked for {request.url}")

    def dismiss(dialog):
        faults.append(f"opened a dialog: {dialog.message}")
        dialog.dismiss()

    def watch_policy(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", watch_host)
        context.on("weberror", lambda event: faults.append(f"raised {event.error}"))
        context.on("dialog", dismiss)
        context.on("console", watch_policy)
        yield context.new_page()
    assert faults == []
