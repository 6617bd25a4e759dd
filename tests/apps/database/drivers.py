"""One write through each driver, and in each way in which a transaction can end."""

import asyncio
import functools
import os

import psycopg
from psycopg.conninfo import conninfo_to_dict

URL = os.environ["DATABASE_URL"]
INSERT = "INSERT INTO refunds (id, order_id) VALUES (%s, %s) ON CONFLICT DO NOTHING"
OPTIONS = "-c statement_timeout=1500"


def connect(**options):
    return psycopg.connect(URL, options=OPTIONS, **options)


def block(*row):
    with connect() as connection:
        connection.execute(INSERT, row)
        connection.execute("UPDATE orders SET status = 'refunded'")


def autocommit(*row):
    with connect(autocommit=True) as connection:
        connection.execute(INSERT + " RETURNING id", row, prepare=True)


def simple(*row):
    with connect(autocommit=True, cursor_factory=psycopg.ClientCursor) as connection:
        connection.execute(f"BEGIN; {INSERT}; COMMIT", row)


def pipeline(*row):
    with connect() as connection, connection.pipeline():
        connection.execute(INSERT, row)
        connection.commit()


def copy(*row):
    with connect(autocommit=True) as connection:
        try:
            with connection.cursor().copy("COPY refunds (id, order_id) FROM STDIN") as rows:
                rows.write_row(row)
        except psycopg.errors.UniqueViolation:
            pass


def with_asyncpg(*row):
    import asyncpg

    async def write():
        # The limit is the client's here, so a stall ends by a cancel request.
        connection = await asyncpg.connect(URL, command_timeout=1.5)
        try:
            await connection.execute(INSERT % ("$1", "$2"), *row)
        finally:
            await connection.close()

    asyncio.run(write())


@functools.cache
def engine():
    import sqlalchemy

    settings = conninfo_to_dict(URL) | {"options": OPTIONS}
    return sqlalchemy.create_engine("postgresql+psycopg://", connect_args=settings, pool_pre_ping=True)


def with_sqlalchemy(*row):
    with engine().begin() as connection:
        connection.exec_driver_sql(INSERT, row)


def in_function(*row):
    with connect() as connection:
        connection.execute("SELECT book(%s, %s)", row)
