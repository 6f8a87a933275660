"""Schedules written as cron expressions."""

from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any, Literal, Self

from handloom.schedules import quartz, unix
from handloom.schedules.pattern import Pattern
from handloom.schedules.schedule import Schedule, ScheduleError, Ticks
from handloom.schedules.zones import next_instant, zone

_Dialect = Literal["cron", "quartz"]
_MAX_LENGTH = 1000  # Enough to list every value of every field.


class Cron(Schedule):
    """Five Unix fields, six with seconds first, or a nickname such as `@daily`.

    Times are read on the clocks of `tz` (default: UTC). One that falls in a DST gap fires once, as
    the gap ends. In a fold a fixed time fires on the first pass, while an hourly or finer pattern
    goes on through both.
    """

    def __init__(self, expr: str, tz: str | tzinfo = "UTC") -> None:
        self._read("cron", expr, tz)

    @classmethod
    def quartz(cls, expr: str, tz: str | tzinfo = "UTC") -> Self:
        """Read Quartz's dialect: `?`, `L`, `W`, `#`, wrapping ranges, years, and Sunday as 1."""
        cron = cls.__new__(cls)
        cron._read("quartz", expr, tz)
        return cron

    def _read(self, dialect: _Dialect, expr: str, tz: str | tzinfo) -> None:
        if not isinstance(expr, str) or len(expr) > _MAX_LENGTH:
            raise ScheduleError(f"A cron expression is text of at most {_MAX_LENGTH} characters")
        self.expr = " ".join(expr.split())
        self.zone = zone(tz)
        self._dialect = dialect
        try:
            self._pattern, self._both_passes = _compile(dialect, self.expr)
        except ValueError as error:
            raise ScheduleError(f"Bad cron expression {expr!r}: {error}") from None

    def counted_from(self, origin: datetime, *, inclusive: bool) -> Ticks:
        return self._tick_after

    def _tick_after(self, moment: datetime) -> datetime | None:
        return next_instant(self._pattern.after, moment, self.zone, both_passes=self._both_passes)

    def spec(self) -> dict[str, Any]:
        return {"kind": self._dialect, "expr": self.expr, "tz": self.zone.key}

    def __str__(self) -> str:
        label = "Quartz " if self._dialect == "quartz" else ""
        return f"{label}{self.expr} ({self.zone.key})"


@lru_cache(maxsize=1024)
def _compile(dialect: _Dialect, expr: str) -> tuple[Pattern, bool]:
    """Return the pattern, and whether it is hourly or finer rather than a set of fixed times."""
    reader = quartz if dialect == "quartz" else unix
    fields = reader.fields_of(expr)
    pattern: Pattern = reader.parse(fields)
    if pattern.after(datetime(1969, 12, 31)) is None:
        raise ValueError("it can never fire, as no date matches it")
    minutes_repeat = len(pattern.minutes) == 60 or ("/" in fields[1] and len(pattern.minutes) > 1)
    return pattern, minutes_repeat or len(pattern.hours) == 24
