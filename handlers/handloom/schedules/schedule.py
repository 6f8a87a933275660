"""What every kind of schedule has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from handloom._util.moments import is_aware
from handloom.errors import HandloomError

Ticks = Callable[[datetime], datetime | None]
"""Gives the first tick strictly after a moment, or None if there is none. Both are in UTC."""

INSTANT = timedelta(microseconds=1)
"""The first tick after `moment - INSTANT` is the first at or after `moment`."""


class ScheduleError(HandloomError, ValueError):
    """A schedule, time zone or calendar is malformed, or can never fire."""


class Schedule(ABC):
    """A rule for when something recurs. Two are equal if they were written alike."""

    zone: ZoneInfo
    after_completion: bool = False
    """Whether each tick is counted from the end of the job that the one before it made."""

    def next_after(self, moment: datetime) -> datetime | None:
        """Return the first tick strictly later than `moment`, in UTC, or None if there is none.

        A schedule that counts from a starting point, such as an interval, counts from `moment`.
        """
        moment = utc(moment, "moment")
        try:
            return self.counted_from(moment, inclusive=False)(moment)
        except OverflowError:  # The calendar ends with the year 9999.
            return None

    @abstractmethod
    def counted_from(self, origin: datetime, *, inclusive: bool) -> Ticks:
        """Return the ticks of a trigger that begins at `origin`, which is one if `inclusive`."""

    @abstractmethod
    def spec(self) -> dict[str, Any]:
        """Return the stored form: a `kind`, and the arguments that build this schedule again."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and self.spec() == other.spec()

    def __hash__(self) -> int:
        return hash(tuple(self.spec().items()))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


def utc(moment: datetime, what: str) -> datetime:
    """Convert an aware datetime to UTC, where comparison and arithmetic follow real time."""
    if not is_aware(moment):
        raise ScheduleError(f"{what} must be a datetime with a time zone, not {moment!r}")
    return moment.astimezone(UTC)
