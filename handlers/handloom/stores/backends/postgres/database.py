"""Reaching PostgreSQL, and listening to it."""

import time
from contextlib import closing, suppress
from threading import Event, Thread
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from handloom._util.clock import ManualClock
from handloom.errors import ConfigError
from handloom.stores.backends.postgres.connection import PostgresConnection, is_pooled
from handloom.stores.backends.postgres.indexes import build_concurrently
from handloom.stores.engine.database import ConnectionLostError, Database, Read, Wake
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Operation, Queries, Query
from handloom.stores.operations import schema

sql = Queries("upkeep")

_DEFAULTS = {
    "application_name": "handloom",
    "connect_timeout": 10,
    # A server that vanishes without a word is noticed in about a quarter of a minute.
    "keepalives_idle": 5,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_TICK = 0.25
"""Seconds between a listener's checks that it should stop, and between wake-ups behind a pooler."""
_SHORTEST_PAUSE = 0.02
"""Seconds. To stop listening for less would cost the server more than it saves."""
_DEAD_ROWS = 20_000
"""Dead rows at which to vacuum. So many add about a fifth of a millisecond to a claim."""
_VACUUM_PAUSE = 5
"""The fewest seconds between two vacuums."""


class PostgresDatabase(Database):
    locks_rows = True
    claims_in_one_statement = True

    def __init__(self, url: str, clock: ManualClock | None) -> None:
        self.dialect = Dialect("postgres", clock)
        self._vacuum_at = 0.0
        given = _parse(url)
        self._parameters: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        address = f"{user}{given.get('host', '')}{port}"
        self.description = f"postgresql://{address}/{given.get('dbname', '')}"

    def connect(self, *, create: bool) -> PostgresConnection:
        try:
            return PostgresConnection(self._open(), self.dialect)
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
        # Raised out here, so that it does not carry the driver's error and its parameters along.
        raise ConnectionLostError(f"cannot connect to {self.description}: {cause}")

    def listen(self, wake: Wake, stop: Event, read: Read) -> None:
        while not stop.is_set():
            with suppress(psycopg.Error), self._open() as connection:
                if is_pooled(connection):
                    break
                while not stop.is_set():
                    stop.wait(_listen_until_pause(connection, wake, stop))
            stop.wait(_TICK)
        # A pooler would hand the listening session to others.
        while not stop.wait(_TICK):
            wake()

    def identify(self) -> Operation[object]:
        [(identity,)] = yield schema.sql.identity.alone()
        return identity

    def build_index(self, create: Query, patience: float) -> bool:
        if rendered := self.dialect.render(create(), "$1"):
            with (
                closing(self.connect(create=False)) as guard,
                closing(self.connect(create=False)) as builder,
            ):
                build_concurrently(rendered.sql, builder, guard, patience)
        return True

    def maintain(self) -> Operation[None]:
        """Vacuum sooner than autovacuum, which looks once a minute.

        Until then every claim steps over the index entries of all the jobs that have moved on.
        """
        if time.monotonic() < self._vacuum_at:
            return
        if (yield sql.needs_vacuum.alone(dead=_DEAD_ROWS, pause=_VACUUM_PAUSE)):
            self._vacuum_at = float("inf")
            Thread(target=self._vacuum, name="handloom-vacuum", daemon=True).start()

    def _vacuum(self) -> None:
        with suppress(psycopg.Error), self._open() as connection:
            connection.execute("VACUUM (SKIP_LOCKED) handloom_jobs")
        self._vacuum_at = time.monotonic() + _VACUUM_PAUSE

    def _open(self) -> psycopg.Connection[Any]:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._parameters)


def _listen_until_pause(connection: psycopg.Connection[Any], wake: Wake, stop: Event) -> float:
    """Listen until `wake` asks for a pause, and return it: each listener slows a notification."""
    connection.execute("LISTEN handloom")
    wake()  # For what was announced while nobody listened.
    pause = 0.0
    while pause < _SHORTEST_PAUSE and not stop.is_set():
        if list(connection.notifies(timeout=_TICK, stop_after=1)):
            pause = wake() or 0.0
    connection.execute("UNLISTEN handloom")
    return pause


def _parse(url: str) -> dict[str, Any]:
    # libpq quotes what it cannot read, and takes the pieces of a password with a bare "@" or "/"
    # for a host, a port or a database, which it would then quote as well.
    with suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(url)
        host, port, database = (str(given.get(key, "")) for key in ("host", "port", "dbname"))
        if "@" not in host[1:] + database and set(port) <= set("0123456789,"):
            return given
    raise ConfigError(
        "the store's PostgreSQL URL cannot be read; it should look like "
        "postgresql://user:password@host:5432/database, with special characters percent-encoded"
    )
