"""The shop's database."""

import os
from typing import Any

from dotenv import load_dotenv
from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row

load_dotenv()
DATABASE_URL = os.environ["DATABASE_URL"]


async def sql(query: str, *values: Any) -> DictRow:
    """Runs a statement, and returns its first row or an empty one."""
    async with await AsyncConnection.connect(DATABASE_URL, row_factory=dict_row) as db:
        cursor = await db.execute(query, values)
        return (await cursor.fetchone() or {}) if cursor.description else {}
