"""Runs a store operation inside the application's own transaction, on whichever driver it uses."""

from importlib import import_module

from handloom.errors import ConfigError
from handloom.stores.backends.borrowed.borrowed import Errand, T
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import inserting
from handloom.stores.records import NewJob
from handloom.stores.store import Store

# Going by the package that a class comes from, no library is imported that is not in use already.
_ADAPTERS = {
    "sqlite3": "sqlite",
    "psycopg": "psycopg",
    "asyncpg": "asyncpg",
    "sqlalchemy": "sqlalchemy",
    "django": "django",
}
_CONFLICTS = ("40001", "40P01")
"""PostgreSQL's serialization failure and deadlock."""


async def run_on(
    connection: object,
    store: Store,
    operation: Operation[T],
    blocking: bool,
    savepoint: bool = True,
) -> T:
    """Run all of an operation or none of it, and leave the commit to the application."""
    for cls in type(connection).__mro__:
        if adapter := _ADAPTERS.get(cls.__module__.partition(".")[0]):
            host = store.host_sync() if blocking else await store.host()
            errand = Errand(host.dialect, host.visit(operation), blocking, savepoint)
            running = import_module(f"{__name__}.{adapter}").start(connection, errand)
            if running is None:
                break
            result: T = await running
            return result
    raise ConfigError(
        f"cannot enqueue on a {type(connection).__module__}.{type(connection).__qualname__}; give "
        "a sqlite3, psycopg, asyncpg, SQLAlchemy or Django connection, or a SQLAlchemy session "
        "(not a pool, an engine, a cursor or a transaction)"
    )


async def insert_on(
    connection: object, store: Store, jobs: list[NewJob], blocking: bool
) -> list[str]:
    """Insert jobs. A unique key never costs the application its transaction."""
    has_keys = any(job.unique_key for job in jobs)
    # One plain job is one statement, and many savepoints in a transaction slow PostgreSQL down.
    savepoint = has_keys or len(jobs) > 1 or store.dialect.name == "sqlite"
    try:
        return await run_on(connection, store, inserting.insert(jobs), blocking, savepoint)
    except Exception as error:
        if not (has_keys and _is_conflict(error)):
            raise
    # The key's holder is newer than this transaction's snapshot, or is waiting for it. Either way
    # it cannot be held back, and a second job is safer than a missed change.
    for job in jobs:
        job.unique_key = None
    return await run_on(connection, store, inserting.insert(jobs), blocking)


def _is_conflict(error: BaseException | None) -> bool:
    # SQLAlchemy and Django raise errors of their own from the driver's.
    while error is not None and getattr(error, "sqlstate", None) not in _CONFLICTS:
        error = error.__cause__
    return error is not None
