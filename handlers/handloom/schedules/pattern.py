"""The wall-clock times that a cron expression of either dialect matches."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import MAXYEAR, date, datetime, timedelta

# The rarest day, 29 February on a given weekday, can be 40 years away.
_YEARS_SEARCHED = 41
_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Pattern:
    """The values that each field allows, in ascending order."""

    seconds: Sequence[int]
    minutes: Sequence[int]
    hours: Sequence[int]
    matches_day: Callable[[date], bool]
    months: Sequence[int]
    years: Sequence[int] | None = None

    def after(self, wall: datetime) -> datetime | None:
        """Return the first match strictly after a naive time."""
        if (
            wall.month in self.months
            and (self.years is None or wall.year in self.years)
            and (clock := self._clock_after(wall))
            and self.matches_day(wall)
        ):
            return datetime(wall.year, wall.month, wall.day, *clock)
        if (day := self._day_after(wall.date())) is None:
            return None
        return datetime(
            day.year, day.month, day.day, self.hours[0], self.minutes[0], self.seconds[0]
        )

    def _clock_after(self, wall: datetime) -> tuple[int, int, int] | None:
        hours, minutes, seconds = self.hours, self.minutes, self.seconds
        hour, minute = wall.hour, wall.minute
        if hour in hours:
            if wall.second < seconds[-1] and minute in minutes:
                return hour, minute, seconds[bisect_left(seconds, wall.second + 1)]
            if minute < minutes[-1]:
                return hour, minutes[bisect_left(minutes, minute + 1)], seconds[0]
        if hour < hours[-1]:
            return hours[bisect_left(hours, hour + 1)], minutes[0], seconds[0]
        return None

    def _day_after(self, today: date) -> date | None:
        years = self.years or range(today.year, min(today.year + _YEARS_SEARCHED, MAXYEAR) + 1)
        this_month = today.year, today.month
        for year in years:
            for month in self.months:
                if (year, month) < this_month:
                    continue
                day = today + _DAY if (year, month) == this_month else date(year, month, 1)
                while day.month == month:
                    if self.matches_day(day):
                        return day
                    day += _DAY
        return None
