"""Follows the tasks that a job starts, and keeps them from ending the event loop.

Outside a job, it passes everything on to the task factory that the loop had.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from handloom.jobs.execution import running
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
