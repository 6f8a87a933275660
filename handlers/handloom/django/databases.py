"""Django's databases: as a store's URL, as a transaction to join, and around each job."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core.exceptions import ImproperlyConfigured
from django.db import close_old_connections, connections, reset_queries
from django.utils.connection import ConnectionProxy

from handloom.app import BaseApp


def store_url(alias: str) -> str:
    """Read when the store opens, by which time a test runner has put its own database there."""
    database: Any = connections[alias]
    if database.vendor == "sqlite":
        name = database.settings_dict["NAME"]
        return "memory://" if database.is_in_memory_db() else f"sqlite:///{Path(name).resolve()}"
    if database.vendor != "postgresql":
        raise ImproperlyConfigured(
            f"Handloom keeps jobs in PostgreSQL or SQLite, and DATABASES[{alias!r}] is "
            f"{database.display_name}; name another with connect(app, database=...)"
        )
    from psycopg.pq import Conninfo

    of_libpq = {option.keyword.decode() for option in Conninfo.get_defaults()}
    given = database.get_connection_params()
    parameters = {key: value for key, value in given.items() if key in of_libpq and value}
    if role := database.settings_dict["OPTIONS"].get("assume_role"):
        escaped = role.replace("\\", "\\\\").replace(" ", "\\ ")
        parameters["options"] = f"{parameters.get('options', '')} -c role={escaped}".lstrip()
    return f"postgresql://?{urlencode(parameters, quote_via=quote)}"


class OpenTransaction:
    """Gives the connection that an enqueue joins, if it is inside a transaction."""

    def __init__(self, app: BaseApp, alias: str) -> None:
        self._app = app
        self._alias = alias
        self._connection = ConnectionProxy(connections, alias)

    def __call__(self) -> object:
        if self._app.engine is None and self._app.store_url == "memory://":
            return None  # No connection of Django's can reach it.
        if asyncio._get_running_loop():
            # Only the ORM's thread knows whether it is in a block. If not, it commits at once.
            shares_database = not self._app.engine and self._app.store_url == store_url(self._alias)
            return self._connection if shares_database else None
        database = connections[self._alias]
        in_transaction = database.connection is not None and not database.autocommit
        return self._connection if in_transaction or database.in_atomic_block else None


def on_a_thread() -> Iterator[None]:
    """Treat a sync job's connections as Django treats a request's."""
    reset_queries()
    close_old_connections()
    try:
        yield
    finally:
        close_old_connections()


async def on_the_loop() -> AsyncIterator[None]:
    """Give an async job's ORM calls a thread, and so connections, that no other job shares."""
    async with ThreadSensitiveContext():  # type: ignore[no-untyped-call]
        try:
            yield
        finally:
            await sync_to_async(connections.close_all)()
