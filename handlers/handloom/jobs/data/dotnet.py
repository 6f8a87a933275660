"""The string forms that .NET writes. Each parser gives `None` for text of another form."""

import re
from datetime import date, datetime, time, timedelta
from uuid import UUID

_TIMESPAN = re.compile(r"(-?)(?:(\d+)[.:])?(\d\d?):(\d\d):(\d\d)(?:\.(\d{1,7}))?", re.ASCII)
_GUID = re.compile(r"[{(]?([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})[})]?", re.I)


def parse_boolean(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.lower())


def parse_guid(text: str) -> UUID | None:
    return UUID(found[1]) if (found := _GUID.fullmatch(text)) else None


def flag_names(text: str) -> list[str]:
    """Split a combination of flags: "Read, Write", or Python's "READ|WRITE"."""
    return re.split(r"[|,]", text)


def write_timespan(span: timedelta) -> str:
    """Write `[-][d.]hh:mm:ss[.fffffff]`."""
    sign, span = "-" * (span.days < 0), abs(span)
    days = f"{span.days}." if span.days else ""
    clock = (datetime.min + timedelta(seconds=span.seconds)).time()
    fraction = f".{span.microseconds:06}0" if span.microseconds else ""
    return f"{sign}{days}{clock}{fraction}"


def parse_timespan(text: str) -> timedelta | None:
    if not (found := _TIMESPAN.fullmatch(text)):
        return None
    hours, minutes, seconds = map(int, found.group(3, 4, 5))
    clock = time(hours, minutes, seconds, int((found[6] or "").ljust(6, "0")[:6]))
    span = timedelta(int(found[2] or 0)) + (datetime.combine(date.min, clock) - datetime.min)
    return -span if found[1] else span
