"""The event loop's default executor, which keeps each job's threads apart.

Outside a job, it passes everything on to the executor that the loop had.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from handloom.jobs.execution import Execution, running

T = TypeVar("T")


class _Pool(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(thread_name_prefix="handloom-to-thread")
        self.calls: set[Future[Any]] = set()


class DefaultExecutor(ThreadPoolExecutor):
    """Lends a pool to each attempt that calls `asyncio.to_thread`.

    So the worker knows which calls an attempt has left running, and they hold up no other job's.
    """

    def __init__(self, previous: ThreadPoolExecutor | None) -> None:
        super().__init__()  # asyncio takes only this class of executor.
        self._previous = previous or ThreadPoolExecutor(thread_name_prefix="asyncio")
        self.lent: dict[Execution, _Pool] = {}
        self._idle: list[_Pool] = []

    @classmethod
    def of_running_loop(cls) -> "DefaultExecutor":
        loop = asyncio.get_running_loop()
        # asyncio has no getter. Without this name, other callers get a pool of the usual size.
        executor = getattr(loop, "_default_executor", None)
        if not isinstance(executor, cls):
            executor = cls(executor)
            loop.set_default_executor(executor)
        return executor

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        attempt = running.get()
        if attempt is None or attempt.finished:
            return self._previous.submit(fn, *args, **kwargs)
        if attempt not in self.lent:
            self.lent[attempt] = self._idle.pop() if self._idle else _Pool()
        pool = self.lent[attempt]
        call = pool.submit(fn, *args, **kwargs)
        pool.calls.add(call)
        call.add_done_callback(pool.calls.discard)
        return call

    def take_back(self, attempt: Execution) -> list[Future[Any]]:
        """End a loan, if there is one, and return the calls that have not ended."""
        if (pool := self.lent.pop(attempt, None)) is None:
            return []
        if calls := [call for call in list(pool.calls) if not call.done()]:
            pool.shutdown(wait=False)
        else:
            self._idle.append(pool)
        return calls

    def close_idle_pools(self) -> None:
        while self._idle:
            self._idle.pop().shutdown(wait=False)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.close_idle_pools()
        self._previous.shutdown(wait, cancel_futures=cancel_futures)
