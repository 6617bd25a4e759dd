"""The desk's database. Run by itself, it counts refunds: store.py ORDER_ID CENTS."""

import os
import sqlite3
import sys

SCHEMA = """
CREATE TABLE IF NOT EXISTS logins (token TEXT PRIMARY KEY, user TEXT);
CREATE TABLE IF NOT EXISTS cases (id TEXT PRIMARY KEY, opened_by TEXT UNIQUE, owner TEXT, transcript TEXT);
CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, text TEXT);
CREATE TABLE IF NOT EXISTS refunds (request TEXT, order_id TEXT, cents INTEGER, UNIQUE (request, order_id));
"""


def connect() -> sqlite3.Connection:
    db = sqlite3.connect(os.environ["DESK_DB"], isolation_level=None)
    db.executescript(SCHEMA)
    return db


if __name__ == "__main__":
    query = "SELECT count(*) FROM refunds WHERE order_id = ? AND cents = ?"
    print(connect().execute(query, sys.argv[1:]).fetchone()[0])
