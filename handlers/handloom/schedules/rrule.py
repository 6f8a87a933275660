"""Schedules written as iCalendar recurrence rules (RFC 5545)."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from handloom.schedules.recurrence import (
    CLOCK_PARTS,
    DAY_PARTS,
    FREQUENCIES,
    SECONDS_IN,
    Recurrence,
)
from handloom.schedules.schedule import INSTANT, Schedule, ScheduleError, Ticks
from handloom.schedules.zones import SECOND, instant, next_instant, wall_time, zone

_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYSETPOS", *CLOCK_PARTS, *DAY_PARTS}
_DTSTART = re.compile(r"DTSTART(?:;VALUE=[A-Z-]+)?(?:;TZID=([^:;]+))?:(\S+)", re.IGNORECASE)
_ANY_START = datetime(2001, 1, 1)

_Parts = tuple[tuple[str, str], ...]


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
        except (ValueError, OverflowError) as error:
            raise self._refusal(error) from None
        self._starting(wall_time(self._start, self.zone) if self._start else _ANY_START)

    def _read(self, tz: str | tzinfo | None) -> None:
        start = _DTSTART.search(self.rule)
        written_in = zone(start[1]) if start and start[1] else None
        self.zone = written_in or zone("UTC") if tz is None else zone(tz)
        self._start = start and _read_time(start[2], written_in or self.zone)
        parts = _parts(_DTSTART.sub("", self.rule).strip().upper().removeprefix("RRULE:"))
        frequency = parts.get("FREQ", "")
        if frequency not in FREQUENCIES:
            raise ValueError(f"FREQ must be one of {', '.join(FREQUENCIES)}")
        if "COUNT" in parts and "UNTIL" in parts:
            raise ValueError("it may have COUNT or UNTIL, but not both")
        interval = int(parts.get("INTERVAL", 1))
        self._count = int(parts.pop("COUNT")) if "COUNT" in parts else None
        if interval < 1 or (self._count is not None and self._count < 1):
            raise ValueError("INTERVAL and COUNT start at 1")
        until = parts.pop("UNTIL", None)
        if until is not None and "T" not in until:
            until += "T235959"
        self._until = None if until is None else _read_time(until, self.zone)
        if start is None and frequency != "SECONDLY" and parts.keys() & CLOCK_PARTS:
            parts.setdefault("BYSECOND", "0")
            if frequency != "MINUTELY" and "BYHOUR" in parts:
                parts.setdefault("BYMINUTE", "0")
        self._both_passes = 0 < SECONDS_IN.get(frequency, 0) * interval <= SECONDS_IN["HOURLY"]
        self._parts = tuple(parts.items())

    def _starting(self, start: datetime) -> Recurrence:
        try:
            return _recurrence(self._parts, start.replace(microsecond=0))
        except ValueError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: Exception) -> ScheduleError:
        return ScheduleError(f"Bad recurrence rule {self.rule!r}: {error}")

    def counted_from(self, origin: datetime, *, inclusive: bool) -> Ticks:
        start = before = wall_time(self._start or origin, self.zone)
        if inclusive or self._start:
            # Rules have whole seconds, and a start between two must not lose its occurrence.
            start, before = start + SECOND - INSTANT, start - INSTANT
        recurrence = self._starting(start)

        def tick_after(moment: datetime) -> datetime | None:
            tick = next_instant(recurrence.after, moment, self.zone, both_passes=self._both_passes)
            until = self._until
            if tick and self._count:
                # Counted no further than it takes, with a year to spare for the zone's offset.
                last = _nth_after(recurrence, before, self._count, tick.year + 1)
                until = last and instant(last, self.zone)
            return None if tick and until and tick > until else tick

        return tick_after

    def spec(self) -> dict[str, Any]:
        return {"kind": "rrule", "rule": self.rule, "tz": self.zone.key}

    def __str__(self) -> str:
        return f"{self.rule} ({self.zone.key})"


@lru_cache(maxsize=1024)
def _recurrence(parts: _Parts, start: datetime) -> Recurrence:
    return Recurrence(dict(parts), start)


_nth_after = lru_cache(maxsize=1024)(Recurrence.nth_after)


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


def _read_time(text: str, tz: ZoneInfo) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else instant(moment, tz)
