"""Uses the wire protocol in many ways, and checks that each behaves as at the server itself.

Each part writes tables of its own, so the history shows which commits were seen.
"""

import asyncio
import os
import socket
import sys
import threading

import asyncpg
import psycopg
from chat import complete
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

URL = os.environ["DATABASE_URL"]


def fails(error, work, *arguments):
    try:
        work(*arguments)
    except error:
        return
    raise AssertionError(f"no {error}")


def blocks(db):
    with db.transaction():
        db.execute("INSERT INTO kept VALUES (%s)", [1])
        with db.transaction(force_rollback=True):
            db.execute("INSERT INTO undone VALUES (1)")
        db.execute("SAVEPOINT s")
        fails(errors.DivisionByZero, db.execute, "INSERT INTO undone VALUES (1 / 0)")
        db.execute("ROLLBACK TO s")
    with db.transaction(force_rollback=True):
        db.execute("INSERT INTO undone VALUES (1)")
    db.execute("BEGIN; INSERT INTO undone VALUES (1)")
    fails(errors.DivisionByZero, db.execute, "SELECT 1 / 0")
    assert db.execute("COMMIT").statusmessage == "ROLLBACK"


def autocommit(db):
    assert db.execute("INSERT INTO returned VALUES (%s) RETURNING n", [7]).fetchone() == (7,)
    for _ in range(2):
        db.execute("INSERT INTO prepared VALUES (%s)", [1], prepare=True)
    db.execute("PREPARE own AS INSERT INTO executed VALUES (1)")
    db.execute("EXECUTE own")
    db.execute("INSERT INTO first VALUES (1); INSERT INTO second VALUES (1)")
    fails(errors.DivisionByZero, db.execute, "INSERT INTO undone VALUES (1 / %s)", [0])
    # Polls that match no row, and then one that does.
    assert db.execute("UPDATE kept SET n = 2 WHERE n = %s", [0]).rowcount == 0
    assert db.execute("UPDATE kept SET n = 2 WHERE n = 0").statusmessage == "UPDATE 0"
    fails(errors.DivisionByZero, db.execute, "UPDATE kept SET n = n / 0")
    assert db.execute("UPDATE kept SET n = 2 RETURNING n").fetchall() == [(2,)]
    assert db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    fails(errors.UniqueViolation, db.execute, "INSERT INTO deferred VALUES (%s), (%s)", [1, 1])
    db.execute("INSERT INTO users (password) VALUES (%s)", ["correct horse"])


def pipelines(db):
    with db.pipeline() as pipeline:
        flushed = db.execute("INSERT INTO piped VALUES (%s) RETURNING n", [1])
        assert flushed.fetchone() == (1,)
        db.cursor().executemany("INSERT INTO many VALUES (%s)", [[n] for n in range(2000)])
        pipeline.sync()

    def broken():
        with db.pipeline():
            for divisor in [1, 0, 1]:
                db.execute("INSERT INTO undone VALUES (1 / %s)", [divisor])

    fails(psycopg.Error, broken)


def copies(db):
    def copy(table, rows):
        with db.cursor().copy(f"COPY {table} FROM STDIN") as sink:
            for row in rows:
                sink.write_row([row])

    copy("copied", range(50_000))
    with db.cursor().copy("COPY copied TO STDOUT") as source:
        assert sum(1 for _ in source.rows()) == 50_000
    fails(ZeroDivisionError, copy, "undone", (1 // n for n in [1, 0]))
    fails(errors.UndefinedTable, copy, "absent", [1])
    # An extended query's first Sync comes before its rows, and is ignored.
    db.pgconn.exec_params(b"COPY extended FROM STDIN", [])
    db.pgconn.put_copy_data(b"1\n")
    db.pgconn.put_copy_end()
    assert db.pgconn.get_result().command_status == b"COPY 1" and not db.pgconn.get_result()


def signals(db):
    db.execute("LISTEN news")
    with psycopg.connect(URL) as other:
        other.execute("NOTIFY news, 'hello'")
    assert [each.payload for each in db.notifies(stop_after=1)] == ["hello"]

    def cancel():
        with psycopg.connect(URL, autocommit=True) as other:
            asleep = "SELECT FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'"
            while other.execute(asleep, [db.info.backend_pid]).fetchone() is None:
                pass
        db.cancel()

    threading.Thread(target=cancel).start()
    fails(errors.QueryCanceled, db.execute, "DO $$ BEGIN PERFORM pg_sleep(60); END $$")


def refusals(_):
    fails(psycopg.OperationalError, lambda: psycopg.connect(URL, password="wrong"))
    address = conninfo_to_dict(URL)
    with socket.create_connection((address["host"], int(address["port"]))) as stranger:
        stranger.sendall(b"GET ")
        assert stranger.recv(1) == b""


async def pooled():
    async with asyncpg.create_pool(URL, min_size=2, max_size=2) as pool:
        await asyncio.gather(*(pool.execute("INSERT INTO pooled VALUES ($1)", n) for n in range(3)))
        async with pool.acquire() as connection, connection.transaction():
            await connection.copy_records_to_table("binary_rows", records=[(1,)])
            assert len([row async for row in connection.cursor("SELECT n FROM many", prefetch=700)]) == 2000


with psycopg.connect(URL, autocommit=True, prepare_threshold=1000) as db:
    for part in [blocks, autocommit, pipelines, copies, signals, refusals]:
        part(db)
    asyncio.run(pooled())
    assert db.execute("SELECT count(*) FROM undone").fetchone() == (0,)
print(complete([{"role": "user", "content": sys.argv[1]}])["content"])
