"""A piece of work for the executor, and how its outcome reaches whoever waits for it."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self

from handloom.stores.engine.queries import Operation
from handloom.stores.errors import StoreUnavailableError


class Task:
    """An operation that is started anew for each try."""

    shares_commit = False
    """Whether it may run in one transaction with others of its class, through `start_together`."""
    in_doubt = False
    """Whether an earlier try may have been committed."""
    is_done = False
    result: Any = None
    error: Exception | None = None
    waiter: Any = None
    """A future of either kind, or a held lock."""
    queued_at = 0.0
    write = True
    is_patient = True
    """Whether it is tried again while the store is locked or away."""
    _committed: Callable[[], None] | None = None
    _first_refused: float | None = None

    def __init__(
        self,
        operation: Callable[[], Operation[Any]],
        *,
        write: bool = True,
        is_patient: bool = True,
        committed: Callable[[], None] | None = None,
    ) -> None:
        self._operation = operation
        self.write = write
        self.is_patient = is_patient
        self._committed = committed

    def start(self) -> Operation[Any]:
        return self._operation()

    @classmethod
    def start_together(cls, tasks: Sequence[Self]) -> Operation[Sequence[Any]]:
        """One operation that does the work of all these tasks, and returns the result of each."""
        raise NotImplementedError

    def doubt(self, may_have_written: bool) -> None:
        if may_have_written:
            self.in_doubt, self.shares_commit = True, False

    def may_wait(self, patience: float, waited: float) -> bool:
        if self._first_refused is None:
            self._first_refused = time.monotonic() - waited
        return self.is_patient and time.monotonic() - self._first_refused < patience

    def succeed(self, result: object) -> None:
        if self._committed is not None:
            self._committed()
        self.result, self.is_done = result, True

    def fail(self, error: Exception) -> None:
        if self.in_doubt and isinstance(error, StoreUnavailableError):
            error = StoreUnavailableError(f"{error}; the write may or may not have been committed")
        self.error, self.is_done = error, True

    def resolve(self) -> None:
        if self.waiter.cancelled():
            return
        if self.error is None:
            self.waiter.set_result(self.result)
        else:
            self.waiter.set_exception(self.error)


def deliver(tasks: Sequence[Task]) -> None:
    """Wake the waiters, and each event loop only once."""
    by_loop: defaultdict[Any, list[Task]] = defaultdict(list)
    for task in tasks:
        if hasattr(task.waiter, "get_loop"):
            by_loop[task.waiter.get_loop()].append(task)
        elif isinstance(task.waiter, Future):
            task.resolve()
        else:
            task.waiter.release()
    for loop, waiting in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting any more.
            loop.call_soon_threadsafe(_resolve, waiting)


def _resolve(tasks: list[Task]) -> None:
    for task in tasks:
        task.resolve()
