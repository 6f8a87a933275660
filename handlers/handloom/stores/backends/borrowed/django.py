"""A Django connection: `django.db.connection`, or one of `django.db.connections`."""

from collections.abc import Awaitable
from typing import Any

from asgiref.sync import sync_to_async
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy

from handloom._util.blocking import finish
from handloom.stores.backends.borrowed.connection import Borrowed, T, Use, fetch, transaction_state


def start(connection: object, use: Use[T]) -> Awaitable[T] | None:
    if not isinstance(connection, BaseDatabaseWrapper | ConnectionProxy):
        return None
    if use.blocking:
        return _run(connection, use)
    # This is the thread on which the request's ORM calls, and so its transaction, run.
    return sync_to_async(lambda: finish(_run(connection, use)))()


async def _run(connection: Any, use: Use[T]) -> T:
    database = "postgres" if connection.vendor == "postgresql" else connection.vendor
    connection.ensure_connection()
    in_transaction = (
        database in ("sqlite", "postgres") and transaction_state(connection.connection)[0]
    )
    return await use.run(
        Borrowed(
            database,
            "%s",
            lambda sql, values: fetch(connection.cursor(), sql, values),
            in_transaction,
            connection.get_autocommit(),
            connection.connection,
        )
    )
