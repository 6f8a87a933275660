"""Moments as users give them, which must always say their offset from UTC."""

from datetime import UTC, datetime

from handloom.errors import ConfigError


def is_aware(moment: object) -> bool:
    return isinstance(moment, datetime) and moment.utcoffset() is not None


def check_aware(what: str, moment: object) -> None:
    if not is_aware(moment):
        raise ConfigError(f"{what} should be a datetime with a time zone, found {moment!r}")


def parse_moment(text: str, examples: str) -> datetime:
    """Read ISO 8601. `examples` is what an error offers in place of other text."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise not_a_time(text, examples) from None
    if not is_aware(moment):
        in_utc = moment.replace(tzinfo=UTC).isoformat()
        raise ConfigError(f"{text!r} needs an offset from UTC, as in {in_utc}")
    return moment


def not_a_time(text: str, examples: str) -> ConfigError:
    return ConfigError(f"{text!r} is not a time such as {examples}")
