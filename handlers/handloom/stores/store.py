"""The entry to the database, for sync and async callers."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar, TypeVarTuple, cast

from handloom._util.clock import ManualClock
from handloom.stores.backends.borrowed.borrower import Borrower
from handloom.stores.engine.database import Wake
from handloom.stores.engine.executor import Executor
from handloom.stores.engine.queries import Operation
from handloom.stores.engine.tasks import Task
from handloom.stores.operations import common, schema
from handloom.stores.operations.inserting import Insertion
from handloom.stores.records import NewJob
from handloom.stores.urls import locate

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Store:
    """Opens on first use, and again after `close`, a fork or a lost connection.

    An operation may be started several times before one try commits, and once more if the reply
    to that commit is lost. With `migrate=False`, nothing is created or changed on opening.
    """

    def __init__(self, url: str, *, clock: ManualClock | None = None, migrate: bool = True) -> None:
        self.database, patience = locate(url, clock)
        prepare = schema.migrate if migrate else schema.require_current
        in_steps = partial(schema.migrate_in_steps, self.database, patience)
        on_connect = in_steps if migrate else lambda perform: perform(prepare())
        self.executor = Executor(self.database, on_connect, create=migrate, patience=patience)
        self._reader = self.executor.sibling()
        self.borrower = Borrower(self.database, self.executor, prepare)
        """Writes inside the application's own transaction."""
        self.clock = clock
        self.dialect = self.database.dialect
        self.description = self.database.description
        """Where the store is, with no password."""
        self.in_memory = self.database.in_memory
        """Whether it lives in this object alone, so that no other connection can reach it."""
        self.locks_rows = self.database.locks_rows
        """Whether writers run side by side. Otherwise, one that writes keeps all the others out."""
        self._ahead_of_monotonic: int | None = None

    def __repr__(self) -> str:
        return f"Store({self.description!r})"

    def now(self) -> int:
        """Return the store's time without asking it, from the last `read_clock` if need be."""
        if (moment := self.dialect.now()) is not None:
            return moment
        if self._ahead_of_monotonic is None:
            return time.time_ns() // 1000
        return time.monotonic_ns() // 1000 + self._ahead_of_monotonic

    def read_clock(self) -> Operation[None]:
        """Learn the server's time, where that is the store's."""
        if self.dialect.now() is None:
            self._ahead_of_monotonic = (yield from common.now()) - time.monotonic_ns() // 1000

    async def run(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        """Run an operation as one transaction."""
        return cast(T, await self.executor.run(Task(partial(operation, *args))))

    def run_sync(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        return cast(T, self.executor.run_sync(Task(partial(operation, *args))))

    async def read(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        """Run an operation that only reads, and so waits for no writer."""
        return cast(T, await self.executor.run(Task(partial(operation, *args), write=False)))

    def read_sync(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        return cast(T, self.executor.run_sync(Task(partial(operation, *args), write=False)))

    async def read_separately(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        """As `read`, on a connection of its own, so that a slow search delays no enqueue."""
        return cast(T, await self._reader.run(Task(partial(operation, *args), write=False)))

    def read_separately_sync(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        return cast(T, self._reader.run_sync(Task(partial(operation, *args), write=False)))

    def insert(self, jobs: Sequence[NewJob]) -> "asyncio.Future[list[str]]":
        """Store jobs atomically and exactly once, in one commit with those of other callers.

        The result has their ids, and for a duplicate that of the job with its unique key.
        """
        return self.executor.run(Insertion(jobs))

    def insert_sync(self, jobs: Sequence[NewJob]) -> list[str]:
        ids: list[str] = self.executor.run_sync(Insertion(jobs))
        return ids

    def migrate_sync(self) -> list[str]:
        """Bring the schema up to date, and return the migrations that this store has applied."""
        applied = self.run_sync(schema.migrate)
        return self.executor.migrated + applied

    def subscribe(self, wake: Wake, executor: Executor) -> Callable[[], None]:
        """Have `wake` called, on another thread, when there may be new work. Returns the undo.

        This makes a worker prompt. It must still poll, because a signal can be missed. The listener
        shares the connection of `executor`, which should seldom be busy, and closes it at the end.
        """
        stop = threading.Event()

        def listen() -> None:
            self.database.listen(lambda: None if stop.is_set() else wake(), stop, executor.hold)
            if executor is not self.executor:
                executor.close()  # Or notifications would pile up unread.

        threading.Thread(target=listen, name="handloom-listener", daemon=True).start()
        return stop.set

    def close(self) -> None:
        """Returns within seconds. Work that takes longer goes on, and closes as it ends."""
        self.borrower.announcer.close()
        self._reader.close()
        self.executor.close()

    async def aclose(self) -> None:
        # The loop's own threads may all be taken by the application.
        with ThreadPoolExecutor(1) as thread:
            await asyncio.wrap_future(thread.submit(self.close))
