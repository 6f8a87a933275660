"""Runs a store operation inside the application's own transaction, on whichever driver it uses."""

from importlib import import_module
from typing import TypeVar

from handloom.errors import ConfigError
from handloom.stores.connections.borrowed import Errand
from handloom.stores.dialects import Dialect
from handloom.stores.queries import Operation

T = TypeVar("T")

# Going by the package that a class comes from, no library is imported that is not in use already.
_ADAPTERS = {
    "sqlite3": "sqlite",
    "psycopg": "psycopg",
    "asyncpg": "asyncpg",
    "sqlalchemy": "sqlalchemy",
    "django": "django",
}


async def run_on(
    connection: object, dialect: Dialect, operation: Operation[T], blocking: bool
) -> T:
    """Run all of an operation or none of it, and leave the commit to the application."""
    errand = Errand(dialect, operation, blocking)
    for cls in type(connection).__mro__:
        if adapter := _ADAPTERS.get(cls.__module__.partition(".")[0]):
            running = import_module(f"{__name__}.{adapter}").start(connection, errand)
            if running is not None:
                result: T = await running
                return result
    raise ConfigError(
        f"cannot enqueue on a {type(connection).__module__}.{type(connection).__qualname__}; give "
        "a sqlite3, psycopg, asyncpg, SQLAlchemy or Django connection, or a SQLAlchemy session "
        "(not a pool, an engine, a cursor or a transaction)"
    )
