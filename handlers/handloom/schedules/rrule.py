"""Schedules written as iCalendar recurrence rules (RFC 5545), expanded by dateutil."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import islice
from math import prod
from typing import Any
from zoneinfo import ZoneInfo

from handloom.schedules.schedule import INSTANT, Schedule, ScheduleError, Ticks
from handloom.schedules.zones import instant, next_instant, wall_time, zone

_MAX_COUNT = 100_000  # The last occurrence can be found only by walking through all of them.
_PERIODS = {
    "SECONDLY": timedelta(seconds=1),
    "MINUTELY": timedelta(minutes=1),
    "HOURLY": timedelta(hours=1),
    "DAILY": timedelta(days=1),
    "WEEKLY": timedelta(weeks=1),
    "MONTHLY": None,
    "YEARLY": None,
}
_CLOCK_PARTS = {"BYSECOND": "SECONDLY", "BYMINUTE": "MINUTELY", "BYHOUR": "HOURLY"}
_DAY_PARTS = ("BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYMONTH")
_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYSETPOS", *_CLOCK_PARTS, *_DAY_PARTS}
_DTSTART = re.compile(r"DTSTART(?:;VALUE=[A-Z-]+)?(?:;TZID=([^:;]+))?:(\S+)", re.IGNORECASE)


class RRule(Schedule):
    """A recurrence rule such as `FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=17`, on the clocks of `tz`.

    A `DTSTART` line may come first, and its `TZID` is the default for `tz` (else UTC). Without
    one, the rule starts at the trigger's `start`, or when the trigger was added; it takes from
    there what it does not say, except that `BYHOUR` and `BYMINUTE` mean the top of the hour or
    minute. DST is treated as `Cron` treats it.
    """

    def __init__(self, rule: str, tz: str | tzinfo | None = None) -> None:
        if not isinstance(rule, str):
            raise ScheduleError(f"A recurrence rule is text such as 'FREQ=DAILY', not {rule!r}")
        self.rule = " ".join(rule.split())
        try:
            self._read(tz)
            _check_can_fire(self._text)
        except (ValueError, OverflowError) as error:
            raise ScheduleError(f"Bad recurrence rule {rule!r}: {error}") from None

    def _read(self, tz: str | tzinfo | None) -> None:
        start = _DTSTART.search(self.rule)
        written_in = zone(start[1]) if start and start[1] else None
        self.zone = written_in or zone("UTC") if tz is None else zone(tz)
        self._start = start and _read_time(start[2], written_in or self.zone)
        parts = _parts(_DTSTART.sub("", self.rule).strip().upper().removeprefix("RRULE:"))
        if parts.get("FREQ") not in _PERIODS:
            raise ValueError(f"FREQ must be one of {', '.join(_PERIODS)}")
        if "COUNT" in parts and "UNTIL" in parts:
            raise ValueError("it may have COUNT or UNTIL, but not both")
        interval = int(parts.get("INTERVAL", 1))
        self._count = int(parts.pop("COUNT")) if "COUNT" in parts else None
        if interval < 1 or not (self._count is None or 1 <= self._count <= _MAX_COUNT):
            raise ValueError(f"INTERVAL and COUNT start at 1, and COUNT ends at {_MAX_COUNT}")
        until = parts.pop("UNTIL", None)
        if until is not None and "T" not in until:
            until += "T235959"
        self._until = None if until is None else _read_time(until, self.zone)
        unit = _PERIODS[parts["FREQ"]]
        self._period = unit and unit * interval
        if start is None and parts["FREQ"] != "SECONDLY" and parts.keys() & _CLOCK_PARTS:
            parts.setdefault("BYSECOND", "0")
            if parts["FREQ"] != "MINUTELY" and "BYHOUR" in parts:
                parts.setdefault("BYMINUTE", "0")
        self._both_passes = self._period is not None and self._period <= timedelta(hours=1)
        self._text = _join(parts)

    def counted_from(self, origin: datetime, *, inclusive: bool) -> Ticks:
        start = wall_time(self._start or origin, self.zone).replace(microsecond=0)
        until = self._until
        if self._count is not None:
            before = start - INSTANT if inclusive or self._start else start
            last = _occurrence(self._text, start, before, self._count)
            until = last and instant(last, self.zone)

        def wall_after(wall: datetime) -> datetime | None:
            # dateutil walks from the start, so move that up by whole periods. It stays one
            # period short because BYSETPOS miscounts a period that begins part-way.
            period = self._period
            near = start + max(0, (wall - start) // period - 1) * period if period else start
            return next(_occurrences(self._text, near, wall), None)

        def tick_after(moment: datetime) -> datetime | None:
            tick = next_instant(wall_after, moment, self.zone, both_passes=self._both_passes)
            return None if tick and until and tick > until else tick

        return tick_after

    def spec(self) -> dict[str, Any]:
        return {"kind": "rrule", "rule": self.rule, "tz": self.zone.key}

    def __str__(self) -> str:
        return f"{self.rule} ({self.zone.key})"


def _parts(text: str) -> dict[str, str]:
    if " " in text:
        raise ValueError("it takes a DTSTART and one RRULE; exclude dates with calendar=")
    parts: dict[str, str] = {}
    for part in filter(None, text.split(";")):
        name, _, value = part.partition("=")
        if name not in _PARTS or name in parts:
            raise ValueError(f"{name!r} is unknown or repeated")
        parts[name] = value
    return parts


def _join(parts: dict[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in parts.items())


def _read_time(text: str, tz: ZoneInfo) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else instant(moment, tz)


def _occurrences(text: str, start: datetime, after: datetime) -> Iterator[datetime]:
    from dateutil.rrule import rrule, rrulestr

    try:
        rule = rrulestr(text, dtstart=start)
        assert isinstance(rule, rrule)
        yield from rule.xafter(after)
    except ValueError as error:
        # Whether INTERVAL ever meets BYHOUR, for one, shows only once the start is known.
        raise ScheduleError(f"{text} does not work: {error}") from None


@lru_cache(maxsize=1024)
def _occurrence(text: str, start: datetime, after: datetime, nth: int) -> datetime | None:
    return next(islice(_occurrences(text, start, after), nth - 1, None), None)


@lru_cache(maxsize=1024)
def _check_can_fire(text: str) -> None:
    """Refuse a rule that matches nothing, for which dateutil would search up to the year 9999."""
    parts = _parts(text)
    for name, limit in (("BYSECOND", 60), ("BYMINUTE", 60), ("BYHOUR", 24)):
        if not all(0 <= int(value) < limit for value in parts.get(name, "0").split(",")):
            raise ValueError(f"{name} must be from 0 to {limit - 1}")
    if "0" in parts.get("BYMONTHDAY", "").split(","):
        raise ValueError("BYMONTHDAY must not be 0")
    # The last 30 years hold every shape of year, and bound the search.
    near_the_end = datetime(9970, 1, 1)
    frequencies = list(_PERIODS)
    if parts["FREQ"] in ("WEEKLY", "MONTHLY", "YEARLY"):
        days = parts | {"INTERVAL": "1"}
    else:
        days = {"FREQ": "DAILY"} | {k: parts[k] for k in (*_DAY_PARTS, "WKST") if k in parts}
        per_period = prod(
            len(set(parts.get(name, "").split(",")))
            for name, frequency in _CLOCK_PARTS.items()
            if frequencies.index(frequency) < frequencies.index(parts["FREQ"])
        )
        if all(abs(int(place)) > per_period for place in parts.get("BYSETPOS", "1").split(",")):
            raise ValueError("it can never fire, as BYSETPOS is past the end of each period")
    try:
        first = next(_occurrences(_join(days), near_the_end, near_the_end), None)
    except IndexError:  # What dateutil makes of a weekday such as 60MO.
        first = None
    if first is None:
        raise ValueError("it can never fire, as no date matches it")
