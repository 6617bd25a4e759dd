"""Chooses the tier of tests, and how they are spread over workers, and starts their servers."""

import os

import postgres as postgres_server
import pytest
from binary import BINARY
from faultdrill import Server

NOT_QUICK = {"long", "node", "chromium"}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption("--quick", action="store_true", help="skip the tests marked long, node or chromium")


def marks(item):
    return {mark.name for mark in item.iter_markers()}


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "slow" in marks(item) and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="needs --slow"))
        elif marks(item) & NOT_QUICK and config.getoption("--quick"):
            item.add_marker(pytest.mark.skip(reason="not part of --quick"))
        # A file's short tests share their drills, so they stay on one worker. A long one goes to any.
        if not marks(item) & {"slow", "long", "xdist_group"}:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    # The longest begin first, so that the workers end together.
    items.sort(key=lambda item: ("slow" not in marks(item), "long" not in marks(item)))


@pytest.fixture(scope="session")
def postgres():
    if not postgres_server.programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(postgres_server.ADVICE)
    with postgres_server.server() as server:
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """`faultdrill serve` with no config, for drills."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULTDRILL", str(BINARY))
        patch.chdir(tmp_path_factory.mktemp("no-config"))
        started = Server()
    with started:
        yield started


def pytest_terminal_summary(terminalreporter):
    """Names the tests that a missing database has skipped, which the count of slow ones would hide."""
    for report in terminalreporter.stats.get("skipped", []):
        if postgres_server.ADVICE in str(report.longrepr):
            terminalreporter.line(f"SKIPPED for want of PostgreSQL: {report.nodeid}")
