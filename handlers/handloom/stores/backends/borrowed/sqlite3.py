"""A `sqlite3.Connection`. It belongs to its thread, so even an async enqueue uses it in place."""

import sqlite3
from collections.abc import Awaitable

from handloom.stores.backends.borrowed.connection import Borrowed, T, Use, fetch, transaction_state


def start(connection: object, use: Use[T]) -> Awaitable[T] | None:
    if not isinstance(connection, sqlite3.Connection):
        return None
    return use.run(
        Borrowed(
            "sqlite",
            "?1",
            # Made directly, a cursor has none of the application's row factory.
            lambda sql, values: fetch(sqlite3.Cursor(connection), sql, values),
            *transaction_state(connection),
            connection,
        )
    )
