"""Triggers as jobs and operators see them."""

from datetime import datetime
from itertools import islice

import attrs

from handloom.declarations.policy import Misfire, Overlap
from handloom.schedules.timetable import Timetable
from handloom.stores.records import UNFINISHED


@attrs.frozen
class Tick:
    """The tick of a trigger that enqueued a job."""

    name: str
    """The trigger's name. That of `@job(cron=)` is "@cron"."""
    at: datetime
    """When the tick was due, however late the job runs and however often it is retried."""


@attrs.frozen(kw_only=True)
class TriggerRecord:
    job_name: str
    name: str
    schedule: str
    """In words, such as "0 9 * * * (Europe/Oslo)"."""
    paused: bool
    next_at: datetime | None
    """None while it is paused or waits for its job to complete, and once it has ended."""
    last_at: datetime | None
    last_job_id: str | None
    last_state: str | None
    """The state of the last job that it made, while that job is kept."""
    error: str | None
    """Why it cannot fire, if it is broken."""
    misfire: Misfire
    overlap: Overlap
    group: str | None
    instance: str | None
    zone: str
    """The time zone whose clocks its schedule follows."""
    exclusions: list[str]
    """When it does not fire, in words."""
    overdue: bool
    """Its tick is over a minute old, so no worker that serves its job is firing it."""
    _timetable: Timetable | None = attrs.field(repr=False, eq=False, alias="timetable")

    @property
    def state(self) -> str:
        """One of `active`, `paused`, `broken` and `ended`."""
        if self.paused:
            return "paused"
        if self.error:
            return "broken"
        return "active" if self.next_at or self.last_state in UNFINISHED else "ended"

    def upcoming(self, count: int) -> list[datetime]:
        """Return the next `count` ticks, or as many as are known."""
        timetable = self._timetable
        if self.next_at is None or count < 1:
            return []
        if timetable is None or timetable.schedule.after_completion or self.error:
            return [self.next_at]
        return [self.next_at, *islice(timetable.ticks_after(self.next_at), count - 1)]
