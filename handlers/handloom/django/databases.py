"""One of Django's databases, as a store's URL and as a transaction to join."""

import asyncio
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from weakref import WeakKeyDictionary

from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.utils.connection import ConnectionProxy

from handloom.app import BaseApp
from handloom.stores.store import Store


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
    """Gives the connection that an enqueue joins, if it may be inside a transaction."""

    def __init__(self, app: BaseApp, alias: str) -> None:
        self._app = app
        self._alias = alias
        self._connection = ConnectionProxy(connections, alias)
        self._shares: WeakKeyDictionary[Store, bool] = WeakKeyDictionary()

    def __call__(self) -> object:
        app = self._app
        if not app.engine and app.store.description == "memory://":
            return None  # No connection of Django's can reach it.
        if asyncio._get_running_loop():
            # Only the ORM's thread knows whether it is in a block. If not, it commits at once.
            return self._connection if not app.engine and self._shares_database() else None
        database = connections[self._alias]
        in_transaction = database.connection is not None and not database.autocommit
        return self._connection if in_transaction or database.in_atomic_block else None

    def _shares_database(self) -> bool:
        store = self._app.store
        if store not in self._shares:
            self._shares[store] = self._app.store_url == store_url(self._alias)
        return self._shares[store]
