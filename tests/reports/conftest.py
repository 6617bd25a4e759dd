"""A browser for the tests of report.html."""

import pytest
from browser import chromium
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if the page logs, throws, pops up or fetches anything."""
    noise, pages = [], []

    def open_page(out, fragment="", **options):
        page, address = browser.new_page(**options), (out / "report.html").as_uri()
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda what: noise.append(what))
        page.on("request", lambda request: request.url.startswith(address) or noise.append(request.url))
        page.goto(address + fragment)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert noise == []
