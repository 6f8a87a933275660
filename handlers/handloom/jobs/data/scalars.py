"""String forms of scalars, which are exact and independent of locale.

Decimals and zoned times are spelt as in payloads. Reading is more lenient than it is there, since
people and other programs write job data, but raises `ValueError` wherever it would lose something.
"""

import math
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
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
from handloom.jobs.data import dotnet
from handloom.serialization import scalars as payload

E = TypeVar("E", bound=Enum)

_MAX_DIGITS = 4300  # Python's own limit on turning text into an int.
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.ASCII | re.I)


def _parse_decimal(text: str) -> Decimal:
    # A payload's reader would also take the digits of other scripts, and a signalling NaN.
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return payload.read_decimal(text, "it")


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


def _write_datetime(moment: datetime) -> str:
    written = payload.write_datetime(moment, "it")
    return written if isinstance(written, str) else moment.isoformat()


def _parse_datetime(text: str) -> datetime:
    _require_start(r"\d{4}-", text)
    return payload.read_datetime(text, "it") if text[-1] == "]" else datetime.fromisoformat(text)


def _parse_date(text: str) -> date:
    _require_start(r"\d{4}-", text)
    return date.fromisoformat(text)


def _parse_time(text: str) -> time:
    _require_start(r"\d\d:", text)
    return payload.read_time(text, "it") if text[-1] == "]" else time.fromisoformat(text)


def _require_start(pattern: str, text: str) -> None:
    """Python would read "12" as a time and "20260822" as a date; here those are numbers."""
    if not re.match(pattern, text):
        raise ValueError(text)


def _parse_timedelta(text: str) -> timedelta:
    """A bare number is refused: it would be seconds to Python and days to .NET."""
    if (span := dotnet.parse_timespan(text)) is not None:
        return span
    return msgspec.convert(text, timedelta) if "P" in text else timedelta(seconds=to_seconds(text))


class Scalar(NamedTuple):
    tag: str
    """Names the type in stored data."""
    write: Callable[[Any], str]
    parse: Callable[[str], Any]


def _trimmed(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Let a parser ignore spaces around the text, and fail with `ValueError` alone."""

    def parse_trimmed(text: str) -> Any:
        with suppress(OverflowError):
            if (value := parse(text.strip())) is not None:
                return value
        raise ValueError(text)

    return parse_trimmed


SCALARS: dict[type, Scalar] = {
    str: Scalar("str", str.__str__, str.__str__),
    bool: Scalar("bool", str, _trimmed(dotnet.parse_boolean)),
    int: Scalar("int", int.__repr__, _trimmed(_parse_int)),
    float: Scalar("float", float.__repr__, _trimmed(_parse_float)),
    Decimal: Scalar("decimal", payload.decimal_text, _trimmed(_parse_decimal)),
    UUID: Scalar("uuid", str, _trimmed(dotnet.parse_guid)),
    datetime: Scalar("datetime", _write_datetime, _trimmed(_parse_datetime)),
    date: Scalar("date", date.isoformat, _trimmed(_parse_date)),
    time: Scalar("time", lambda clock: payload.write_time(clock, "it"), _trimmed(_parse_time)),
    timedelta: Scalar("timedelta", dotnet.write_timespan, _trimmed(_parse_timedelta)),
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
        if len(names := dotnet.flag_names(text)) > 1:
            return reduce(or_, (parse_enum(name, enum) for name in names))
        return enum(_parse_int(text))
    raise ValueError(text)
