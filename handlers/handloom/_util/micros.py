"""Stored moments and lengths of time are whole microseconds; moments count from the epoch."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def micros(seconds: float) -> int:
    return round(seconds * 1_000_000)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _MICROSECOND


def to_datetime_or_none(moment: int | None) -> datetime | None:
    return None if moment is None else to_datetime(moment)
