"""`app.admin.triggers`: look at triggers, pause them, and fire them by hand."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING

from handloom.errors import HandloomError
from handloom.schedules.schedule import ScheduleError
from handloom.stores import common, inserting, lifecycle, triggers
from handloom.stores.ids import new_id
from handloom.stores.queries import Operation
from handloom.stores.times import to_datetime
from handloom.stores.triggers import StoredTrigger
from handloom.triggers.firing import job_for
from handloom.triggers.records import TriggerRecord

if TYPE_CHECKING:
    from handloom.stores.store import Store


class UnknownTriggerError(HandloomError, LookupError):
    """The job has no trigger of that name."""

    def __init__(self, job: str, name: str) -> None:
        super().__init__(job, name)

    def __str__(self) -> str:
        return "{!r} has no trigger named {!r}".format(*self.args)


class TriggerAdmin:
    """Needs only the store, and none of the application's code."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def list(
        self, job: str | None = None, *, limit: int = 100, after: tuple[str, str] | None = None
    ) -> builtins.list[TriggerRecord]:
        """List triggers by job and name. `after` is the last (job, name) of the page before."""
        return await self._store.read(_list, job, limit, after)

    def list_sync(
        self, job: str | None = None, *, limit: int = 100, after: tuple[str, str] | None = None
    ) -> builtins.list[TriggerRecord]:
        return self._store.read_sync(_list, job, limit, after)

    async def get(self, job: str, name: str) -> TriggerRecord:
        return await self._store.read(_get, job, name)

    def get_sync(self, job: str, name: str) -> TriggerRecord:
        return self._store.read_sync(_get, job, name)

    async def pause(self, job: str, name: str) -> None:
        """Make no more jobs until resumed. Jobs that it has already made still run."""
        await self._store.run(_change, job, name, _pause)

    def pause_sync(self, job: str, name: str) -> None:
        self._store.run_sync(_change, job, name, _pause)

    async def resume(self, job: str, name: str) -> None:
        """Go on with the next tick. Those that fell in the pause are not made up."""
        await self._store.run(_change, job, name, _resume)

    def resume_sync(self, job: str, name: str) -> None:
        self._store.run_sync(_change, job, name, _resume)

    async def run(self, job: str, name: str) -> str:
        """Fire once now, even if paused, and return the job's id. The schedule does not move."""
        return await self._store.run(_run, job, name, new_id())

    def run_sync(self, job: str, name: str) -> str:
        return self._store.run_sync(_run, job, name, new_id())


def _list(
    job: str | None, limit: int, after: tuple[str, str] | None
) -> Operation[list[TriggerRecord]]:
    start = max((job or "", ""), tuple(after or ()))
    rows = yield from triggers.page(start[0], start[1], max(limit, 0) + 1)
    wanted = [
        row for row in rows if job in (None, row[0].job) and (row[0].job, row[0].name) != start
    ]
    return [_record(*row) for row in wanted[:limit]]


def _get(job: str, name: str) -> Operation[TriggerRecord]:
    for trigger, last_state in (yield from triggers.page(job, name, 1)):
        if (trigger.job, trigger.name) == (job, name):
            return _record(trigger, last_state)
    raise UnknownTriggerError(job, name)


def _take(job: str, name: str) -> Operation[StoredTrigger]:
    if trigger := (yield from triggers.take([job], name)):
        return trigger
    raise UnknownTriggerError(job, name)


def _change(job: str, name: str, change: Callable[[StoredTrigger, int], None]) -> Operation[None]:
    trigger = yield from _take(job, name)
    change(trigger, (yield from common.now()))
    yield from triggers.put(trigger)


def _pause(trigger: StoredTrigger, now: int) -> None:
    trigger.paused = True
    trigger.move_to(trigger.next_at)


def _resume(trigger: StoredTrigger, now: int) -> None:
    if trigger.paused:
        trigger.paused = False
        trigger.move_to(trigger.next_at)
        if trigger.next_at is not None and trigger.next_at <= now:
            trigger.move_past(now)


def _run(job: str, name: str, job_id: str) -> Operation[str]:
    trigger = yield from _take(job, name)
    # The job is there already if this is a repeat, after a commit whose reply was lost.
    if not (yield from lifecycle.outcomes([job_id])):
        yield from inserting.insert([job_for(trigger, job_id, (yield from common.now()))])
        yield from triggers.advance([trigger])
    return job_id


def _record(trigger: StoredTrigger, last_state: str | None) -> TriggerRecord:
    try:
        timetable, error = trigger.read_timetable(), trigger.error
    except ScheduleError as unreadable:
        timetable, error = None, str(unreadable)
    next_at = None if trigger.paused else trigger.next_at
    return TriggerRecord(
        job_name=trigger.job,
        name=trigger.name,
        schedule=str(timetable.schedule) if timetable else trigger.timetable,
        paused=trigger.paused,
        next_at=None if next_at is None else to_datetime(next_at),
        last_at=None if trigger.last_at is None else to_datetime(trigger.last_at),
        last_job_id=trigger.last_job_id,
        last_state=last_state,
        error=error,
        misfire=trigger.misfire,
        overlap=trigger.overlap,
        group=trigger.group_key,
        instance=trigger.instance,
        timetable=timetable,
    )
