"""Keeps what a job starts on the event loop from harming the loop's other users.

Outside a job, the task factory and the executor pass everything on to those that the loop had.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from handloom.jobs.execution import Execution, running
from handloom.jobs.steps import CALLS
from handloom.worker.exceptions import TaskExit
from handloom.worker.steps import tasks

T = TypeVar("T")


def contain_task_exits() -> None:
    """Have a task that a job starts fail, and not end the loop, by `SystemExit` and its like."""
    loop = asyncio.get_running_loop()
    if not isinstance(factory := loop.get_task_factory(), _TaskFactory):
        loop.set_task_factory(_TaskFactory(factory))


class _TaskFactory:
    def __init__(self, previous: Callable[..., Any] | None) -> None:
        self._previous = previous

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
        in_job = running.get() is not None and asyncio.iscoroutine(coroutine)
        caller = tasks.child_for(coroutine) if in_job else None
        body = _contained(coroutine, caller) if in_job else coroutine
        if self._previous:
            task = self._previous(loop, body, **options)
        else:
            task = asyncio.Task(body, loop=loop, **options)
        if in_job:  # A task that is cancelled before its first step never awaits the coroutine.
            task.add_done_callback(lambda _: coroutine.close())
        if caller:
            caller.follow(task)
        return task


async def _contained(coroutine: Coroutine[Any, Any, T], caller: tasks.JobTask | None) -> T:
    if caller or CALLS.get():
        tasks.enter(caller)
    try:
        return await coroutine
    except (SystemExit, KeyboardInterrupt) as error:
        raise TaskExit("a task tried to exit", [error]) from None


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
