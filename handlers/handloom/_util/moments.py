"""Moments as users give them, which must always say their offset from UTC."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from handloom._util.durations import to_seconds
from handloom.errors import ConfigError


def is_aware(moment: object) -> bool:
    return isinstance(moment, datetime) and moment.utcoffset() is not None


def check_aware(what: str, moment: object) -> None:
    if not is_aware(moment):
        raise ConfigError(f"{what} should be a datetime with a time zone, found {moment!r}")


def parse_moment(text: str, examples: str = "2027-03-01T09:00+01:00") -> datetime:
    """Read ISO 8601. `examples` is what an error offers in place of other text."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ConfigError(f"{text!r} is not a time such as {examples}") from None
    if not is_aware(moment):
        in_utc = moment.replace(tzinfo=UTC).isoformat()
        raise ConfigError(f"{text!r} needs an offset from UTC, as in {in_utc}")
    return moment


def parse_past(text: str, now: datetime) -> datetime:
    """Read a time as a person types it into a filter: `2h` for two hours ago, or ISO 8601."""
    with suppress(ConfigError):
        return now - timedelta(seconds=to_seconds(text))
    return parse_moment(text, "2h (ago) or 2027-03-01T09:00Z")
