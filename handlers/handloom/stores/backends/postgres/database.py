"""The store on PostgreSQL."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from threading import Event, Thread
from typing import Any

import psycopg

from handloom._util.clock import ManualClock
from handloom.stores.backends.postgres.announcer import PostgresAnnouncer
from handloom.stores.backends.postgres.connection import PostgresConnection
from handloom.stores.backends.postgres.indexes import build_concurrently
from handloom.stores.backends.postgres.listener import Listener
from handloom.stores.backends.postgres.parameters import read_url, with_defaults
from handloom.stores.backends.postgres.wire import Wire
from handloom.stores.engine.database import ConnectionLostError, Database, Hold, Identity, Wake
from handloom.stores.engine.dialects import Dialect
from handloom.stores.engine.queries import Operation, Queries, Query
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import StoreError
from handloom.stores.operations import schema

sql = Queries("upkeep")

_DEAD_ROWS = 20_000
"""Dead rows at which to vacuum. So many add about a fifth of a millisecond to a claim."""
_VACUUM_PAUSE = 5
"""The fewest seconds between two vacuums."""


class PostgresDatabase(Database):
    locks_rows = True
    claims_in_one_statement = True

    def __init__(self, url: str, clock: ManualClock | None, patience: float) -> None:
        self.dialect = Dialect("postgres", clock)
        self._vacuum_at = 0.0
        self._dead_before = 0
        self._patience = patience
        given = read_url(url)
        self._parameters = with_defaults(given, patience)
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        address = f"{user}{given.get('host', '')}{port}"
        self.description = f"postgresql://{address}/{given.get('dbname', '')}"

    def connect(self, *, create: bool) -> PostgresConnection:
        return PostgresConnection(self._open(), self.dialect)

    def listen(self, wake: Wake, stop: Event, hold: Hold) -> None:
        Listener(wake, hold).run(stop)

    def announcer(self, submit: Callable[[Task], Future[Any]]) -> PostgresAnnouncer:
        return PostgresAnnouncer(submit)

    def identify(self) -> Operation[Identity]:
        [row] = yield schema.sql.identity.alone()
        return Identity(*row)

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

        It waits until no transaction can see the rows that were dead when it first fell due.
        """
        if time.monotonic() < self._vacuum_at:
            return
        if not (yield sql.needs_vacuum.alone(dead=_DEAD_ROWS, pause=_VACUUM_PAUSE)):
            self._dead_before = 0
            return
        [(upcoming, oldest)] = yield sql.horizon.alone()
        self._dead_before = self._dead_before or upcoming
        if oldest >= self._dead_before:
            self._vacuum_at, self._dead_before = float("inf"), 0
            Thread(target=self._vacuum, name="handloom-vacuum", daemon=True).start()

    def _vacuum(self) -> None:
        with suppress(StoreError), closing(self._open()) as wire:
            wire.run("VACUUM (SKIP_LOCKED) handloom_jobs")
        self._vacuum_at = time.monotonic() + _VACUUM_PAUSE

    def _open(self) -> Wire:
        began = time.monotonic()
        try:
            wire = Wire(self._parameters, self._patience)
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
        else:
            wire.detect_pooler()
            return wire
        # Raised out here, so that it does not carry the driver's error and its parameters along.
        raise ConnectionLostError(
            f"cannot connect to {self.description}: {cause}", time.monotonic() - began
        )
