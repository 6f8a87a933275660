"""One of Django's databases, as a store's URL and as a transaction to join."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from asgiref.sync import sync_to_async
from django.core.exceptions import ImproperlyConfigured, SynchronousOnlyOperation
from django.db import connections
from django.db.backends.signals import connection_created
from django.utils.connection import ConnectionProxy

from handloom._util.blocking import in_event_loop
from handloom.jobs.storage import UndecidedConnection
from handloom.jobs.wiring import Wiring


def store_url(alias: str) -> str:
    database: Any = connections[alias]
    if database.vendor == "sqlite":
        name = database.settings_dict["NAME"]
        return "memory://" if database.is_in_memory_db() else f"sqlite:///{Path(name).resolve()}"
    if database.vendor != "postgresql":
        raise ImproperlyConfigured(
            f"Handloom keeps jobs in PostgreSQL or SQLite, and DATABASES[{alias!r}] is "
            f"{database.display_name}; name another with connect(app, database=...)"
        )
    try:
        from psycopg.pq import Conninfo
    except ImportError as error:
        raise ImproperlyConfigured(
            "the store needs psycopg 3 for its own connections, which Django then also prefers "
            'to psycopg2; pip install "handloom[postgres]"'
        ) from error

    of_libpq = {option.keyword.decode() for option in Conninfo.get_defaults()}
    given = database.get_connection_params()
    parameters = {key: value for key, value in given.items() if key in of_libpq and value}
    if role := database.settings_dict["OPTIONS"].get("assume_role"):
        escaped = role.replace("\\", "\\\\").replace(" ", "\\ ")
        parameters["options"] = f"{parameters.get('options', '')} -c role={escaped}".lstrip()
    return f"postgresql://?{urlencode(parameters, quote_via=quote)}"


def begin_with_the_write_lock(alias: str) -> None:
    """Make IMMEDIATE the default transaction mode of a SQLite database that workers write to.

    Under Django's own default, a transaction that reads and then writes fails at once with
    "database is locked" if a worker has written in between.
    """

    def choose_mode(connection: Any, **_: object) -> None:
        if connection.alias == alias and connection.vendor == "sqlite":
            connection.transaction_mode = getattr(connection, "transaction_mode", "") or "IMMEDIATE"

    choose_mode(connections[alias])
    connection_created.connect(choose_mode, weak=False)


class OpenTransaction(UndecidedConnection):
    """Gives the connection that an enqueue joins, if it is inside a transaction."""

    def __init__(self, wiring: Wiring, alias: str, under_tests: Callable[[], bool]) -> None:
        self._wiring = wiring
        self._under_tests = under_tests
        self._alias = alias
        self._connection = ConnectionProxy(connections, alias)

    def __call__(self) -> object:
        # Async code may be inside a block too, but only the ORM's thread knows.
        return self if in_event_loop() else self._of_this_thread()

    async def decide(self, blocking: bool) -> object:
        if blocking:
            raise SynchronousOnlyOperation(
                "a blocking enqueue cannot join Django's transaction from async code; "
                "use `await enqueue(...)` or sync_to_async"
            )
        return await sync_to_async(self._of_this_thread)()

    def _of_this_thread(self) -> object:
        is_test = self._under_tests()
        database = connections[self._alias]
        if database.connection is None or (database.autocommit and not database.in_atomic_block):
            return None
        # No connection of Django's can reach a store in memory, but a test's follows them.
        in_memory = not self._wiring.engine and self._wiring.storage.store.in_memory
        return None if in_memory and not is_test else self._connection
