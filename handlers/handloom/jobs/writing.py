"""Where finished rows go: to the store, or into the application's own transaction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from handloom.app import BaseApp
    from handloom.dispatch.scope import BaseScope
    from handloom.stores.engine.queries import Operation
    from handloom.stores.operations.graphs import Addition
    from handloom.stores.records import NewJob

T = TypeVar("T")


class Undecided(ABC):
    """A default connection that cannot tell, without waiting, whether it is in a transaction."""

    @abstractmethod
    async def decide(self, blocking: bool) -> object:
        """Return the connection to join, or `None`."""


def connection_for(app: BaseApp, scope: BaseScope | None, given: object = None) -> object:
    """Return the connection whose transaction a write joins, if there is one."""
    if given is not None:
        return given
    if scope is not None and scope.connection is not None:
        return scope.connection
    return app.default_connection() if app.default_connection else None


async def joined(app: BaseApp, connection: object, blocking: bool) -> object:
    """Settle, just before a write, whether it joins the connection that was found for it."""
    if not app.joins_transactions:
        return None
    return await connection.decide(blocking) if isinstance(connection, Undecided) else connection


async def write_jobs(
    app: BaseApp, jobs: list[NewJob], connection: object, blocking: bool
) -> list[str]:
    """Store jobs that are in no graph. Return their ids: for a duplicate, the existing job's."""
    if connection is None or (connection := await joined(app, connection, blocking)) is None:
        return app.store.insert_sync(jobs) if blocking else await app.store.insert(jobs)
    return await app.store.borrower.insert(connection, jobs, blocking)


async def write_graph(
    app: BaseApp,
    additions: Sequence[Addition],
    batch_id: str | None,
    connection: object,
    blocking: bool,
) -> None:
    from handloom.stores.operations import graphs

    # A transaction that writes to SQLite keeps all other writers out as it is.
    may_lock = connection is None or app.store.dialect.name == "sqlite"
    add = partial(graphs.add, additions, batch_id, may_lock=may_lock)
    await write(app, add, connection, blocking)


async def write(
    app: BaseApp, operation: Callable[[], Operation[T]], connection: object, blocking: bool
) -> T:
    if connection is None or (connection := await joined(app, connection, blocking)) is None:
        return app.store.run_sync(operation) if blocking else await app.store.run(operation)
    return await app.store.borrower.run(connection, operation(), blocking)
