"""Finds Chromium and starts it. Run as a program, it installs one if there is none."""

import os
import shutil
import sys
from contextlib import contextmanager

from debian import install
from playwright.sync_api import sync_playwright

NAMES = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome", "google-chrome-stable"]
NAMES += ["/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"]
ADVICE = "The page's tests need Chromium or Chrome: install one, or set CHROMIUM to its path."


def find():
    return next(filter(None, map(shutil.which, NAMES)), None)


@contextmanager
def chromium():
    assert find(), ADVICE
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find(), args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def listed(page):
    """The folders of the runs that a report's page lists."""
    return page.locator(".run:visible").evaluate_all("runs => runs.map(run => run.id)")


if __name__ == "__main__" and not find() and not install("chromium", "fonts-dejavu-core"):
    sys.exit(ADVICE)
