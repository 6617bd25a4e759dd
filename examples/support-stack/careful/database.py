"""One connection for each request, so that a broken one never outlives the request."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.rows import DictRow, dict_row
from settings import DATABASE_URL, TIMEOUT

Database = psycopg.Connection[DictRow]


@contextmanager
def connect() -> Iterator[Database]:
    with (
        Database.connect(DATABASE_URL, autocommit=True, row_factory=dict_row, connect_timeout=TIMEOUT) as db,
        socket.socket(fileno=os.dup(db.fileno())) as line,
    ):
        # psycopg would wait for ever on a silent server. This also limits how long a case stays locked.
        limit = threading.Timer(5 * TIMEOUT, line.shutdown, [socket.SHUT_RDWR])
        limit.start()
        try:
            yield db
        finally:
            limit.cancel()


def one(db: Database, query: str, *values: Any) -> DictRow:
    """The first row, which is empty if there is none."""
    return db.execute(query, values).fetchone() or {}
