"""`app.admin.triggers`: look at triggers, pause them, and fire them by hand."""

from datetime import datetime

from handloom._util.ids import new_id
from handloom._util.micros import to_datetime, to_datetime_or_none
from handloom.admin.methods import StoreApi, async_and_sync
from handloom.errors import HandloomError
from handloom.jobs.triggers.firing import LATE, job_for
from handloom.jobs.triggers.records import TriggerRecord
from handloom.schedules.schedule import ScheduleError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, declared_schedules, inserting, lifecycle, triggers
from handloom.stores.operations.actions import once
from handloom.stores.operations.triggers import StoredTrigger


class UnknownTriggerError(HandloomError, LookupError):
    """The job has no trigger of that name."""

    def __init__(self, job: str, name: str) -> None:
        super().__init__(job, name)

    def __str__(self) -> str:
        return "{!r} has no trigger named {!r}".format(*self.args)


def _list(
    job: str | None = None, *, limit: int = 100, after: tuple[str, str] | None = None
) -> Operation[list[TriggerRecord]]:
    """List triggers by job and name. `after` is the last (job, name) of the page before."""
    start_job, start_name = start = max((job or "", ""), tuple(after or ()))
    rows = yield from triggers.page(start_job, start_name, max(limit, 0) + 1)
    now = yield from common.now()
    return [
        _record(trigger, last_state, now)
        for trigger, last_state in rows
        if job in (None, trigger.job) and (trigger.job, trigger.name) != start
    ][:limit]


def _get(job: str, name: str) -> Operation[TriggerRecord]:
    """Return one trigger, or raise `UnknownTriggerError`."""
    for trigger, last_state in (yield from triggers.page(job, name, 1)):
        if (trigger.job, trigger.name) == (job, name):
            return _record(trigger, last_state, (yield from common.now()))
    raise UnknownTriggerError(job, name)


def _overdue() -> Operation[dict[str, datetime]]:
    """Return the jobs that have an overdue trigger, each with the time of its oldest tick."""
    now, due_at = yield from triggers.outlook()
    return {job: to_datetime(tick) for job, tick in due_at.items() if tick < now - LATE}


def _pause(job: str, name: str) -> Operation[None]:
    """Make no more jobs until resumed. Jobs that it has already made still run."""
    trigger = yield from _take(job, name)
    trigger.paused = True
    trigger.move_to(trigger.next_at)
    yield from triggers.put(trigger)


def _resume(job: str, name: str) -> Operation[None]:
    """Go on with the next tick. Those that fell in the pause are not made up."""
    trigger = yield from _take(job, name)
    if trigger.paused:
        now = yield from common.now()
        trigger.paused = False
        if trigger.next_at is not None and trigger.next_at <= now:
            trigger.move_past(now)
        else:
            trigger.move_to(trigger.next_at)
        yield from triggers.put(trigger)


def _run(job: str, name: str, job_id: str, key: str | None) -> Operation[str]:
    return once(key, _fire(job, name, job_id), str)


def _fire(job: str, name: str, job_id: str) -> Operation[str]:
    trigger = yield from _take(job, name)
    # The job is there already if this is a repeat, after a commit whose reply was lost.
    if not (yield from lifecycle.outcomes([job_id])):
        marks = (yield from declared_schedules.marks_of([job]))[job]
        new = job_for(trigger, marks, job_id, (yield from common.now()))
        yield from inserting.insert([new])
        yield from triggers.advance([trigger])
    return job_id


class TriggerAdmin(StoreApi):
    """Needs only the store, and none of the application's code."""

    list, list_sync = async_and_sync(_list)
    get, get_sync = async_and_sync(_get)
    overdue, overdue_sync = async_and_sync(_overdue)
    pause, pause_sync = async_and_sync(_pause, writes=True)
    resume, resume_sync = async_and_sync(_resume, writes=True)

    async def run(self, job: str, name: str, *, key: str | None = None) -> str:
        """Fire once now, even if paused, and return the job's id. The schedule does not move.

        A repeat with the same `key` within an hour fires nothing, and gives the same id.
        """
        return await self.store.run(_run, job, name, new_id(), key)

    def run_sync(self, job: str, name: str, *, key: str | None = None) -> str:
        return self.store.run_sync(_run, job, name, new_id(), key)


def _take(job: str, name: str) -> Operation[StoredTrigger]:
    if trigger := (yield from triggers.take([job], name)):
        return trigger
    raise UnknownTriggerError(job, name)


def _record(trigger: StoredTrigger, last_state: str | None, now: int) -> TriggerRecord:
    try:
        timetable, error = trigger.read_timetable(), trigger.error
    except ScheduleError as unreadable:
        timetable, error = None, str(unreadable)
    return TriggerRecord(
        job_name=trigger.job,
        name=trigger.name,
        schedule=str(timetable.schedule) if timetable else trigger.timetable,
        paused=trigger.paused,
        next_at=None if trigger.paused else to_datetime_or_none(trigger.next_at),
        last_at=to_datetime_or_none(trigger.last_at),
        last_job_id=trigger.last_job_id,
        last_state=last_state,
        error=error,
        misfire=trigger.misfire,
        overlap=trigger.overlap,
        group=trigger.group_key,
        instance=trigger.instance,
        timetable=timetable,
        zone=timetable.schedule.zone.key if timetable else "UTC",
        exclusions=timetable.exclusions() if timetable else [],
        overdue=trigger.due_at is not None and trigger.due_at < now - LATE,
    )
