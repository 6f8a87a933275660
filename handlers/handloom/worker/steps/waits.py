"""Decides when a job whose calls have to wait is suspended: once none of its tasks can go on."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context
from time import monotonic
from typing import NamedTuple

from handloom.jobs.steps import Suspended
from handloom.stores.errors import StoreError
from handloom.stores.records import Wait
from handloom.worker.steps.journal import Journal
from handloom.worker.steps.tasks import JobTask

LINGER = 3.0
"""Seconds for which a task is given the benefit of the doubt that it will make another call."""

_LOOK_EVERY = 0.5
"""Seconds between looks for messages, while other tasks keep the job running."""
_BUSY_TICK, _CALM_TICK = 0.02, 0.001
_CALM_TICKS = 5
"""A task's end takes a few turns of the event loop to reach the task that awaits it."""


class _Waiter(NamedTuple):
    wakes_at: int | None
    inbox: str | None


class Waits:
    def __init__(
        self, journal: Journal, tasks: Mapping[str, JobTask], suspend: Callable[[Wait], None]
    ) -> None:
        self.active = 0
        """Calls that are under way, and do not wait."""
        self.active_at = 0.0
        """When, on the monotonic clock, the last of them ended."""
        self._journal = journal
        self._tasks = tasks
        self._suspend = suspend
        self._waiters: dict[asyncio.Future[None], _Waiter] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def until(
        self, caller: JobTask, wakes_at: int | None, inbox: str | None, blocking: bool
    ) -> None:
        """Return at this time, or when the inbox may have a message, or else suspend the job."""
        if wakes_at is not None and wakes_at <= self._journal.now():
            return
        waiter = _Waiter(wakes_at, inbox)
        if blocking or len(self._tasks) == 1:
            self._suspend(_wait_for([waiter, *self._waiters.values()]))
            raise Suspended
        woken = asyncio.get_running_loop().create_future()
        self._waiters[woken] = waiter
        self.active, self.active_at = self.active - 1, monotonic()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.Task(self._watch(), context=Context())
        try:
            with caller.held_up():
                await woken
        finally:
            self.active += 1
            del self._waiters[woken]

    def close(self) -> None:
        for each in (self._watcher, *self._waiters):
            if each:
                each.cancel()

    async def _watch(self) -> None:
        calm, looked_at = 1, monotonic()
        while True:
            await asyncio.sleep(_CALM_TICK if calm else _BUSY_TICK)
            filled: set[str] = set()
            if monotonic() > looked_at + _LOOK_EVERY and any(x for _, x in self._waiters.values()):
                with suppress(StoreError):  # The next look, or the job's parking, will find it.
                    filled = await self._journal.filled_inboxes()
                looked_at = monotonic()
            if not self._waiters:
                return
            if self._wake(filled) or self.active:
                calm = 0
                continue
            # What a lock, an event or a queue waits for may lie outside the job.
            stalls = {"tasks", "race"}
            if monotonic() > self.active_at + LINGER:
                stalls |= {"lock", "signal"}
            is_stalled = all(x.is_held_up or x.awaits() in stalls for x in self._tasks.values())
            calm = calm + 1 if is_stalled else 0
            if calm > _CALM_TICKS:
                self._suspend(_wait_for(list(self._waiters.values())))
                return

    def _wake(self, filled: set[str]) -> bool:
        """Return whether any waiter is about to go on."""
        now = self._journal.now()
        for woken, (wakes_at, inbox) in self._waiters.items():
            if not woken.done() and (inbox in filled or (wakes_at is not None and wakes_at <= now)):
                woken.set_result(None)
        return any(woken.done() for woken in self._waiters)


async def until_quiet(tasks: Mapping[str, JobTask], replayed: Callable[[], int]) -> None:
    """Return once no task seems about to replay a call."""
    calm = 0
    while calm <= _CALM_TICKS:
        before, long_ago = replayed(), monotonic() - LINGER
        is_quiet = all(x.is_held_up or x.seen_at < long_ago or x.awaits() for x in tasks.values())
        await asyncio.sleep(0 if is_quiet or calm else _CALM_TICK)
        calm = calm + 1 if is_quiet and replayed() == before else 0


def _wait_for(waiters: list[_Waiter]) -> Wait:
    times = [each.wakes_at for each in waiters if each.wakes_at is not None]
    return Wait(sorted({each.inbox for each in waiters if each.inbox}), min(times, default=None))
