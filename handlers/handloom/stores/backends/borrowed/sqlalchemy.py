"""A SQLAlchemy connection or session, sync or async, on any driver for the two databases."""

from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import UnboundExecutionError
from sqlalchemy.orm import Session, scoped_session

from handloom._util.blocking import finish
from handloom.errors import ConfigError
from handloom.stores.backends.borrowed.connection import Borrowed, T, Use, transaction_state
from handloom.stores.engine.dialects import Style
from handloom.stores.engine.queries import Rows
from handloom.stores.errors import ForeignConnectionError


def start(connection: Any, use: Use[T]) -> Awaitable[T] | None:
    if isinstance(connection, Connection | Session | scoped_session):
        return _run(connection, use)
    # The async classes are known by what they do, since importing them needs greenlet.
    if hasattr(connection, "session_factory"):
        connection = connection()
    if not hasattr(connection, "run_sync"):
        return None
    use.refuse_if_blocking(connection)
    running: Awaitable[T] = connection.run_sync(lambda inner: finish(_run(inner, use)))
    return running


async def _run(source: Connection | Session | scoped_session[Session], use: Use[T]) -> T:
    if isinstance(source, Connection):
        return await _run_on(source, use)
    session = source() if isinstance(source, scoped_session) else source
    binds = list(getattr(session, "binds", {}).values())
    with suppress(UnboundExecutionError):
        binds.insert(0, session.get_bind())
    if not binds:
        raise ConfigError(
            "the session has no default bind; pass the connection that leads to the store, as in "
            'session.connection(bind_arguments={"mapper": Order})'
        )
    # Of the databases of `Session(binds=...)`, the job goes to the one that is the store.
    *others, last = dict.fromkeys(binds)
    for bind in others:
        with suppress(ForeignConnectionError):
            return await _run_on(session.connection(bind_arguments={"bind": bind}), use)
    return await _run_on(session.connection(bind_arguments={"bind": last}), use)


async def _run_on(connection: Connection, use: Use[T]) -> T:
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
    return await use.run(Borrowed(database, style, execute, *state, driver))
