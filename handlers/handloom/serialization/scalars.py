"""Writers and readers of single values.

Generated code tests for the exact type inline where it can, and calls a writer only otherwise. A
subclass is then written as its base if that loses nothing.
"""

import os
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import (
    MAX_EMAX,
    MAX_PREC,
    MIN_EMIN,
    Clamped,
    Context,
    Decimal,
    InvalidOperation,
    Rounded,
)
from enum import Enum
from functools import lru_cache
from math import isfinite
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

from handloom.serialization.problems import Place, deeper, mismatch, refusal, show, unknown
from handloom.serialization.wire import Transform

T = TypeVar("T")

_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_ZONE = r"(?:\[([^\]]+)\])?"
TIME_PATTERN = rf"({_CLOCK}){_ZONE}"
DATETIME_PATTERN = rf"(\d{{4}}-\d\d-\d\d[T ]{_CLOCK}){_ZONE}"
_TIME = re.compile(TIME_PATTERN, re.ASCII)
_DATETIME = re.compile(DATETIME_PATTERN, re.ASCII)
_CLOCK_PARTS = ("hour", "minute", "second", "microsecond", "tzinfo")
_from_iso = datetime.fromisoformat
# The thread's own context could turn bad text into NaN, and takes time to look up.
_EXACTLY = Context(
    MAX_PREC,
    Emin=MIN_EMIN,
    Emax=MAX_EMAX,
    capitals=1,
    clamp=0,
    traps=[InvalidOperation, Rounded, Clamped],
)
to_decimal = _EXACTLY.create_decimal
decimal_text = _EXACTLY.to_sci_string


def _exact(cls: type[T], plain: Callable[[Any], T], value: Any, at: Place) -> T:
    """The value as exactly `cls`, given how to strip a subclass."""
    if type(value) is cls:
        return value
    if not isinstance(value, cls) or type(value) is bool:
        raise mismatch(cls.__name__, value, at)
    stripped = plain(value)
    has_state = not isinstance(value, Enum) and getattr(value, "__dict__", None)
    if has_state or _adds_slots(type(value), cls) or value != stripped:
        raise refusal(
            f"should be {cls.__name__}, found {show(value)}, which holds more than would be stored",
            at,
        )
    return stripped


def _adds_slots(subclass: type, cls: type) -> bool:
    added = (base for base in subclass.__mro__ if base not in cls.__mro__)
    return any(set(vars(base).get("__slots__", ())) - {"__weakref__"} for base in added)


def write_none(value: Any, at: Place) -> Any:
    if value is not None:
        raise mismatch("None", value, at)


def write_bool(value: Any, at: Place) -> Any:
    return _exact(bool, bool, value, at)


def write_str(value: Any, at: Place) -> Any:
    return _exact(str, str.__str__, value, at)


def write_bytes(value: Any, at: Place) -> Any:
    return _exact(bytes, bytes.__bytes__, value, at)


def write_int(value: Any, at: Place) -> Any:
    return _exact(int, int.__int__, value, at)


def write_float(value: Any, at: Place) -> Any:
    if isinstance(value, int) and type(value) is not bool:
        whole = write_int(value, at)
        if whole.bit_length() > 1023 or float(whole) != whole:
            raise refusal("should be float, found an int that no float equals", at)
        return float(whole)
    if isinstance(value, float) and not isfinite(value):
        raise refusal(f"is {float(value)}, which JSON cannot hold; use None or a Decimal", at)
    return _exact(float, float.__float__, value, at)


def write_decimal(value: Any, at: Place) -> Any:
    return decimal_text(_exact(Decimal, Decimal, value, at))


def read_decimal(text: str, at: Place) -> Decimal:
    try:
        return to_decimal(text)
    except ArithmeticError:
        raise not_decimal(text, at) from None


def not_decimal(text: str, at: Place) -> Exception:
    return mismatch("a decimal number", text, at)


def write_uuid(value: Any, at: Place) -> Any:
    return _exact(UUID, lambda each: UUID(int=each.int), value, at)


def write_date(value: Any, at: Place) -> Any:
    if isinstance(value, datetime):
        raise refusal("should be date, found datetime, whose time would be lost; pass .date()", at)
    return _exact(date, lambda each: date.fromordinal(each.toordinal()), value, at)


def write_timedelta(value: Any, at: Place) -> Any:
    return _exact(timedelta, timedelta.__pos__, value, at)


def _plain_time(value: time | datetime) -> time:
    return time(*(getattr(value, part) for part in _CLOCK_PARTS), fold=value.fold)


def _plain_datetime(value: datetime) -> datetime:
    return datetime.combine(value.date(), _plain_time(value))


def _named_zone(zone: tzinfo | None) -> ZoneInfo | None:
    """Return the IANA zone that one of pytz, pendulum 2 or dateutil stands for."""
    # dateutil shows the name nowhere but in the path of the file that it read.
    names = (getattr(zone, each, None) for each in ("zone", "name", "_filename"))
    name = next((each for each in names if isinstance(each, str)), None)
    return _zone_called(name.rpartition("zoneinfo/")[2]) if name else None


