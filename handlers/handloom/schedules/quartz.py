"""Read Quartz's cron dialect, whose ranges, weekdays and day rules cronsim does not have."""

import re
from calendar import SATURDAY, SUNDAY, monthrange
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from cronsim.cronsim import SYMBOLIC_DAYS, SYMBOLIC_MONTHS

from handloom.schedules.pattern import Pattern
from handloom.schedules.unix import NICKNAMES

_DayRule = Callable[[date], bool]


@dataclass(frozen=True)
class _Field:
    name: str
    first: int
    last: int
    names: Sequence[str] = ()
    wraps: bool = True

    def value(self, text: str) -> int:
        if text in self.names:
            return self.first + self.names.index(text)
        if text.isdecimal() and self.first <= int(text) <= self.last:
            return int(text)
        raise ValueError(f"its {self.name} must be from {self.first} to {self.last}, not {text!r}")

    def values(self, text: str) -> list[int]:
        return sorted({value for term in text.split(",") for value in self._expand(term)})

    def _expand(self, term: str) -> list[int]:
        span, stepped, step = term.partition("/")
        low, ranged, high = span.partition("-")
        if span == "*" or (stepped and not span):
            start, end = self.first, self.last
        else:
            start = self.value(low)
            end = self.value(high) if ranged else self.last if stepped else start
        if start <= end:
            values = [*range(start, end + 1)]
        elif self.wraps:
            values = [*range(start, self.last + 1), *range(self.first, end + 1)]
        else:
            raise ValueError(f"its {self.name} range {span!r} runs backwards")
        return values[:: _Field(f"{self.name} step", 1, self.last).value(step) if stepped else 1]


_SECOND = _Field("second", 0, 59)
_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day-of-month", 1, 31)
_MONTH = _Field("month", 1, 12, SYMBOLIC_MONTHS)
_WEEKDAY = _Field("day-of-week", 1, 7, SYMBOLIC_DAYS)
_YEAR = _Field("year", 1970, 2299, wraps=False)
_DAYS_BEFORE_LAST = _Field("offset from the last day", 0, 30)
_WEEK_OF_MONTH = _Field("number after '#'", 1, 5)


def fields_of(expression: str) -> list[str]:
    """Split an expression into seven fields, from seconds to years."""
    nickname = NICKNAMES.get(expression.lower())
    fields = (f"0 {nickname}" if nickname else expression.upper()).split()
    if len(fields) not in (6, 7):
        raise ValueError(f"expected 6 fields, or 7 with years last, but found {len(fields)}")
    return fields if len(fields) == 7 else [*fields, "*"]


def parse(fields: list[str]) -> Pattern:
    """Build the pattern of seven fields."""
    second, minute, hour, day, month, weekday, year = fields
    # Where both name days, Quartz.NET fires on the days of either.
    rules = [
        rule(term)
        for rule, field in ((_day_rule, day), (_weekday_rule, weekday))
        if field not in ("?", "*")
        for term in field.split(",")
    ] or [_day_rule("*")]
    return Pattern(
        _SECOND.values(second),
        _MINUTE.values(minute),
        _HOUR.values(hour),
        rules[0] if len(rules) == 1 else lambda day: any(rule(day) for rule in rules),
        _MONTH.values(month),
        None if year == "*" else _YEAR.values(year),
    )


def _day_rule(term: str) -> _DayRule:
    if found := re.fullmatch(r"L(?:-(\d+))?(W?)", term):
        offset = _DAYS_BEFORE_LAST.value(found[1] or "0")
        if found[2]:
            return lambda day: day.day == _nearest_weekday(day, _month_length(day) - offset)
        return lambda day: day.day == _month_length(day) - offset
    if term.startswith("LW-"):
        back = _DAYS_BEFORE_LAST.value(term.removeprefix("LW-"))
        return lambda day: day.day == max(_nearest_weekday(day, 31) - back, 1)
    if term.endswith("W"):
        number = _DAY.value(term[:-1])
        return lambda day: day.day == _nearest_weekday(day, number)
    numbers = _DAY.values(term)
    return lambda day: day.day in numbers


def _weekday_rule(term: str) -> _DayRule:
    if term == "L":
        return _weekday_rule("SAT")
    if term.endswith("L"):
        weekday = _WEEKDAY.value(term[:-1])
        return lambda day: _weekday(day) == weekday and day.day + 7 > _month_length(day)
    if "#" in term:
        name, _, nth = term.partition("#")
        weekday, week = _WEEKDAY.value(name), _WEEK_OF_MONTH.value(nth)
        return lambda day: _weekday(day) == weekday and (day.day + 6) // 7 == week
    if term.partition("/")[0] in _WEEKDAY.names and "/" in term:
        raise ValueError(
            f"{term!r} means different things in different versions of Quartz; list the days, "
            'or for every other week use RRule("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO")'
        )
    weekdays = _WEEKDAY.values(term)
    return lambda day: _weekday(day) in weekdays


def _weekday(day: date) -> int:
    return day.isoweekday() % 7 + 1


def _month_length(day: date) -> int:
    return monthrange(day.year, day.month)[1]


def _nearest_weekday(month: date, number: int) -> int:
    """Find the Monday to Friday nearest to a day of the month, without leaving that month."""
    if number < 1:  # As in `L-30W` in February, this is no day at all.
        return number
    length = _month_length(month)
    number = min(number, length)
    weekday = date(month.year, month.month, number).weekday()
    if weekday == SATURDAY:
        return number - 1 if number > 1 else number + 2
    if weekday == SUNDAY:
        return number + 1 if number < length else number - 2
    return number
