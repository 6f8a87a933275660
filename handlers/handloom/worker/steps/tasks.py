"""Follows each asyncio task of a job, under a path that is the same on every replay."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from time import monotonic
from typing import Any, Protocol

from handloom.dispatch.scope import FRAME
from handloom.errors import ScopeError
from handloom.jobs.steps import CALLS
from handloom.stores.operations.steps import Kind, StepRecord
from handloom.worker.steps.awaiting import Awaited, awaited_by

ROOT = ""
"""The path of the task that runs the job's handler."""


class Run(Protocol):
    packages: set[str]
    """The top-level packages whose coroutines are the job's own."""
    tasks: dict[str, JobTask]
    """Those that have not ended, by their paths."""

    async def step(self, caller: JobTask, name: str, request: object, blocking: bool) -> Any: ...
    async def sleep(self, caller: JobTask, seconds: float, blocking: bool) -> None: ...
    async def receive(
        self, caller: JobTask, inbox: str, seconds: float | None, blocking: bool
    ) -> Any: ...


class JobTask:
    """The `Calls` of one task, or of a sync job's thread."""

    task: asyncio.Task[Any] | None = None
    is_held_up = False
    """Whether it is in a call that cannot be answered at once."""
    has_raced = False
    """Whether it may have seen its tasks end in an order that a replay does not repeat."""
    has_just_raced = False
    """Whether it has done so since its last call."""
    has_lost_a_task = False
    """Whether a task below it was cancelled, perhaps before it had replayed all its calls."""
    children = 0
    """How many of the tasks that it started have not ended."""
    last_call = 0
    """How many calls the whole job had made when this task made its latest."""

    def __init__(self, run: Run, parent: JobTask | None = None, path: str = ROOT) -> None:
        self.run = run
        self.parent = parent
        self.path = path
        self.place = path
        """What the record of its next call is filed under."""
        self.passed: dict[tuple[Kind, str], list[StepRecord]] = {}
        """Records at its earlier places that it did not take there."""
        self.called_after_race: set[tuple[Kind, str]] = set()
        """What it calls first with a race's result. Such calls come in any order."""
        self.seen_at = monotonic()
        """When it began, or last ended a call."""
        self._started: Counter[str] = Counter()

    def child(self, function: str) -> JobTask:
        """Each function is counted apart, since a library or a deploy may add tasks of its own."""
        self._started[function] += 1
        path = f"{self.path}/{function}/{self._started[function]}"
        return JobTask(self.run, self, blake2b(path.encode(), digest_size=8).hexdigest())

    @contextmanager
    def held_up(self) -> Iterator[None]:
        self.is_held_up = True
        try:
            yield
        finally:
            self.is_held_up = False

    def lineage(self) -> Iterator[JobTask]:
        each: JobTask | None = self
        while each:
            yield each
            each = each.parent

    def follow(self, task: asyncio.Task[Any]) -> None:
        """Count it among the live tasks until it ends."""
        self.task = task
        self.run.tasks[self.path] = self
        assert self.parent
        self.parent.children += 1
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        assert self.parent
        if self.parent.awaits() == "race":
            self.parent.has_raced = self.parent.has_just_raced = True
        if task.cancelled():
            for each in self.parent.lineage():
                each.has_lost_a_task = True
        self.parent.children -= 1
        del self.run.tasks[self.path]
        self.task = None

    def awaits(self) -> Awaited | None:
        """Say how it waits for other tasks, or None if it may be at work."""
        return awaited_by(self.task, bool(self.children), self.run.packages) if self.task else None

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
    return parent.child(getattr(coroutine, "__name__", ""))


def enter(caller: JobTask | None) -> None:
    """Make the current task's calls those of `caller`."""
    CALLS.set(caller)
    if caller:
        caller.task = asyncio.current_task()
