"""`app.store`: the one door to the database, for sync and async callers."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple, cast

from handloom._util.clock import ManualClock
from handloom.stores.engine.database import Wake
from handloom.stores.engine.executor import Executor
from handloom.stores.engine.queries import Operation, single
from handloom.stores.engine.tasks import Insertion, Task
from handloom.stores.host import Host
from handloom.stores.operations import schema
from handloom.stores.records import NewJob, WorkerProfile
from handloom.stores.urls import locate

if TYPE_CHECKING:
    from handloom.stores.session import Session

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Store:
    """Opens on first use, and again after `close`, a fork or a lost connection.

    An operation may be started several times before one try commits, and once more if the reply
    to that commit is lost. With `migrate=False`, nothing is created or changed on opening.
    """

    def __init__(self, url: str, *, clock: ManualClock | None = None, migrate: bool = True) -> None:
        self._database, patience = locate(url, clock)
        self._executor = Executor(self._database, migrate=migrate, patience=patience)
        self._browser = self._executor.sibling()
        self._host = Host(self._database, self._executor)
        self.clock = clock
        self.dialect = self._database.dialect
        self.description = self._database.description
        """Where the store is, with no password."""

    def __repr__(self) -> str:
        return f"Store({self.description!r})"

    async def run(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        """Run an operation as one transaction."""
        return cast(T, await self._queued(Task(partial(operation, *args))))

    def run_sync(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        return cast(T, self._executor.run_sync(Task(partial(operation, *args))))

    async def read(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        """Run an operation that only reads, and so waits for no writer."""
        return cast(T, await self._queued(Task(partial(operation, *args), write=False)))

    def read_sync(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        return cast(T, self._executor.run_sync(Task(partial(operation, *args), write=False)))

    async def browse(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        """As `read`, on a connection of its own, so that a slow search delays no enqueue."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._browser.put(Task(partial(operation, *args), write=False), future)
        return await future

    def browse_sync(self, operation: Callable[[*Ts], Operation[T]], *args: *Ts) -> T:
        return cast(T, self._browser.run_sync(Task(partial(operation, *args), write=False)))

    def insert(self, jobs: Sequence[NewJob]) -> "asyncio.Future[list[str]]":
        """Store jobs atomically and exactly once, in one commit with those of other callers.

        The result has their ids, and for a duplicate that of the job with its unique key.
        """
        return self._queued(Insertion(jobs))

    def insert_sync(self, jobs: Sequence[NewJob]) -> list[str]:
        ids: list[str] = self._executor.run_sync(Insertion(jobs))
        return ids

    async def host(self) -> Host:
        if self._host.identity is None:
            self._host.identity = await self.read(self._database.identify)
        return self._host

    def host_sync(self) -> Host:
        if self._host.identity is None:
            self._host.identity = self.read_sync(self._database.identify)
        return self._host

    def migrate_sync(self) -> list[str]:
        """Bring the schema up to date, and return the migrations that this store has applied."""
        applied = self.run_sync(schema.migrate)
        return self._executor.migrated + applied

    def session(self, profile: WorkerProfile, id: str | None = None) -> "Session":
        """Begin a worker's session, or take up the one with that `id` in order to end it."""
        from handloom.stores.session import Session

        return Session(self._database, self._executor, profile, id)

    def subscribe(self, wake: Wake) -> Callable[[], None]:
        """Have `wake` called, on another thread, when there may be new work. Returns the undo.

        This makes a worker prompt. It must still poll, because a signal can be missed.
        """
        stop = threading.Event()

        def listen() -> None:
            self._database.listen(
                lambda: None if stop.is_set() else wake(),
                stop,
                lambda statement: self.read_sync(single, statement),
            )

        threading.Thread(target=listen, name="handloom-listener", daemon=True).start()
        return stop.set

    def close(self) -> None:
        self._browser.close()
        self._executor.close()

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    def _queued(self, task: Task) -> "asyncio.Future[Any]":
        future = asyncio.get_running_loop().create_future()
        self._executor.put(task, future)
        return future
