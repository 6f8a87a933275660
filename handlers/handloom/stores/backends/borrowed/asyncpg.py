"""An asyncpg connection, or one acquired from its pool."""

from collections.abc import Awaitable, Sequence
from typing import Any

from asyncpg import Connection

from handloom.stores.backends.borrowed.connection import Borrowed, T, Use
from handloom.stores.engine.queries import Rows


def start(connection: object, use: Use[T]) -> Awaitable[T] | None:
    if not isinstance(connection, Connection):  # A pool's proxy passes for one.
        return None
    use.refuse_if_blocking(connection)

    async def execute(sql: str, values: Sequence[Any]) -> Rows:
        return [tuple(record) for record in await connection.fetch(sql, *values)]

    in_transaction = connection.is_in_transaction()
    return use.run(
        Borrowed(
            "postgres",
            "$1",
            execute,
            in_transaction,
            autocommit=True,
            driver=connection,
        )
    )
