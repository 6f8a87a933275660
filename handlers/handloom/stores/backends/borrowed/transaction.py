"""What is the same on every driver: an operation, made atomic inside someone else's transaction."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from handloom.stores.backends.borrowed.connection import Borrowed, T, Use
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Operation
from handloom.stores.errors import ForeignConnectionError


class Write(Use[T]):
    """One operation, which is given the connection's session as it starts."""

    def __init__(
        self,
        dialect: Dialect,
        start: Callable[[Hashable], Operation[T]],
        blocking: bool,
        savepoint: bool,
    ) -> None:
        self._dialect = dialect
        self._start = start
        self._savepoint = savepoint
        self.blocking = blocking

    async def run(self, connection: Borrowed) -> T:
        if connection.database != self._dialect.name:
            raise ForeignConnectionError(
                f"the connection is to a {connection.database} database, but the store is on "
                f"{self._dialect.name}; no worker would see the job"
            )
        if not self._savepoint:
            return await self._drive(connection)
        begin, keep, undo = self._boundaries(connection)
        await connection.execute(begin, ())
        try:
            result = await self._drive(connection)
            if keep:
                await connection.execute(keep, ())
        except BaseException:
            # On a broken connection this fails too, and would hide the cause.
            with suppress(Exception):
                for statement in undo:
                    await connection.execute(statement, ())
            raise
        return result

    def _boundaries(self, connection: Borrowed) -> tuple[str, str | None, list[str]]:
        """Return the statements that begin, keep and undo the operation's writes."""
        is_sqlite = connection.database == "sqlite"
        # psycopg begins a transaction ahead of any statement, and sqlite3 only ahead of some.
        if connection.in_transaction or not (connection.autocommit or is_sqlite):
            release = "RELEASE SAVEPOINT handloom"
            return "SAVEPOINT handloom", release, ["ROLLBACK TO SAVEPOINT handloom", release]
        begin = "BEGIN IMMEDIATE" if is_sqlite else "BEGIN"
        return begin, "COMMIT" if connection.autocommit else None, ["ROLLBACK"]

    async def _drive(self, connection: Borrowed) -> T:
        operation = self._start(_session_of(connection.driver))
        try:
            statement = next(operation)
            while True:
                rendered = self._dialect.render(statement, connection.style)
                rows = await connection.execute(*rendered) if rendered else []
                statement = operation.send(rows)
        except StopIteration as stop:
            result: T = stop.value
            return result


def _session_of(driver: Any) -> Hashable:
    """Tell a connection to PostgreSQL from every other, if the driver can.

    An object's address and a server's process id are each used again, but not both at once.
    """
    if hasattr(driver, "get_server_pid"):  # asyncpg. Its pool makes a new proxy for each loan.
        return id(driver.get_settings()), driver.get_server_pid()
    libpq = getattr(driver, "pgconn", None) or getattr(driver, "info", None)
    pid = getattr(libpq, "backend_pid", None)
    return pid and (id(driver), pid)
