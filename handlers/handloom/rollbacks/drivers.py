"""Marking the present place in a transaction, on each kind of connection that an enqueue takes."""

import sqlite3
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias, cast

from handloom._util.blocking import finish
from handloom.errors import ConfigError
from handloom.rollbacks.marks import POSTGRES_MARKING, Mark, PostgresMark, SqliteTrace
from handloom.stores.backends.borrowed.transaction import transaction_state

Execute: TypeAlias = Callable[[str], Awaitable[Any]]
"""Runs a statement, and returns the first value of its result if it has one."""


class Marker:
    def __init__(self) -> None:
        self._traces: dict[object, SqliteTrace] = {}

    async def mark(self, connection: Any, blocking: bool) -> Mark | None:
        """Return `None` where a write would commit by itself, and for a test's fake connection."""
        packages = _packages(connection)
        if "django" in packages:
            from asgiref.sync import sync_to_async

            mark = partial(self._on_django, connection)
            return mark() if blocking else await sync_to_async(mark)()
        if "sqlalchemy" in packages:
            if hasattr(connection, "session_factory"):
                connection = connection()
            if not hasattr(connection, "run_sync"):
                return self._on_sqlalchemy(connection)
        elif "asyncpg" not in packages and not (
            "psycopg" in packages and hasattr(connection, "__aenter__")
        ):
            return await self._on_driver(connection, partial(_execute, connection))
        if blocking:
            raise ConfigError(f"{type(connection).__name__} is async; use `await enqueue(...)`")
        if "sqlalchemy" in packages:
            return cast("Mark | None", await connection.run_sync(self._on_sqlalchemy))
        if "psycopg" in packages:
            return await self._on_driver(connection, partial(_execute_async, connection))
        is_open = connection.is_in_transaction()
        return await _on_postgres(connection, connection.fetchval) if is_open else None

    def _on_django(self, connection: Any) -> Mark | None:
        # On the driver's own connection, so that `assertNumQueries` counts none of this.
        connection.ensure_connection()
        driver = connection.connection
        return finish(self._on_driver(driver, partial(_execute, driver)))

    def _on_sqlalchemy(self, source: Any) -> Mark | None:
        if hasattr(source, "get_bind"):
            # All of a session's databases commit together, so any of them will do.
            bind = source.bind or next(iter(getattr(source, "binds", {}).values()), None)
            source = source.connection(bind_arguments={"bind": bind} if bind else None)
        if not source.in_transaction():
            source.begin()

        async def execute(sql: str) -> Any:
            result = source.exec_driver_sql(sql)
            return result.scalar() if result.returns_rows else None

        pooled = source.connection
        driver = pooled.driver_connection
        if "asyncpg" in _packages(driver):
            return None if pooled.autocommit else finish(_on_postgres(driver, execute))
        if "aiosqlite" in _packages(driver) and driver not in self._traces:
            trace = self._traces[driver] = SqliteTrace(driver)
            pooled.dbapi_connection.run_async(lambda _: driver.set_trace_callback(trace.see))
        return finish(self._on_driver(driver, execute))

    async def _on_driver(self, driver: Any, execute: Execute) -> Mark | None:
        packages = _packages(driver)
        if packages.isdisjoint({"sqlite3", "aiosqlite", "psycopg", "psycopg2"}):
            return None
        in_transaction, autocommit = transaction_state(driver)
        if autocommit and not in_transaction:
            return None
        if packages & {"psycopg", "psycopg2"}:
            return await _on_postgres(driver, execute)
        if isinstance(driver, sqlite3.Connection):
            driver.set_trace_callback(self._traces.setdefault(driver, SqliteTrace(driver)).see)
        if not in_transaction:
            await execute("BEGIN")
        return self._traces[driver].mark()


def _packages(thing: object) -> set[str]:
    return {cls.__module__.partition(".")[0] for cls in type(thing).__mro__}


async def _on_postgres(driver: Any, execute: Execute) -> Mark:
    from psycopg.conninfo import make_conninfo

    prepare, mark = POSTGRES_MARKING
    await execute(prepare)
    if info := getattr(driver, "info", None):
        host, port, user, password = info.host, info.port, info.user, info.password
        database = info.dbname
    else:
        # asyncpg has no public way to tell where it is connected.
        address, given = driver._addr, driver._params
        host, port = address.rsplit("/.s.PGSQL.", 1) if isinstance(address, str) else address
        user, password, database = given.user, given.password, given.database
    conninfo = make_conninfo(host=host, port=port, user=user, password=password, dbname=database)
    return PostgresMark(conninfo, await execute(mark))


async def _execute(driver: Any, sql: str) -> Any:
    cursor = driver.cursor()
    cursor.execute(sql)
    return _first(cursor.fetchone()) if cursor.description else None


async def _execute_async(driver: Any, sql: str) -> Any:
    cursor = await driver.execute(sql)
    return _first(await cursor.fetchone()) if cursor.description else None


def _first(row: Any) -> Any:
    """The application's row factory may give a mapping."""
    return next(iter(row.values() if hasattr(row, "values") else row))
