"""A psycopg connection, sync or async. Our own cursors avoid its row and cursor factories."""

from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any

from psycopg import AsyncConnection, AsyncCursor, Connection, Cursor
from psycopg.rows import tuple_row

from handloom.stores.backends.borrowed.connection import Borrowed, T, Use, transaction_state
from handloom.stores.engine.queries import Rows


def start(connection: object, use: Use[T]) -> Awaitable[T] | None:
    if isinstance(connection, AsyncConnection):
        use.refuse_if_blocking(connection)
        execute = partial(_execute_async, connection)
    elif isinstance(connection, Connection):
        execute = partial(_execute, connection)
    else:
        return None
    state = transaction_state(connection)
    return use.run(Borrowed("postgres", "%s", execute, *state, connection))


async def _execute(connection: Connection[Any], sql: str, values: Sequence[Any]) -> Rows:
    with Cursor(connection, row_factory=tuple_row) as cursor:
        cursor.execute(sql, values)
        return [] if cursor.rownumber is None else cursor.fetchall()


async def _execute_async(connection: AsyncConnection[Any], sql: str, values: Sequence[Any]) -> Rows:
    async with AsyncCursor(connection, row_factory=tuple_row) as cursor:
        await cursor.execute(sql, values)
        return [] if cursor.rownumber is None else await cursor.fetchall()
