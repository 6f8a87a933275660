"""The wall-clock times that a recurrence rule matches.

dateutil says which days match. Intervals and times of day are worked out here, because it finds
them by walking, a second at a time if need be, and never gives up on a rule that matches nothing.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache, partial
from itertools import groupby, product, takewhile
from math import gcd
from typing import TypeAlias

_DAY = 86_400
SECONDS_IN = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": _DAY}
FREQUENCIES = (*SECONDS_IN, "WEEKLY", "MONTHLY", "YEARLY")
CLOCK_PARTS = {"BYHOUR": (3600, 24), "BYMINUTE": (60, 60), "BYSECOND": (1, 60)}
"""The seconds in each part's unit, and how many values it has."""
DAY_PARTS = ("BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYMONTH")

_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_YEARS_SEARCHED = 200

_Times: TypeAlias = Sequence[int]
"""Seconds since midnight, in ascending order."""
_Day: TypeAlias = tuple[date, _Times]


class Recurrence:
    """A rule's parts, less COUNT and UNTIL, from a naive start. A bad part is a `ValueError`."""

    def __init__(self, parts: Mapping[str, str], start: datetime) -> None:
        self._start = start
        self._frequency = parts["FREQ"]
        self._interval = int(parts.get("INTERVAL", 1))
        self._positions = _numbers(parts.get("BYSETPOS"))
        if not all(0 < abs(position) <= 366 for position in self._positions):
            raise ValueError("BYSETPOS must be from 1 to 366, or from -366 to -1")
        self._day_rule = _day_rule(parts, start)
        self._week_start = _WEEKDAYS.index(parts.get("WKST", "MO"))

        # A rule has a period of one unit in every step. A longer one picks its own days.
        self._unit = SECONDS_IN.get(self._frequency, _DAY)
        is_long = self._frequency not in SECONDS_IN
        self._step = _DAY if is_long else self._unit * self._interval
        clock = tuple(_clock_values(parts, name, self._unit, start) for name in CLOCK_PARTS)
        self._times = partial(_times_of_day, clock, self._unit, () if is_long else self._positions)
        self._times(_DAY, 0)  # This checks BYSETPOS.
        self._first_period = start.toordinal() * _DAY + _seconds(start) // self._unit * self._unit
        self._latest: tuple[date, _Day | None] = date.max, None

    def after(self, wall: datetime) -> datetime | None:
        """Return the first match strictly after a naive time, or None if there is none."""
        wall = max(wall, self._start - timedelta(seconds=1))
        found = self._first_day(wall.date())
        if found and found[0] == wall.date():
            day, times = found
            if (later := bisect_right(times, _seconds(wall))) < len(times):
                return _at(day, times[later])
            found = self._first_day(day + timedelta(days=1))
        return found and _at(found[0], found[1][0])

    def nth_after(self, wall: datetime, nth: int, last_year: int) -> datetime | None:
        """Return the nth match after a naive time, or None if it does not come by `last_year`."""
        wall = max(wall, self._start - timedelta(seconds=1))
        for day, times in self._days(wall.date(), last_year):
            passed = bisect_right(times, _seconds(wall)) if day == wall.date() else 0
            if passed + nth <= len(times):
                return _at(day, times[passed + nth - 1])
            nth -= len(times) - passed
        return None

    def _first_day(self, since: date) -> _Day | None:
        # Ticks are asked for in runs, most of which stay within a day.
        asked, found = self._latest
        if not (found and asked <= since <= found[0]):
            found = next(self._days(since, since.year + _YEARS_SEARCHED), None)
            self._latest = since, found
        return found

    def _days(self, since: date, last_year: int) -> Iterator[_Day]:
        stride = gcd(self._step, _DAY)
        if not self._times(stride, self._first_period % stride):
            return  # The interval never lands on an allowed time of day.
        matching = _matching_days(self._day_rule, self._period_start(since))
        days = takewhile(lambda day: day.year <= last_year + 1, matching)
        expand = self._short_periods if self._frequency in SECONDS_IN else self._long_periods
        yield from (
            found for found in expand(days) if since <= found[0] and found[0].year <= last_year
        )

    def _short_periods(self, days: Iterator[date]) -> Iterator[_Day]:
        for day in days:
            first = (self._first_period - day.toordinal() * _DAY) % self._step
            if first < _DAY and (times := self._times(self._step, first)):
                yield day, times

    def _long_periods(self, days: Iterator[date]) -> Iterator[_Day]:
        first, times = self._period_number(self._start), self._times(_DAY, 0)
        for period, its_days in groupby(days, self._period_number):
            if (period - first) % self._interval:
                continue
            if not self._positions:
                yield from ((day, times) for day in its_days)
                continue
            listed = list(its_days)
            places = _places(self._positions, len(listed) * len(times))
            for index, on_day in groupby(places, lambda place: place // len(times)):
                yield listed[index], [times[place % len(times)] for place in on_day]

    def _period_number(self, day: date) -> int:
        if self._frequency == "WEEKLY":
            return (day.toordinal() - 1 - self._week_start) // 7
        return day.year * 12 + day.month if self._frequency == "MONTHLY" else day.year

    def _period_start(self, day: date) -> date:
        if self._frequency == "WEEKLY":
            return day - timedelta(days=(day.weekday() - self._week_start) % 7)
        if self._frequency == "MONTHLY":
            return day.replace(day=1)
        return day.replace(month=1, day=1) if self._frequency == "YEARLY" else day


def _numbers(text: str | None) -> tuple[int, ...]:
    return () if text is None else tuple(sorted(set(map(int, text.split(",")))))


def _seconds(wall: datetime) -> int:
    return wall.hour * 3600 + wall.minute * 60 + wall.second


def _at(day: date, seconds: int) -> datetime:
    return datetime.combine(day, time()) + timedelta(seconds=seconds)


def _places(positions: Sequence[int], size: int) -> list[int]:
    """Turn BYSETPOS into indexes of a period's matches."""
    return sorted({at - 1 if at > 0 else size + at for at in positions if abs(at) <= size})


def _clock_values(
    parts: Mapping[str, str], name: str, period: int, start: datetime
) -> Sequence[int]:
    """A part that is left out is the start's if it is finer than the period, and else free."""
    unit, count = CLOCK_PARTS[name]
    if name not in parts:
        return (_seconds(start) // unit % count,) if unit < period else range(count)
    values = _numbers(parts[name])
    if values[0] < 0 or values[-1] >= count:
        raise ValueError(f"{name} must be from 0 to {count - 1}")
    return values


@lru_cache(maxsize=128)
def _times_of_day(
    clock: tuple[Sequence[int], ...], unit: int, positions: tuple[int, ...], step: int, first: int
) -> _Times:
    """Return the times of a day whose periods begin at the second `first`, and at every `step`."""
    parts = list(zip(CLOCK_PARTS.values(), clock, strict=True))
    # The parts finer than a period give the times within it. The others say which periods count.
    finer = [[size * value for value in values] for (size, _), values in parts if size < unit]
    within = [sum(each) for each in product(*finer)]
    if positions and not (within := [within[at] for at in _places(positions, len(within))]):
        raise ValueError("it can never fire, as BYSETPOS is past the end of each period")
    periods: Sequence[int] = range(first, _DAY, step)
    for (size, count), values in parts:
        if size >= unit and len(values) < count:
            periods = [period for period in periods if period // size % count in values]
    return array("i", (period + offset for period in periods for offset in within))


def _day_rule(parts: Mapping[str, str], start: datetime) -> str:
    """Return a rule for the days alone, which does not depend on where it starts."""
    frequency = "DAILY" if parts["FREQ"] in SECONDS_IN else parts["FREQ"]
    days = {name: parts[name] for name in (*DAY_PARTS, "WKST") if name in parts}
    if 0 in _numbers(days.get("BYMONTHDAY")):
        raise ValueError("BYMONTHDAY must not be 0")
    if "BYDAY" in days and frequency in ("MONTHLY", "YEARLY"):
        within_months = frequency == "MONTHLY" or "BYMONTH" in days
        days["BYDAY"] = _as_union(days["BYDAY"].split(","), 5 if within_months else 53)
    if days.keys() <= {"BYMONTH", "WKST"}:
        if frequency == "WEEKLY":
            days["BYDAY"] = _WEEKDAYS[start.weekday()]
        elif frequency != "DAILY":
            days["BYMONTHDAY"] = str(start.day)
        if frequency == "YEARLY":
            days.setdefault("BYMONTH", str(start.month))
    rule = ";".join([f"FREQ={frequency}", *(f"{name}={value}" for name, value in days.items())])
    _check_some_day_matches(rule)
    return rule


def _as_union(weekdays: list[str], weeks: int) -> str:
    """Spell `FR` beside `1MO` as `1FR,2FR,...`, since dateutil wants a day to match both kinds."""
    plain = [day for day in weekdays if day in _WEEKDAYS]
    numbered = [day for day in weekdays if day not in _WEEKDAYS]
    if numbered:
        plain = [f"{week}{day}" for day in plain for week in range(1, weeks + 1)]
    return ",".join(numbered + plain)


@lru_cache(maxsize=1024)
def _check_some_day_matches(rule: str) -> None:
    # The calendar's last 30 years hold every shape of year, and bound dateutil's search.
    try:
        next(_matching_days(rule, date(9970, 1, 1)))
    except (StopIteration, IndexError):  # The second is what it makes of a weekday such as 60MO.
        raise ValueError("it can never fire, as no date matches it") from None


def _matching_days(rule: str, since: date) -> Iterator[date]:
    from dateutil.rrule import rrulestr

    return map(datetime.date, rrulestr(rule, dtstart=datetime.combine(since, time())))
