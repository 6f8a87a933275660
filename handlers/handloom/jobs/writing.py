"""Where finished rows go: to the store, or into the application's own transaction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from handloom.stores import inserting

if TYPE_CHECKING:
    from handloom.app import BaseApp
    from handloom.dispatch.scope import BaseScope
    from handloom.stores.graphs import Addition
    from handloom.stores.queries import Operation
    from handloom.stores.records import NewJob

T = TypeVar("T")


def connection_for(app: BaseApp, scope: BaseScope | None, given: object) -> object:
    """Return the connection whose transaction an enqueue joins, if there is one."""
    if given is not None:
        return given
    if scope is not None and scope.connection is not None:
        return scope.connection
    return app.default_connection() if app.default_connection else None


async def write_jobs(
    app: BaseApp, jobs: list[NewJob], connection: object, blocking: bool
) -> list[str]:
    """Store jobs that are in no graph. Return their ids: for a duplicate, the existing job's."""
    if connection is not None:
        return await _write_on(connection, app, lambda _: inserting.insert(jobs), blocking)
    return app.store.insert_sync(jobs) if blocking else await app.store.insert(jobs)


async def write_graph(
    app: BaseApp,
    additions: Sequence[Addition],
    batch_id: str | None,
    connection: object,
    blocking: bool,
) -> None:
    from handloom.stores import graphs

    add = partial(graphs.add, additions, batch_id)
    if connection is not None:
        await _write_on(connection, app, lambda sole: add(may_lock=sole), blocking)
    elif blocking:
        app.store.run_sync(add)
    else:
        await app.store.run(add)


async def _write_on(
    connection: object, app: BaseApp, write: Callable[[bool], Operation[T]], blocking: bool
) -> T:
    """`write` is told whether the transaction is the database's sole writer anyway."""
    from handloom.stores.connections import run_on

    host = app.store.host_sync() if blocking else await app.store.host()
    operation = host.visit(write(host.dialect.name == "sqlite"))
    return await run_on(connection, host.dialect, operation, blocking)
