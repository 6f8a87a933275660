"""Moments and lengths of time as the command line and the dashboard show them."""

from datetime import datetime
from itertools import pairwise

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


def span(seconds: float) -> str:
    """A length of time in at most two units, such as `1h 30m`."""
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    for (unit, length), (smaller, smaller_length) in pairwise(_UNITS):
        whole, rest = divmod(int(seconds), length)
        if whole:
            rest //= smaller_length
            return f"{whole}{unit} {rest}{smaller}" if rest and whole < 10 else f"{whole}{unit}"
    return f"{int(seconds // 60)}m" if seconds >= 60 else f"{int(seconds)}s"


def relative(moment: datetime, now: datetime) -> str:
    ahead = (moment - now).total_seconds()
    if abs(ahead) < 1:
        return "now"
    return f"in {span(ahead)}" if ahead > 0 else f"{span(-ahead)} ago"


def absolute(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S %Z")
