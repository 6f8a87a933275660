"""Schedules that recur at an interval."""

from calendar import monthrange
from datetime import MAXYEAR, datetime, timedelta, tzinfo
from functools import partial
from typing import Any

from handloom._util.durations import Duration, to_seconds
from handloom.schedules.schedule import Schedule, ScheduleError, Ticks
from handloom.schedules.zones import instant, wall_time, zone

_SHORTEST = timedelta(milliseconds=1)


class Every(Schedule):
    """A fixed interval, a calendar interval, or a delay after each completion.

    `Every("90s")` and `Every(minutes=5)` count elapsed time. `Every(days=1, tz=...)`, and likewise
    `weeks`, `months` and `years`, keep the time of day on the clocks of `tz` (default: UTC) and use
    a short month's last day. Ticks are counted from the trigger's `start`, or from when it was
    added, so they never drift; with `after_completion`, from when the previous job finished.
    """

    def __init__(
        self,
        interval: Duration | None = None,
        *,
        seconds: float = 0,
        minutes: float = 0,
        hours: float = 0,
        days: int = 0,
        weeks: int = 0,
        months: int = 0,
        years: int = 0,
        tz: str | tzinfo = "UTC",
        after_completion: bool = False,
    ) -> None:
        if any(type(count) is not int or count < 0 for count in (days, weeks, months, years)):
            raise ScheduleError("days, weeks, months and years must be whole and not negative")
        self._elapsed = timedelta(
            seconds=to_seconds(0 if interval is None else interval)
            + sum(map(to_seconds, (seconds, minutes * 60, hours * 3600)))
        )
        self._days = days + 7 * weeks
        self._months = months + 12 * years
        if sum(map(bool, (self._elapsed, self._days, self._months))) > 1:
            raise ScheduleError(
                "Every takes one of: elapsed time, days and weeks, months and years"
            )
        if not (self._days or self._months) and self._elapsed < _SHORTEST:
            raise ScheduleError("Every needs an interval of at least a millisecond")
        self.zone = zone(tz)
        self.after_completion = after_completion

    def counted_from(self, origin: datetime, *, inclusive: bool) -> Ticks:
        return partial(self._tick_after, origin, 0 if inclusive else 1)

    def _tick_after(self, origin: datetime, first: int, moment: datetime) -> datetime | None:
        if self._elapsed:
            return origin + max(first, (moment - origin) // self._elapsed + 1) * self._elapsed
        if first == 0 and moment < origin:
            return origin
        start, now = wall_time(origin, self.zone), wall_time(moment, self.zone)
        if self._days:
            steps = (now - start).days // self._days
        else:
            steps = (_month_number(now) - _month_number(start)) // self._months
        steps = max(1, steps)
        while (tick := instant(self._shifted(start, steps), self.zone)) <= moment:
            steps += 1
        return tick

    def _shifted(self, start: datetime, steps: int) -> datetime:
        year, month = divmod(_month_number(start) + steps * self._months, 12)
        if year > MAXYEAR:
            raise OverflowError
        day = min(start.day, monthrange(year, month + 1)[1])
        return start.replace(year, month + 1, day) + timedelta(days=steps * self._days)

    def spec(self) -> dict[str, Any]:
        return {
            "kind": "every",
            "seconds": self._elapsed.total_seconds(),
            "days": self._days,
            "months": self._months,
            "tz": self.zone.key,
            "after_completion": self.after_completion,
        }

    def __str__(self) -> str:
        if self._elapsed:
            minutes, seconds = divmod(self._elapsed.total_seconds(), 60)
            parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
            span = "".join(f"{count:g}{unit}" for count, unit in parts if count)
        else:
            count, unit = (self._days, "day") if self._days else (self._months, "month")
            span = f"{count} {unit}{'s' * (count > 1)} ({self.zone.key})"
        return f"{span} after each completion" if self.after_completion else f"every {span}"


def _month_number(wall: datetime) -> int:
    return wall.year * 12 + wall.month - 1
