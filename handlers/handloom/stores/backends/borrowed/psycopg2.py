"""A psycopg2 connection. Made directly, a cursor has none of the application's cursor factory."""

from collections.abc import Awaitable

from psycopg2 import extensions

from handloom.stores.backends.borrowed.connection import Borrowed, T, Use, fetch, transaction_state


def start(connection: object, use: Use[T]) -> Awaitable[T] | None:
    if not isinstance(connection, extensions.connection) or connection.async_:
        return None
    return use.run(
        Borrowed(
            "postgres",
            "%s",
            lambda sql, values: fetch(extensions.cursor(connection), sql, values),
            *transaction_state(connection),
            connection,
        )
    )
