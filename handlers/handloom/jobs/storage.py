"""Where an app's rows go: to its store, or into the application's own transaction."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType
from typing import ClassVar, TypeVar

from handloom._util.clock import ManualClock
from handloom._util.micros import micros
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import graphs
from handloom.stores.records import NewJob
from handloom.stores.store import Store

T = TypeVar("T")

LENT: ContextVar[Mapping[ScopeState, object]] = ContextVar(
    "handloom_lent", default=MappingProxyType({})
)
"""The connections that `publish(connection=)` lends to its handlers, by scope.

A scope cannot hold them itself, since other tasks may be using it at the same time.
"""


def connection_of(scope: ScopeState) -> object:
    return LENT.get().get(scope, scope.connection)


class UndecidedConnection(ABC):
    """A default connection that cannot tell, without waiting, whether it is in a transaction."""

    @abstractmethod
    async def decide(self, blocking: bool) -> object:
        """Return the connection to join, or `None`."""


class Storage:
    """One app's store, opened on first use, and the rules for what is written to it."""

    harnessed: ClassVar[list["Storage"]] = []
    """Those of the test harnesses that are open."""

    def __init__(
        self,
        url: str | None,
        default_url: Callable[[], str],
        *,
        package: str,
        max_job_bytes: int,
        data_as_strings: bool,
        clock: ManualClock | None,
    ) -> None:
        self.max_job_bytes = max_job_bytes
        self.data_as_strings = data_as_strings
        self.clock = clock
        self.default_url = default_url
        """Finds the store when neither the app nor the environment names one."""
        self.default_connection: Callable[[], object] | None = None
        """Finds the connection that an enqueue joins when neither it nor its scope names one."""
        self.before_opening: Callable[[], None] | None = None
        """May raise, to say why this app has no use for a store."""
        self._package = package
        self._url = url
        self._store: Store | None = None
        self._opening = threading.Lock()

    @property
    def named_url(self) -> str | None:
        """The store that the app names, or else the environment."""
        return (os.environ.get("HANDLOOM_STORE") or None) if self._url is None else self._url

    @property
    def url(self) -> str:
        return self.default_url() if (named := self.named_url) is None else named

    @property
    def store(self) -> Store:
        if self._store is None:
            with self._opening:
                self._store = self._store or self._open()
        return self._store

    @property
    def is_open(self) -> bool:
        return self._store is not None

    def now(self) -> int:
        """Return the store's time in microseconds. With no store open, it is this machine's."""
        return self._store.now() if self._store else micros((self.clock or time).time())

    def _open(self) -> Store:
        if self.before_opening:
            self.before_opening()
        return Store(self.url, clock=self.clock)

    def use(self, url: str) -> None:
        """Switch to another store."""
        self._url = url
        self.close_sync()

    async def close(self) -> None:
        """Close the store. Later use opens it anew."""
        store, self._store = self._store, None
        if store:
            await store.aclose()

    def close_sync(self) -> None:
        store, self._store = self._store, None
        if store:
            store.close()

    def is_shared_with(self, other: "Storage") -> bool:
        return self is other or self.url == other.url != "memory://"

    def connection_for(self, scope: ScopeState | None, given: object = None) -> object:
        """Return the connection whose transaction a write joins, if there is one."""
        if self.harnessed:
            self._check_no_harness_is_bypassed()
        if given is not None:
            return given
        if scope is not None and (connection := connection_of(scope)) is not None:
            return connection
        return self.default_connection() if self.default_connection else None

    def _check_no_harness_is_bypassed(self) -> None:
        """Keep a test's jobs out of the real store of an app that its harness was not given."""
        harnessed = [each for each in self.harnessed if each._package == self._package]
        if harnessed and not any(map(self.is_shared_with, harnessed)) and self.url != "memory://":
            raise ConfigError(
                "a harness is open for another instance of this App, so this would reach the real "
                "store; give the harness this instance, as in Harness(shop.main.app), or name it "
                "as `app` in [tool.handloom] for the `harness` fixture"
            )

    async def joined(self, connection: object, blocking: bool) -> object:
        """Decide, just before a write, whether it joins the connection that was found for it."""
        if isinstance(connection, UndecidedConnection):
            return await connection.decide(blocking)
        return connection

    async def write_jobs(self, jobs: list[NewJob], connection: object, blocking: bool) -> list[str]:
        """Store jobs that are in no graph. Return their ids, or those of jobs they duplicate."""
        if connection is None or (connection := await self.joined(connection, blocking)) is None:
            return self.store.insert_sync(jobs) if blocking else await self.store.insert(jobs)
        return await self.store.borrower.insert(connection, jobs, blocking)

    async def write_graph(
        self,
        additions: Sequence[graphs.Addition],
        batch_id: str | None,
        connection: object,
        blocking: bool,
    ) -> None:
        await self.change_graphs(partial(graphs.add, additions, batch_id), connection, blocking)

    async def change_graphs(
        self, operation: Callable[..., Operation[T]], connection: object, blocking: bool
    ) -> T:
        """Run an operation, and tell it whether it may take the lock that all graphs share."""
        connection = await self.joined(connection, blocking)
        # Where writers do not lock rows, the caller's transaction keeps all others out as it is.
        may_lock = connection is None or not self.store.locks_rows
        return await self.write(partial(operation, may_lock=may_lock), connection, blocking)

    async def write(
        self, operation: Callable[[], Operation[T]], connection: object, blocking: bool
    ) -> T:
        if connection is None or (connection := await self.joined(connection, blocking)) is None:
            return self.store.run_sync(operation) if blocking else await self.store.run(operation)
        return await self.store.borrower.run(connection, operation(), blocking)

    async def read(self, operation: Callable[[], Operation[T]], blocking: bool) -> T:
        return self.store.read_sync(operation) if blocking else await self.store.read(operation)
