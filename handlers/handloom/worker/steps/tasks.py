"""Gives each asyncio task of a job a path that is the same on every replay.

A call is known by its task's path and by how many like it that task has made. So it does not matter
how tasks interleave, as long as each starts its own tasks and makes its own calls in a fixed order.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import Any, Protocol

from handloom.dispatch.scope import FRAME
from handloom.errors import ScopeError
from handloom.jobs.steps import CALLS


class Run(Protocol):
    packages: set[str]
    """The top-level packages whose coroutines are the job's own."""
    tasks: set[JobTask]
    """Those that have not ended."""

    async def step(self, caller: JobTask, name: str, request: object, blocking: bool) -> Any: ...
    async def sleep(self, caller: JobTask, seconds: float, blocking: bool) -> None: ...
    async def receive(
        self, caller: JobTask, inbox: str, seconds: float | None, blocking: bool
    ) -> Any: ...


class JobTask:
    """The `Calls` of one task, or of a sync job's thread."""

    task: asyncio.Task[Any] | None = None
    is_waiting = False
    children = 0
    """How many of the tasks that it started have not ended."""
    last_call = 0
    """How many calls the whole job had made when this task made its latest."""

    def __init__(self, run: Run, parent: JobTask | None = None, path: str = "") -> None:
        self.run = run
        self.parent = parent
        self.path = path
        self._counts: Counter[tuple[str, str]] = Counter()

    def count(self, kind: str, name: str) -> int:
        self._counts[kind, name] += 1
        return self._counts[kind, name]

    def lineage(self) -> Iterator[JobTask]:
        each: JobTask | None = self
        while each:
            yield each
            each = each.parent

    def follow(self, task: asyncio.Task[Any]) -> None:
        """Count it among the live tasks until it ends."""
        self.task = task
        self.run.tasks.add(self)
        assert self.parent
        self.parent.children += 1
        task.add_done_callback(self._ended)

    def _ended(self, _: object) -> None:
        assert self.parent
        self.parent.children -= 1
        self.run.tasks.discard(self)
        self.task = None

    def is_stalled(self) -> bool:
        """Whether it waits for the store's clock, for a message, or only for other tasks."""
        if self.is_waiting or not (self.children and self.task):
            return self.is_waiting
        # asyncio has no public way to tell. Without these names, a suspension only comes later.
        awaited = getattr(self.task, "_fut_waiter", None)
        if isinstance(awaited, asyncio.Task) or hasattr(awaited, "_children"):  # Of `gather`.
            return True
        awaiting: Any = self.task.get_coro()
        while hasattr(awaiting.cr_await, "cr_await"):
            awaiting = awaiting.cr_await
        is_asyncios = _module_of(awaiting.cr_frame) in ("asyncio.tasks", "asyncio.taskgroups")
        return is_asyncios and awaiting.__name__ != "sleep"

    async def step(self, name: str, request: object, blocking: bool) -> Any:
        return await self._checked(blocking).step(self, name, request, blocking)

    async def sleep(self, seconds: float, blocking: bool) -> None:
        await self._checked(blocking).sleep(self, seconds, blocking)

    async def receive(self, inbox: str, seconds: float | None, blocking: bool) -> Any:
        return await self._checked(blocking).receive(self, inbox, seconds, blocking)

    def _checked(self, blocking: bool) -> Run:
        if not blocking and asyncio.current_task() is not self.task:
            raise ScopeError(
                "a replay could not tell this task's calls from others; await steps only in an "
                "async job, and start its tasks with asyncio.create_task, gather or a TaskGroup"
            )
        return self.run


def child_for(coroutine: object) -> JobTask | None:
    """Name the task that the current one is starting, if that is part of a job with steps."""
    parent = CALLS.get()
    # A singleton's factory runs with no frame, and for only one of the job's runs.
    if not isinstance(parent, JobTask) or FRAME.get() is None:
        return None
    # Each library is counted apart, since one may start a task on some runs only.
    package = _package_of(getattr(coroutine, "cr_frame", None))
    label = "" if package in parent.run.packages else f"{package}:"
    return JobTask(parent.run, parent, f"{parent.path}/{label}{parent.count('task', label)}")


def enter(caller: JobTask | None) -> None:
    """Make the current task's calls those of `caller`."""
    CALLS.set(caller)
    if caller:
        caller.task = asyncio.current_task()


def _module_of(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__", "")) if frame else ""


def _package_of(frame: FrameType | None) -> str:
    return _module_of(frame).partition(".")[0]
