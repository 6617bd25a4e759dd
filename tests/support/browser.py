"""Finds Chromium and starts it. Run as a program, it installs one if there is none."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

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


if __name__ == "__main__" and not find():
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        sys.exit(ADVICE)
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--no-install-recommends", "chromium", "fonts-dejavu-core"], check=True)