@lru_cache(maxsize=1024)
def _zone_called(name: str) -> ZoneInfo | None:
    try:
        return None if name == "UTC" else ZoneInfo(name)
    except (LookupError, OSError, ValueError):  # It is some other name, such as "+02:00".
        return None


def _with_zone(value: time | datetime, at: Place) -> str:
    """RFC 3339, then the zone's name in brackets as RFC 9557 has it."""
    zone = value.tzinfo
    if isinstance(zone, ZoneInfo) and zone.key:
        return f"{value.isoformat()}[{zone.key}]"
    # Where the two differ, the value stands for its offset, as pytz's does in a repeated hour.
    if (named := _named_zone(zone)) and value.replace(tzinfo=named) == value:
        return f"{value.isoformat()}[{named.key}]"
    offset = value.utcoffset()
    if offset and offset.microseconds:  # `fromisoformat` would take the smallest for UTC.
        raise refusal("has an offset that is not a whole number of seconds", at)
    fixed = None if offset is None else timezone(offset)
    # Python holds a repeated or skipped hour unequal to the same instant in any other zone.
    if (zone and not fixed) or value.replace(tzinfo=fixed) != value:
        raise refusal(f"would change without its time zone, a {show(zone)}; use ZoneInfo", at)
    return value.isoformat()


def write_time(value: Any, at: Place) -> Any:
    return _with_zone(_exact(time, _plain_time, value, at), at)


def write_datetime(value: Any, at: Place) -> Any:
    if type(value) is not datetime:
        value = _exact(datetime, _plain_datetime, value, at)
    return value if value.tzinfo is UTC or value.tzinfo is None else _with_zone(value, at)


def _split_zone(
    form: re.Pattern[str], parse: Callable[[str], T], expected: str, text: str, at: Place
) -> tuple[T, ZoneInfo | None]:
    # The pattern comes first because `fromisoformat` would take a bare date for midnight.
    parts = form.fullmatch(text)
    try:
        if parts:
            return parse(parts[1]), ZoneInfo(parts[2]) if parts[2] else None
    except (LookupError, OSError):
        raise refusal(f"names a time zone that this machine lacks: {text}", at) from None
    except ValueError:
        pass
    raise mismatch(expected, text, at)


def read_time(text: str, at: Place) -> time:
    value, zone = _split_zone(_TIME, time.fromisoformat, "a time", text, at)
    return value.replace(tzinfo=zone) if zone else value


def read_datetime(text: str, at: Place) -> datetime:
    if text[10:17:3] == "T::" and text[-1] != "]":
        try:
            return _from_iso(text)
        except ValueError:
            pass
    value, zone = _split_zone(_DATETIME, _from_iso, "a datetime", text, at)
    if zone is None:
        return value
    # Keeping the wall clock preserves even a time in a gap, which `astimezone` would move.
    for fold in (0, 1):
        local = value.replace(tzinfo=zone, fold=fold)
        if local.utcoffset() == value.utcoffset():
            return local
    if value.tzinfo is None or not date.min < value.date() < date.max:
        raise mismatch("a datetime with an offset that fits its zone", text, at)
    return value.astimezone(zone)  # The zone's rules have changed since; the instant has not.


def _path_transforms(cls: type[PurePath]) -> tuple[Transform, Transform]:
    made = type(cls())

    def write(value: Any, at: Place) -> Any:
        if type(value) is not made:
            raise mismatch(cls.__name__, value, at)
        return os.fspath(value)

    return write, lambda text, at: cls(text)


write_path, read_path = _path_transforms(Path)
write_pure_path, read_pure_path = _path_transforms(PurePath)
write_pure_posix_path, read_pure_posix_path = _path_transforms(PurePosixPath)
write_pure_windows_path, read_pure_windows_path = _path_transforms(PureWindowsPath)


def _one_of(choices: tuple[object, ...]) -> str:
    return " or ".join(map(show, choices))


def write_literal(value: Any, choices: tuple[object, ...], at: Place) -> Any:
    for choice in choices:
        same_kind = isinstance(value, type(choice)) and (type(value) is bool) == (
            type(choice) is bool
        )
        if same_kind and value == choice:
            return choice
    raise mismatch(_one_of(choices), value, at)


def read_literal(raw: Any, choices: tuple[object, ...], at: Place) -> Any:
    if not any(type(raw) is type(choice) and raw == choice for choice in choices):
        raise unknown(_one_of(choices), raw, at)
    return raw


def write_json(value: Any, at: Place) -> Any:
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if kind is list:
        at = deeper(at)
        return [write_json(item, (at, index)) for index, item in enumerate(value)]
    if kind is dict:
        at = deeper(at)
        return {
            key if type(key) is str else write_str(key, (at, [key])): write_json(item, (at, [key]))
            for key, item in value.items()
        }
    for cls, write in ((float, write_float), (str, write_str), (int, write_int)):
        if isinstance(value, cls):
            return write(value, at)
    raise mismatch("Json (None, bool, int, float, str, list or dict)", value, at)


def unchanged(wire: Any, at: Place) -> Any:
    """The reader of what msgspec already gives in its final form."""
    return wire
