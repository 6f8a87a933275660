"""Checks that the application's connection leads to the store, and hands it to an adapter."""

import re
from collections.abc import Callable, Hashable
from functools import partial
from typing import cast

from handloom.errors import ConfigError
from handloom.stores.backends.borrowed.connection import T
from handloom.stores.backends.borrowed.transaction import Write
from handloom.stores.engine.database import Database
from handloom.stores.engine.executor import Executor
from handloom.stores.engine.queries import Operation
from handloom.stores.engine.tasks import Task
from handloom.stores.errors import ForeignConnectionError
from handloom.stores.operations import inserting, schema
from handloom.stores.records import NewJob

_MOST_SESSIONS = 10_000
"""Connections to remember. Some applications open one for each request."""


class Borrower:
    """Writes to one store through the application's connections."""

    def __init__(
        self, database: Database, executor: Executor, prepare: Callable[[], Operation[object]]
    ) -> None:
        self._database = database
        self._executor = executor
        self._prepare = prepare
        self._identity = database.known_identity()
        self._schemas: dict[Hashable, str | None] = {}
        """The store's schema in each session that has led to it, from the second time on."""
        self.announcer = database.announcer(executor.submit)

    async def run(
        self,
        connection: object,
        operation: Operation[T],
        blocking: bool,
        savepoint: bool = True,
        plain: NewJob | None = None,
    ) -> T:
        """Run all of an operation or none of it, and leave the commit to the application.

        If all that it does is to insert a `plain` job, a single statement may take its place.
        """
        if self._identity is None:
            ask = self._identify()
            found = self._executor.run_sync(ask) if blocking else await self._executor.run(ask)
            self._identity = found.store
        checked = partial(self._checked, operation, plain)
        running = Write(self._database.dialect, checked, blocking, savepoint).start(connection)
        if running is None:
            raise ConfigError(
                f"cannot enqueue on a {type(connection).__module__}.{type(connection).__qualname__}"
                "; give a sqlite3, psycopg, psycopg2, asyncpg, SQLAlchemy or Django connection, or "
                "a SQLAlchemy session (not a pool, an engine, a cursor or a transaction)"
            )
        self.announcer.expect()
        result, transaction = await running
        if transaction is not None:
            self.announcer.watch(transaction)
        return result

    async def insert(self, connection: object, jobs: list[NewJob], blocking: bool) -> list[str]:
        """Insert jobs. After a conflict over a unique key, the transaction is as it was."""
        has_keys = any(job.unique_key for job in jobs)
        # One plain job is one statement, and many savepoints in a transaction slow PostgreSQL down.
        savepoint = has_keys or len(jobs) > 1 or not self._database.locks_rows
        plain = jobs[0] if inserting.is_one_plain_job(jobs) else None
        return await self.run(connection, inserting.insert(jobs), blocking, savepoint, plain)

    def _identify(self) -> Task:
        return Task(self._database.identify, write=False)

    def _checked(
        self, operation: Operation[T], plain: NewJob | None, session: Hashable
    ) -> Operation[tuple[T, str | None]]:
        """Check that the connection leads to the store, then run. Also return the transaction."""
        if plain and (name := self._schemas.get(session)):
            for (transaction,) in (yield inserting.insert_if_store(plain, self._identity, name)):
                return cast(T, [plain.id]), transaction
        found, transaction = yield from self._database.identify()
        if self._database.known_identity() is None:
            if found != self._identity:  # It changes when the server restarts.
                self._identity = self._executor.run_sync(self._identify()).store
        elif found == self._identity:
            # The store may never have been opened, and cannot be while the application holds
            # SQLite's one write lock.
            yield from self._prepare()
        if found != self._identity:
            raise ForeignConnectionError(
                "the connection leads to another database than the store "
                f"({self._database.description}), so no worker would see the job"
            )
        if plain and session:
            yield from self._remember(session)
        return (yield from operation), transaction

    def _remember(self, session: Hashable) -> Operation[None]:
        """A session stays in its database, so a later insert can make the check by itself."""
        if session not in self._schemas:  # One that is used only once pays for no look-up.
            if len(self._schemas) >= _MOST_SESSIONS:
                self._schemas.clear()
            self._schemas[session] = None
        elif self._schemas.get(session) is None:
            [(name,)] = yield schema.sql.own_schema()
            self._schemas[session] = name if re.fullmatch(r"\w+", name, re.ASCII) else ""
