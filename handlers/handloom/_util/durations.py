"""Durations as users write them: a `timedelta`, seconds, or text such as "1h30m"."""

import re
from datetime import timedelta
from typing import TypeAlias

from handloom.errors import ConfigError

Duration: TypeAlias = timedelta | float | str

LONGEST = timedelta(days=365 * 200).total_seconds()
"""Far past any real use, and short enough that a due time always fits a `datetime`."""

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?) *(ms|s|m|h|d|w) *")
_WHOLE = re.compile(f"(?:{_PART.pattern})+")


def to_seconds(duration: Duration) -> float:
    """Return the length of a duration, or raise `ConfigError` if it is none or is negative."""
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, str) and _WHOLE.fullmatch(duration.strip()):
        seconds = sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(duration))
    elif isinstance(duration, int | float) and not isinstance(duration, bool):
        seconds = duration
    else:
        raise ConfigError(
            f"{duration!r} is not a duration; give a timedelta, a number of seconds, "
            'or text such as "90s" or "1h30m" (units: ms, s, m, h, d, w)'
        )
    if not 0 <= seconds <= LONGEST:
        raise ConfigError(f"the duration {duration!r} must lie between zero and 200 years")
    return float(seconds)
