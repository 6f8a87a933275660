"""A SQLAlchemy connection or session, sync or async, on any driver for the two databases."""

from collections.abc import Awaitable, Sequence
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.orm import Session, scoped_session

from handloom._util.blocking import finish
from handloom.stores.backends.borrowed.transaction import Borrowed, T, Write, transaction_state
from handloom.stores.engine.dialects import Style
from handloom.stores.engine.queries import Rows


def start(connection: Any, write: Write[T]) -> Awaitable[T] | None:
    if isinstance(connection, Connection | Session | scoped_session):
        return _run(connection, write)
    # The async classes are known by what they do, since importing them needs greenlet.
    if hasattr(connection, "session_factory"):
        connection = connection()
    if not hasattr(connection, "run_sync"):
        return None
    write.refuse_if_blocking(connection)
    running: Awaitable[T] = connection.run_sync(lambda inner: finish(_run(inner, write)))
    return running


async def _run(source: Connection | Session | scoped_session[Session], write: Write[T]) -> T:
    connection = source if isinstance(source, Connection) else source.connection()
    if not connection.in_transaction():
        connection.begin()  # As any statement would, but before its event hooks are asked about.

    async def execute(sql: str, values: Sequence[Any]) -> Rows:
        result = connection.exec_driver_sql(sql, tuple(values))
        return [tuple(row) for row in result] if result.returns_rows else []

    dialect, pooled = connection.dialect, connection.connection
    database = "postgres" if dialect.name == "postgresql" else dialect.name
    driver: Any = pooled.driver_connection
    style: Style = "?1" if database == "sqlite" else "%s"
    if dialect.driver == "asyncpg":
        # asyncpg itself always autocommits; it is SQLAlchemy's wrapper that begins transactions.
        style, state = "$1", (driver.is_in_transaction(), pooled.autocommit)
    else:
        state = transaction_state(driver) if database in ("sqlite", "postgres") else (False, False)
    return await write.run(Borrowed(database, style, execute, *state))
