"""A schedule with a trigger's start, end and calendar applied, and its stored form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import islice
from typing import Self

import msgspec

from handloom.schedules.cron import Cron
from handloom.schedules.every import Every
from handloom.schedules.exclusions import Exclude
from handloom.schedules.rrule import RRule
from handloom.schedules.schedule import INSTANT, Schedule, ScheduleError, Ticks

_KINDS: dict[str, Callable[..., Schedule]] = {
    "cron": Cron,
    "quartz": Cron.quartz,
    "every": Every,
    "rrule": RRule,
}
# Each step passes a whole excluded day or window, so this many cover years.
_MAX_EXCLUDED_RUN = 10_000


@dataclass(frozen=True)
class Timetable:
    """All that decides when a trigger fires. Times are in UTC; `start` and `end` are inclusive."""

    schedule: Schedule
    added: datetime
    """What intervals are counted from when there is no `start`."""
    calendar: Exclude | None = None
    start: datetime | None = None
    end: datetime | None = None

    def dumps(self) -> str:
        """Return the stored form, less `added`: equal for equal definitions."""
        calendar = self.calendar and self.calendar.spec()
        fields = {
            **self.schedule.spec(),
            "calendar": calendar,
            "start": self.start,
            "end": self.end,
        }
        return msgspec.json.encode({k: v for k, v in fields.items() if v is not None}).decode()

    @classmethod
    def loads(cls, text: str, added: datetime) -> Self:
        schedule, calendar, start, end = _read(text)
        return cls(schedule, added, calendar, start, end)

    def next_after(self, moment: datetime) -> datetime | None:
        """Return the first tick strictly after `moment`, or None if there is none.

        A delay after completion takes `moment` as that completion.
        """
        try:
            return self._first_allowed(moment)
        except OverflowError:  # The calendar ends with the year 9999.
            return None

    def ticks_after(self, moment: datetime, until: datetime | None = None) -> Iterator[datetime]:
        """Yield the ticks after `moment`, up to and including `until`."""
        while (tick := self.next_after(moment)) and (until is None or tick <= until):
            yield (moment := tick)

    def last_ticks(self, after: datetime, until: datetime, count: int) -> list[datetime]:
        """Return the last `count` ticks of a span, without walking through a long backlog."""
        too_early, late_enough = after, until
        while True:
            ticks = list(islice(self.ticks_after(after, until), count + 1))
            if len(ticks) > count:
                too_early = after
            elif len(ticks) == count or after == too_early:
                return ticks
            else:
                late_enough = after
            after = too_early + (late_enough - too_early) / 2

    def exclusions(self) -> list[str]:
        """Say in words when the schedule's ticks are left out."""
        zone = self.schedule.zone
        found = self.calendar.in_words(zone) if self.calendar else []
        for side, moment in (("before", self.start), ("after", self.end)):
            if moment:
                found.append(f"{side} {moment.astimezone(zone):%Y-%m-%d %H:%M %Z}")
        return found

    @cached_property
    def _ticks(self) -> Ticks:
        return self.schedule.counted_from(self.start or self.added, inclusive=bool(self.start))

    def _first_allowed(self, moment: datetime) -> datetime | None:
        schedule = self.schedule
        if self.start and moment < self.start:
            tick = self._ticks(self.start - INSTANT)
        else:
            tick = (schedule.next_after if schedule.after_completion else self._ticks)(moment)
        for _ in range(_MAX_EXCLUDED_RUN):
            if tick is None or (self.end and tick > self.end):
                return None
            allowed = self.calendar.excluded_until(tick, schedule.zone) if self.calendar else None
            if allowed is None:
                return tick
            tick = allowed if schedule.after_completion else self._ticks(allowed - INSTANT)
        raise ScheduleError(f"The calendar excludes every tick of {schedule}")


@lru_cache(maxsize=1024)
def _read(text: str) -> tuple[Schedule, Exclude | None, datetime | None, datetime | None]:
    try:
        fields = msgspec.json.decode(text, type=dict)
        kind, calendar = fields.pop("kind"), fields.pop("calendar", None)
        start, end = (
            msgspec.convert(fields.pop(k, None), datetime | None) for k in ("start", "end")
        )
        return _KINDS[kind](**fields), calendar and Exclude(**calendar), start, end
    except (KeyError, TypeError, msgspec.DecodeError) as error:
        raise ScheduleError(f"This version cannot read the stored schedule {text}") from error
