"""String forms of scalars: independent of locale, exact, and including what .NET writes.

Every parser raises `ValueError` for text that it cannot read without loss.
"""

import math
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import msgspec

from handloom._util.durations import to_seconds
from handloom.serialization.scalars import read_datetime, read_time, write_datetime, write_time

E = TypeVar("E", bound=Enum)

_MAX_DIGITS = 4300  # Python's own limit on turning text into an int.
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.ASCII | re.I)
_TIMESPAN = re.compile(r"(-?)(?:(\d+)[.:])?(\d\d?):(\d\d):(\d\d)(?:\.(\d{1,7}))?", re.ASCII)
_UUID = re.compile(r"[{(]?([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})[})]?", re.I)


def _parse_bool(text: str) -> bool:
    return bool(("false", "true").index(text.lower()))


def _parse_decimal(text: str) -> Decimal:
    # Decimal() alone would also take underscores and the digits of other scripts.
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    try:
        return Decimal(text)
    except ArithmeticError:
        raise ValueError(text) from None


def _parse_int(text: str) -> int:
    number = _parse_decimal(text)
    if not number.is_finite() or number.adjusted() >= _MAX_DIGITS or int(number) != number:
        raise ValueError(text)
    return int(number)


def _parse_float(text: str) -> float:
    number = _parse_decimal(text)
    nearest = float(number)
    # Up to 17 digits with a point or an exponent is how programs spell a float. Any other number
    # has to be one exactly.
    spells_a_float = (
        not text.lstrip("+-").isdigit()
        and len(bytes(number.as_tuple().digits).rstrip(b"\0")) <= 17
        and math.isfinite(nearest)
        and nearest != 0
    )
    if not (spells_a_float or number.is_nan() or Decimal(nearest) == number):
        raise ValueError(text)
    return nearest


def _parse_uuid(text: str) -> UUID:
    if found := _UUID.fullmatch(text):
        return UUID(found[1])
    raise ValueError(text)


def _write_datetime(moment: datetime) -> str:
    written = write_datetime(moment, "it")
    return written if isinstance(written, str) else moment.isoformat()


def _starting(pattern: str, text: str) -> str:
    """Python would read "12" as a time and "20260822" as a date; here those are numbers."""
    if not re.match(pattern, text):
        raise ValueError(text)
    return text


def _parse_datetime(text: str) -> datetime:
    if text.endswith("]"):
        return read_datetime(text, "it")
    return datetime.fromisoformat(_starting(r"\d{4}-", text))


def _parse_date(text: str) -> date:
    return date.fromisoformat(_starting(r"\d{4}-", text))


def _parse_time(text: str) -> time:
    if text.endswith("]"):
        return read_time(text, "it")
    return time.fromisoformat(_starting(r"\d\d:", text))


def _write_timedelta(span: timedelta) -> str:
    """Write `[-][d.]hh:mm:ss[.fffffff]`, as .NET's TimeSpan does."""
    sign, span = "-" * (span.days < 0), abs(span)
    days = f"{span.days}." if span.days else ""
    clock = (datetime.min + timedelta(seconds=span.seconds)).time()
    fraction = f".{span.microseconds:06}0" if span.microseconds else ""
    return f"{sign}{days}{clock}{fraction}"


def _parse_timedelta(text: str) -> timedelta:
    """A bare number is refused: it would be seconds to Python and days to .NET."""
    found = _TIMESPAN.fullmatch(text)
    if found is None:
        if "P" in text:
            return msgspec.convert(text, timedelta)
        return timedelta(seconds=to_seconds(text))
    hours, minutes, seconds = map(int, found.group(3, 4, 5))
    clock = time(hours, minutes, seconds, int((found[6] or "").ljust(6, "0")[:6]))
    try:
        span = timedelta(int(found[2] or 0)) + (datetime.combine(date.min, clock) - datetime.min)
        return -span if found[1] else span
    except OverflowError:
        raise ValueError(text) from None


class Scalar(NamedTuple):
    tag: str
    """Names the type in stored data."""
    write: Callable[[Any], str]
    parse: Callable[[str], Any]


def _trimmed(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: parse(text.strip())


SCALARS: dict[type, Scalar] = {
    str: Scalar("str", str.__str__, str.__str__),
    bool: Scalar("bool", str, _trimmed(_parse_bool)),
    int: Scalar("int", int.__repr__, _trimmed(_parse_int)),
    float: Scalar("float", float.__repr__, _trimmed(_parse_float)),
    Decimal: Scalar("decimal", Decimal.__str__, _trimmed(_parse_decimal)),
    UUID: Scalar("uuid", str, _trimmed(_parse_uuid)),
    datetime: Scalar("datetime", _write_datetime, _trimmed(_parse_datetime)),
    date: Scalar("date", date.isoformat, _trimmed(_parse_date)),
    time: Scalar("time", lambda clock: write_time(clock, "it"), _trimmed(_parse_time)),
    timedelta: Scalar("timedelta", _write_timedelta, _trimmed(_parse_timedelta)),
    bytes: Scalar(
        "bytes", lambda raw: b64encode(raw).decode(), lambda text: b64decode(text, validate=True)
    ),
    Path: Scalar("path", str, Path),
}


def scalar_of(value: object) -> Scalar | None:
    """Find the scalar that a value is, or is a subclass of."""
    return next((SCALARS[base] for base in type(value).__mro__ if base in SCALARS), None)


def write_enum(member: Enum) -> str:
    """Write a member's name, or the number of a combination of flags that has none."""
    return member.name if member.name in type(member).__members__ else str(member.value)


def parse_enum(text: str, enum: type[E]) -> E:
    """Find a member by its exact name, then by its value, then by its name in any letter case."""
    members = enum.__members__
    if text in members:
        return members[text]
    for member in members.values():
        if (scalar := scalar_of(member.value)) and scalar.write(member.value) == text:
            return member
    folded = text.strip().casefold()
    if len(matches := {each for name, each in members.items() if name.casefold() == folded}) == 1:
        return matches.pop()
    if issubclass(enum, Flag):
        if len(names := re.split(r"[|,]", text)) > 1:
            return reduce(or_, (parse_enum(name, enum) for name in names))
        return enum(_parse_int(text))
    raise ValueError(text)
