"""What a due trigger does: which ticks become jobs, and where it stands afterwards."""

import logging
from datetime import datetime

from msgspec.structs import replace

from handloom._util.ids import new_id
from handloom._util.micros import from_datetime, micros, to_datetime
from handloom.declarations.names import marked
from handloom.schedules.schedule import INSTANT
from handloom.stores.operations.declared_schedules import Marks
from handloom.stores.operations.triggers import StoredTrigger
from handloom.stores.records import NewJob

log = logging.getLogger("handloom")

LATE = micros(60)
"""A tick older than this has misfired. It is long enough to ride out a database restart."""

MAX_CATCH_UP = 1000
"""The most ticks that `misfire="all"` makes up for, so that an outage cannot flood a queue."""


def fire(
    trigger: StoredTrigger, marks: Marks, unfinished_job: str | None, now: int, watched_since: int
) -> list[NewJob]:
    """Return the jobs for a trigger's due ticks, and move it on to its next."""
    ticks, following = _due_ticks(trigger, now, watched_since)
    jobs = [job_for(trigger, marks, new_id(), from_datetime(tick)) for tick in ticks]
    if unfinished_job is not None and trigger.overlap == "skip":
        for job in jobs:
            job.state = "skipped"
            job.error = f"Overlap: the trigger's job {unfinished_job} had not finished"
        if trigger.after_completion:
            # That job may be ending in this very moment, too soon to see the trigger wait for it.
            following = trigger.read_timetable().next_after(to_datetime(now))
    trigger.move_to(from_datetime(following) if following else None)
    trigger.error = None
    return jobs


def job_for(trigger: StoredTrigger, marks: Marks, job_id: str, tick: int) -> NewJob:
    """Make a trigger's job for one tick, and note it as the trigger's last."""
    trigger.last_at, trigger.last_job_id = tick, job_id
    job = NewJob(
        job_id,
        trigger.payload,
        trigger.job,
        trigger.queue,
        trigger.contract,
        trigger.max_attempts,
        trigger.context,
        run_at=tick,
        priority=trigger.priority,
        group_key=trigger.group_key,
        data=trigger.data,
        instance=trigger.instance,
        # Under "skip" too: ticks that are made up together then run one after another.
        mutex=None if trigger.overlap == "concurrent" else trigger.name,
        trigger_name=trigger.name,
        tick_at=tick,
    )
    return job if marks is None else replace(job, name=marked(job.name), **marks)


def _due_ticks(
    trigger: StoredTrigger, now: int, watched_since: int
) -> tuple[list[datetime], datetime | None]:
    """Return the ticks to fire under the misfire policy, and the next one after them."""
    assert trigger.next_at is not None
    timetable = trigger.read_timetable()
    first, present = to_datetime(trigger.next_at), to_datetime(now)
    is_late = trigger.next_at < now - LATE
    if trigger.after_completion:
        if is_late and trigger.misfire == "skip":
            return [], timetable.next_after(present)
        return [first], None

    following = timetable.next_after(first)
    if following is None or following > present:
        return [] if is_late and trigger.misfire == "skip" else [first], following

    # Several are due. A worker that was merely slow owes each of them; but those that piled up
    # before it started were missed, however recent they are.
    if trigger.misfire == "all" or not (is_late or trigger.next_at < watched_since):
        ticks = timetable.last_ticks(first - INSTANT, present, MAX_CATCH_UP)
    elif trigger.misfire == "once":
        ticks = timetable.last_ticks(first, present, 1)
    else:
        ticks = list(timetable.ticks_after(present - INSTANT, present))
    if not ticks or ticks[0] != first:
        log.warning(
            "The trigger %r of %s missed ticks from %s on; misfire=%r makes up %d",
            *(trigger.name, trigger.job, first, trigger.misfire, len(ticks)),
        )
    return ticks, timetable.next_after(present)
