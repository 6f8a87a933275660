"""Calendars of times at which a trigger does not fire."""

from calendar import month_name
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from handloom.schedules.schedule import ScheduleError
from handloom.schedules.zones import next_instant, wall_time, zone

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAY_NUMBERS = {name[:size]: day for day, name in enumerate(_WEEKDAYS) for size in (3, None)}


class Exclude:
    """Ticks that fall on these dates or weekdays, or in these daily windows, are left out.

    `dates` are dates or ISO text, and `annual` are (month, day) pairs that hold every year.
    `weekdays` are names such as "sat", or numbers with Monday as 0. A window is a (start, end) pair
    of times that includes its start but not its end, and may span midnight. All are read on the
    clocks of `tz`. Default: the schedule's zone.
    """

    def __init__(
        self,
        *,
        dates: Iterable[date | str] = (),
        annual: Iterable[tuple[int, int]] = (),
        weekdays: Iterable[str | int] = (),
        windows: Iterable[tuple[time | str, time | str]] = (),
        tz: str | tzinfo | None = None,
    ) -> None:
        self._zone = None if tz is None else zone(tz)
        try:
            self._dates = frozenset(map(_date, dates))
            self._annual = frozenset(date(2000, *day).timetuple()[1:3] for day in annual)
            self._weekdays = frozenset(map(_weekday, weekdays))
            self._windows = sorted((_time(start), _time(end)) for start, end in windows)
        except (TypeError, ValueError) as error:
            raise ScheduleError(f"Bad exclusion calendar: {error}") from None
        if len(self._weekdays) == len(_WEEKDAYS):
            raise ScheduleError("Bad exclusion calendar: it excludes every day of the week")
        if any(start == end for start, end in self._windows):
            raise ScheduleError("Bad exclusion calendar: a window ends where it starts")

    def excluded_until(self, moment: datetime, default_zone: ZoneInfo) -> datetime | None:
        """Return when the excluded day or window that holds `moment` ends, or None if none does."""
        tz = self._zone or default_zone
        end = self._end_of_exclusion(wall_time(moment, tz))
        if end is None:
            return None
        return next_instant(lambda wall: end if wall < end else None, moment, tz, both_passes=True)

    def _end_of_exclusion(self, wall: datetime) -> datetime | None:
        today, clock = wall.date(), wall.time()
        tomorrow = today + timedelta(days=1)
        if (
            today in self._dates
            or (today.month, today.day) in self._annual
            or today.weekday() in self._weekdays
        ):
            return datetime.combine(tomorrow, time())
        for start, end in self._windows:
            if start <= clock < end or clock < end < start:
                return datetime.combine(today, end)
            if end < start <= clock:
                return datetime.combine(tomorrow, end)
        return None

    def in_words(self, default_zone: ZoneInfo) -> list[str]:
        found = [f"{_WEEKDAYS[day].title()}s" for day in sorted(self._weekdays)]
        found += [f"{start:%H:%M} to {end:%H:%M}" for start, end in self._windows]
        found += [f"every {day} {month_name[month]}" for month, day in sorted(self._annual)]
        found += map(str, sorted(self._dates))
        if self._zone is None or self._zone.key == default_zone.key:
            return found
        return [f"{each} ({self._zone.key})" for each in found]

    def spec(self) -> dict[str, Any]:
        """Return the stored form: the arguments that build this calendar again."""
        return {
            "dates": sorted(day.isoformat() for day in self._dates),
            "annual": sorted(self._annual),
            "weekdays": sorted(self._weekdays),
            "windows": [(start.isoformat(), end.isoformat()) for start, end in self._windows],
            "tz": self._zone and self._zone.key,
        }


def _date(day: date | str) -> date:
    if isinstance(day, datetime) or not isinstance(day, date | str):
        raise ValueError(f"{day!r} is not a date")
    return date.fromisoformat(day) if isinstance(day, str) else day


def _weekday(day: str | int) -> int:
    number = _WEEKDAY_NUMBERS.get(day.lower()) if isinstance(day, str) else day
    if number is None or number not in range(len(_WEEKDAYS)):
        raise ValueError(f'{day!r} is not a weekday; give a list such as ["sat", "sun"]')
    return int(number)


def _time(clock: time | str) -> time:
    parsed = time.fromisoformat(clock) if isinstance(clock, str) else clock
    if not isinstance(parsed, time) or parsed.tzinfo is not None:
        raise ValueError(f"{clock!r} is not a plain time of day; give the zone as tz=")
    return parsed
