"""A Django connection: `django.db.connection`, or one of `django.db.connections`."""

from collections.abc import Awaitable
from typing import Any

from asgiref.sync import sync_to_async
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy

from handloom._util.blocking import finish
from handloom.stores.backends.borrowed.transaction import (
    Borrowed,
    T,
    Write,
    fetch,
    session_of,
    transaction_state,
)


def start(connection: object, write: Write[T]) -> Awaitable[T] | None:
    if not isinstance(connection, BaseDatabaseWrapper | ConnectionProxy):
        return None
    if write.blocking:
        return _run(connection, write)
    # This is the thread on which the request's ORM calls, and so its transaction, run.
    return sync_to_async(lambda: finish(_run(connection, write)))()


async def _run(connection: Any, write: Write[T]) -> T:
    database = "postgres" if connection.vendor == "postgresql" else connection.vendor
    connection.ensure_connection()
    in_transaction = (
        database in ("sqlite", "postgres") and transaction_state(connection.connection)[0]
    )
    return await write.run(
        Borrowed(
            database,
            "%s",
            lambda sql, values: fetch(connection.cursor(), sql, values),
            in_transaction,
            connection.get_autocommit(),
            session_of(connection.connection),
        )
    )
