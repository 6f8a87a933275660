"""Corrects the triggers that a clock which ran ahead has moved too far into the future."""

import logging
from collections.abc import Container
from itertools import islice

from msgspec.structs import replace

from handloom._util.micros import from_datetime, to_datetime
from handloom.jobs.triggers.firing import LATE
from handloom.schedules.schedule import ScheduleError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import triggers
from handloom.stores.operations.triggers import StoredTrigger
from handloom.stores.store import Store

log = logging.getLogger("handloom")

_PAGE = 500
"""Triggers read at a time, which takes a few milliseconds."""


class ClockRecovery:
    """Goes through the triggers when a worker starts, and whenever the store's clock goes back."""

    def __init__(self, store: Store, jobs: Container[str]) -> None:
        self._store = store
        self._jobs = jobs
        self._latest = 0
        self._resume_at: tuple[str, str] | None = ("", "")

    def step(self, now: int) -> bool:
        """Look at one page of triggers if that is due, and return whether any was moved."""
        if now < self._latest - LATE:
            self._latest, self._resume_at = now, ("", "")
        self._latest = max(self._latest, now)
        if self._resume_at is None:
            return False
        page = [each for each, _ in self._store.read_sync(triggers.page, *self._resume_at, _PAGE)]
        ahead = [each for each in page if each.job in self._jobs and _corrected(each, now)]
        if ahead:
            self._store.run_sync(_correct, ahead, now)
        self._resume_at = (page[-1].job, page[-1].name) if len(page) == _PAGE else None
        return bool(ahead)


def _correct(ahead: list[StoredTrigger], now: int) -> Operation[None]:
    for seen in ahead:
        trigger = yield from triggers.take([seen.job], seen.name)
        # One that has changed since it was read was moved by a clock that may be later than `now`.
        if trigger == seen and (corrected := _corrected(seen, now)):
            log.warning("The trigger %r of %s was ahead of the clock", seen.name, seen.job)
            yield from triggers.put(corrected)


def _corrected(trigger: StoredTrigger, now: int) -> StoredTrigger | None:
    """Return the trigger as it should stand now, or `None` if it is not ahead of the clock."""
    added_ahead = trigger.added_at > now + LATE
    corrected = replace(trigger, added_at=now if added_ahead else trigger.added_at)
    try:
        timetable = corrected.read_timetable()
        ticks = [*map(from_datetime, islice(timetable.ticks_after(to_datetime(now + LATE)), 2))]
    except ScheduleError:
        return None  # Firing reports a broken trigger.
    if trigger.after_completion:
        is_ahead = bool(ticks and trigger.next_at and trigger.next_at > ticks[0])
    else:
        # One tick that fired early is left alone, or a small correction would run a job twice.
        is_ahead = len(ticks) == 2 and (trigger.next_at is None or trigger.next_at > ticks[1])
    if not (is_ahead or added_ahead):
        return None
    if trigger.next_at is not None or not trigger.after_completion:
        corrected.move_past(now)
    corrected.last_at = trigger.last_at and min(trigger.last_at, now)
    return corrected
