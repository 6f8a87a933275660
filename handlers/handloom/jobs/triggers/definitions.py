"""Adding and removing triggers. Each checks its arguments at once and returns the write to run."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeAlias, TypeVar

from msgspec.structs import replace

from handloom._util.micros import from_datetime, to_datetime
from handloom.declarations.policy import JobPolicy, Misfire, Overlap, check_priority
from handloom.dispatch.bindings import JobBinding
from handloom.errors import ConfigError
from handloom.jobs.data.injection import to_store
from handloom.jobs.flow import flow_columns
from handloom.jobs.limits import check_names, check_size, size_of
from handloom.jobs.storage import Storage
from handloom.jobs.triggers.firing import LATE
from handloom.schedules.exclusions import Exclude
from handloom.schedules.schedule import Schedule, ScheduleError, utc
from handloom.schedules.timetable import Timetable
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, declared_schedules, triggers
from handloom.stores.operations.triggers import StoredTrigger

T = TypeVar("T")
Write: TypeAlias = Callable[[], Operation[T]]


def add_trigger(
    storage: Storage,
    binding: JobBinding,
    name: str,
    schedule: Schedule,
    *,
    payload: str | None = None,
    context: str | None = None,
    data: Mapping[str, Any] | None = None,
    instance: str | None = None,
    group: str | None = None,
    priority: int | None = None,
    misfire: Misfire | None = None,
    overlap: Overlap | None = None,
    calendar: Exclude | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
) -> Write[None]:
    check_names(name=name, instance=instance, group=group)
    if name is None or name.startswith("@"):
        raise ConfigError(f"a trigger needs a name that does not start with '@', found {name!r}")
    priority = binding.policy.priority if priority is None else priority
    check_priority(priority)
    if not isinstance(schedule, Schedule):
        raise ScheduleError(
            f"A schedule is a Cron(...), Every(...) or RRule(...), not {schedule!r}"
        )
    if not isinstance(calendar, Exclude | None):
        raise ScheduleError(f"A calendar is an Exclude(...), not {calendar!r}")
    start, end = start and utc(start, "start"), end and utc(end, "end")
    stored_data = to_store(binding, data, as_strings=storage.data_as_strings)
    check_size(storage.max_job_bytes, size_of(payload, context, stored_data))
    trigger = replace(
        define(binding, name, schedule, calendar, start, end, misfire, overlap),
        payload=payload,
        context=context,
        data=stored_data,
        instance=instance,
        group_key=group,
        priority=priority,
    )

    def write() -> Operation[None]:
        yield from note_marks([binding])
        yield from put(binding.names, trigger)

    return write


def marks_for(job: JobBinding) -> declared_schedules.Marks:
    return flow_columns(job.policy) if job.is_marked else None


def note_marks(jobs: Iterable[JobBinding]) -> Operation[None]:
    """Store what these jobs' rows need, for those who fire a trigger without the code at hand."""
    return declared_schedules.put_marks({n: marks_for(job) for job in jobs for n in job.names})


def remove_trigger(binding: JobBinding, name: str) -> Write[bool]:
    check_names(name=name)
    return partial(triggers.remove, binding.names, name)


def unschedule(
    binding: JobBinding, trigger_name: str | None, all_triggers: bool
) -> Write[object] | None:
    """Return what `Unschedule` asks for, or None if no trigger is concerned."""
    if all_triggers:
        return partial(triggers.remove_all, binding.names)
    return None if trigger_name is None else remove_trigger(binding, trigger_name)


def define(
    binding: JobBinding,
    name: str,
    schedule: Schedule,
    calendar: Exclude | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
    misfire: Misfire | None = None,
    overlap: Overlap | None = None,
) -> StoredTrigger:
    """Describe a trigger, with the job's own policy for what is not given."""
    policy = binding.policy
    checked = JobPolicy(misfire=misfire or policy.misfire, overlap=overlap or policy.overlap)
    return StoredTrigger(
        binding.name,
        name,
        Timetable(schedule, datetime.min.replace(tzinfo=UTC), calendar, start, end).dumps(),
        bool(schedule.after_completion),
        checked.misfire,
        checked.overlap,
        policy.queue.name,
        policy.max_attempts,
        binding.contract,
        priority=policy.priority,
    )


def put(job_names: tuple[str, ...], definition: StoredTrigger) -> Operation[None]:
    """Store a trigger, in place of any of that name under the job's name or an alias.

    A pause is kept, and so is the next tick if the timetable is the same. That makes it safe to add
    the same trigger at every start.
    """
    old = yield from triggers.take(job_names, definition.name)
    now = yield from common.now()
    new = replace(definition, added_at=now)
    if old is not None:
        new.paused, new.last_at, new.last_job_id = old.paused, old.last_at, old.last_job_id
    if old is None or old.timetable != new.timetable:
        new.move_to(_first_tick(new))
    else:
        new.added_at = old.added_at
        new.move_to(old.next_at)
        if new.after_completion and new.next_at is None and old.job != new.job:
            new.move_past(now)  # The job that it waits for will finish under the old name.
    if aliases := job_names[1:]:
        yield from triggers.remove(aliases, new.name)
    is_locked = old is not None and old.job == new.job
    if new != old and not (yield from triggers.put(new, replace=is_locked)):
        # Another process added it just now. It may have fired since, and must not be wound back.
        yield from put(job_names, definition)


def _first_tick(trigger: StoredTrigger) -> int:
    timetable = trigger.read_timetable()
    after = trigger.added_at
    if timetable.start is not None:
        # A start that has only just passed still counts. Earlier ticks are owed only to a trigger
        # that wants every tick, and never twice.
        before_start = from_datetime(timetable.start) - 1
        if trigger.misfire == "all" or before_start >= after - LATE:
            after = max(before_start, trigger.last_at or before_start)
    tick = timetable.next_after(to_datetime(after))
    if tick is None:
        raise ScheduleError(
            f"The trigger {trigger.name!r} of {trigger.job} would never fire: "
            f"{timetable.schedule} has no tick left between its start and its end"
        )
    return from_datetime(tick)
