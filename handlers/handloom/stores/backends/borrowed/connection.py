"""The application's connection in one form, whichever library it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, NamedTuple, TypeVar

from handloom.errors import ConfigError
from handloom.stores.engine.dialects import Style
from handloom.stores.engine.queries import Rows

T = TypeVar("T")

_LIBRARIES = ("sqlite3", "psycopg", "psycopg2", "asyncpg", "sqlalchemy", "django")
"""Each has an adapter here, in the module of its name."""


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
    driver: Any
    """The driver's own connection, below any of SQLAlchemy's or Django's."""


class Use(ABC, Generic[T]):
    """Something to do with a connection, once its library's adapter has described it."""

    blocking: bool

    @abstractmethod
    async def run(self, connection: Borrowed) -> T: ...

    def start(self, connection: object) -> Awaitable[T] | None:
        """Return `None` for an object that is no connection of a known library."""
        if (library := library_of(connection)) is None:
            return None
        running: Awaitable[T] | None = _adapter(library).start(connection, self)
        return running

    def refuse_if_blocking(self, connection: object) -> None:
        if self.blocking:
            raise ConfigError(
                f"{type(connection).__name__} is async, so it cannot serve a blocking call; "
                "use `await enqueue(...)` and `async with batch`"
            )


@cache
def _adapter(library: str) -> ModuleType:
    return import_module(f"{__package__}.{library}")


def library_of(connection: object) -> str | None:
    """Go by the package of its class, so as to import no library that is not in use."""
    for cls in type(connection).__mro__:
        if (package := cls.__module__.partition(".")[0]) in _LIBRARIES:
            return package
    return None


def transaction_state(driver: Any) -> tuple[bool, bool]:
    """Return `in_transaction` and `autocommit` for a connection of sqlite3 or either psycopg."""
    if hasattr(driver, "in_transaction"):
        # Python 3.12 added `autocommit`. While that is not a bool, `isolation_level` rules.
        mode = getattr(driver, "autocommit", None)
        return driver.in_transaction, mode if type(mode) is bool else driver.isolation_level is None
    libpq = getattr(driver, "pgconn", None)
    if libpq and libpq.pipeline_status:
        raise ConfigError(
            "cannot enqueue on a connection in psycopg's pipeline mode, since an enqueue needs "
            "each answer before it goes on; enqueue before or after the `pipeline()` block, in "
            "the same transaction"
        )
    return (libpq or driver.info).transaction_status != 0, driver.autocommit


async def fetch(cursor: Any, sql: str, values: Sequence[Any]) -> Rows:
    """Run a statement on a new DB-API cursor, and close that."""
    try:
        cursor.execute(sql, values)
        return list(cursor.fetchall()) if cursor.description else []
    finally:
        cursor.close()
