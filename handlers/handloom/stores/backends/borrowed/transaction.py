"""What is the same on every driver: an operation, made atomic inside someone else's transaction."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from handloom.errors import ConfigError
from handloom.stores.engine.dialects import Dialect, Style
from handloom.stores.engine.queries import Operation, Rows
from handloom.stores.errors import ForeignConnectionError

T = TypeVar("T")


class Borrowed(NamedTuple):
    """The application's connection, as it stands when an enqueue begins."""

    database: str
    """`sqlite`, `postgres`, or a library's name for some other database."""
    style: Style
    execute: Callable[[str, Sequence[Any]], Awaitable[Rows]]
    """With a sync driver this blocks, and never suspends."""
    in_transaction: bool
    autocommit: bool
    """Whether a statement outside a transaction commits by itself."""
    session: Hashable = None
    """Tells this connection to PostgreSQL from every other, if the driver can."""


class Write(Generic[T]):
    """One operation, which a driver's adapter runs once it has described the connection."""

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

    def refuse_if_blocking(self, connection: object) -> None:
        if self.blocking:
            raise ConfigError(
                f"{type(connection).__name__} is async, so it cannot serve a blocking call; "
                "use `await enqueue(...)` and `async with batch`"
            )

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
        operation = self._start(connection.session)
        try:
            statement = next(operation)
            while True:
                rendered = self._dialect.render(statement, connection.style)
                rows = await connection.execute(*rendered) if rendered else []
                statement = operation.send(rows)
        except StopIteration as stop:
            result: T = stop.value
            return result


def transaction_state(driver: Any) -> tuple[bool, bool]:
    """Return `in_transaction` and `autocommit` for a connection of sqlite3 or either psycopg."""
    if hasattr(driver, "in_transaction"):
        # Python 3.12 added `autocommit`. While that is not a bool, `isolation_level` rules.
        mode = getattr(driver, "autocommit", None)
        return driver.in_transaction, mode if type(mode) is bool else driver.isolation_level is None
    if hasattr(driver, "pgconn") and driver.pgconn.pipeline_status:
        raise ConfigError(
            "cannot enqueue on a connection in psycopg's pipeline mode, since an enqueue needs "
            "each answer before it goes on; enqueue before or after the `pipeline()` block, in "
            "the same transaction"
        )
    return driver.info.transaction_status != 0, driver.autocommit


def session_of(driver: Any) -> Hashable:
    """An object's address and a server's process id are each used again, but not both at once."""
    if hasattr(driver, "get_server_pid"):  # asyncpg. Its pool makes a new proxy for each loan.
        return id(driver.get_settings()), driver.get_server_pid()
    pid = getattr(getattr(driver, "info", None), "backend_pid", None)
    return pid and (id(driver), pid)


async def fetch(cursor: Any, sql: str, values: Sequence[Any]) -> Rows:
    """Run a statement on a new DB-API cursor, and close that."""
    try:
        cursor.execute(sql, values)
        return list(cursor.fetchall()) if cursor.description else []
    finally:
        cursor.close()
