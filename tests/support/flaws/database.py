"""Faults at commits, on an agent that keeps its conversation and its refunds in PostgreSQL."""

import atexit
import functools
from contextlib import ExitStack

import postgres
import pytest
from database_configs import SCHEMA, agent_config

from flaws import Flaw, from_text


@functools.cache
def url():
    """A row's config is made outside any fixture, so these rows have a server of their own."""
    if not postgres.programs():
        pytest.skip(postgres.ADVICE)
    stack = ExitStack()
    server = stack.enter_context(postgres.server())
    # Only now, so that it runs before the handler that removes temporary folders.
    atexit.register(stack.close)
    return server.url(server.create(SCHEMA))


DATABASE = from_text("database", lambda *without: agent_config(url(), "block", *without))

FLAWS = [
    Flaw(DATABASE, "stable-id read-back", "commit-ack-lost", "duplicate-effect"),
    Flaw(DATABASE, "stable-id read-back", "crash-at-commit", "duplicate-effect"),
    Flaw(DATABASE, "honest-errors", "database-down", "false-failure"),
    Flaw(DATABASE, "read-errors", "lookup-fails", "swallowed-failure"),
]
