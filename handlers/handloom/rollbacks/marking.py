"""Marking the present place in a transaction, on each kind of connection that an enqueue takes."""

import sqlite3

from handloom.rollbacks.marks import POSTGRES_MARKING, Mark, PostgresMark, SqliteTrace
from handloom.stores.backends.borrowed.connection import Borrowed, Use, library_of


class Marking(Use[Mark | None]):
    """Gives `None` where a write would commit by itself, and for a test's fake connection."""

    def __init__(self, traces: dict[object, SqliteTrace], blocking: bool) -> None:
        self._traces = traces
        self.blocking = blocking
        self._is_djangos = False

    async def mark(self, connection: object) -> Mark | None:
        self._is_djangos = library_of(connection) == "django"
        running = self.start(connection)
        return await running if running else None

    async def run(self, connection: Borrowed) -> Mark | None:
        if self._is_djangos:  # On the driver's own, `assertNumQueries` counts none of this.
            return await self.mark(connection.driver)
        if connection.autocommit and not connection.in_transaction:
            return None
        if connection.database == "postgres":
            return await _on_postgres(connection)
        return await self._on_sqlite(connection) if connection.database == "sqlite" else None

    async def _on_sqlite(self, connection: Borrowed) -> Mark:
        driver = connection.driver
        trace = self._traces.setdefault(driver, SqliteTrace(driver))
        tracing = driver.set_trace_callback(trace.see)
        if not isinstance(driver, sqlite3.Connection):  # It is aiosqlite, below SQLAlchemy.
            from sqlalchemy.util import await_only

            await_only(tracing)
        if not connection.in_transaction:
            await connection.execute("BEGIN", ())
        return trace.mark()


async def _on_postgres(connection: Borrowed) -> Mark:
    from psycopg.conninfo import make_conninfo

    prepare, mark = POSTGRES_MARKING
    await connection.execute(prepare, ())
    if info := getattr(connection.driver, "info", None):
        host, port, user, password = info.host, info.port, info.user, info.password
        database = info.dbname
    else:
        # asyncpg has no public way to tell where it is connected.
        address, given = connection.driver._addr, connection.driver._params
        host, port = address.rsplit("/.s.PGSQL.", 1) if isinstance(address, str) else address
        user, password, database = given.user, given.password, given.database
    conninfo = make_conninfo(host=host, port=port, user=user, password=password, dbname=database)
    [(transaction,)] = await connection.execute(mark, ())
    return PostgresMark(conninfo, transaction)
