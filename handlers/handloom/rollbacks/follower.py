"""Writes to the store what its borrower would have written on the application's connection."""

import threading
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any, TypeVar, cast

from handloom.rollbacks import undo
from handloom.rollbacks.marking import Marking
from handloom.rollbacks.marks import Mark, SqliteTrace, fates
from handloom.stores.engine.queries import Operation
from handloom.stores.engine.tasks import Task
from handloom.stores.operations import inserting
from handloom.stores.records import NewJob
from handloom.stores.store import Store

T = TypeVar("T")


def follow_transactions(store: Store) -> "Follower":
    """Put a follower in front of a store's methods, unless one is there already."""
    if "follower" not in vars(store):
        follower = vars(store)["follower"] = Follower(store)
        vars(store.borrower).update(insert=follower.insert, run=follower.run)
        for name in ("insert", "run", "read", "read_separately"):
            for method in (name, f"{name}_sync"):
                vars(store)[method] = partial(follower.call, getattr(store, method))
    return cast("Follower", vars(store)["follower"])


class Follower:
    def __init__(self, store: Store) -> None:
        self._executor = store.executor
        self._traces: dict[object, SqliteTrace] = {}
        self._numbers = count()
        self._open: dict[int, Mark] = {}
        """The marks whose transactions have not ended, by the number of their write."""
        self._lock = threading.Lock()

    async def insert(self, connection: object, jobs: list[NewJob], blocking: bool) -> list[str]:
        # Only a unique key makes an insert depend on other jobs, and catching up may take a while.
        if any(job.unique_key for job in jobs):
            self.catch_up()
        return await self._write(connection, inserting.insert(jobs), blocking)

    async def run(self, connection: object, operation: Operation[T], blocking: bool) -> T:
        self.catch_up()
        return await self._write(connection, operation, blocking)

    async def _write(self, connection: object, operation: Operation[T], blocking: bool) -> T:
        mark = await Marking(self._traces, blocking).mark(connection)
        with self._lock:
            if mark is None:
                return self._perform(operation)
            number = next(self._numbers)
            result = self._perform(undo.recorded(number, operation))
            self._open[number] = mark
            return result

    def call(self, method: Callable[..., T], *arguments: Any) -> T:
        self.catch_up()
        return method(*arguments)

    def catch_up(self) -> None:
        """Undo the writes that have been rolled back, latest first."""
        with self._lock:
            found = fates(self._open.values())
            for number, mark in reversed([*self._open.items()]):
                if found[mark] == "aborted":
                    self._perform(undo.undo(number))
                if found[mark] != "in progress":
                    del self._open[number]

    def _perform(self, operation: Operation[T]) -> T:
        result: T = self._executor.run_sync(Task(lambda: operation))
        return result
