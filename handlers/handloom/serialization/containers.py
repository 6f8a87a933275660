"""What generated code needs for collections, beyond a comprehension."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from handloom.serialization.problems import Place, mismatch, refusal, show
from handloom.serialization.wire import MAX_DIGITS, Transform, check_encodable, encoded, parse

_INTEGER = re.compile(rf"0|-?[1-9][0-9]{{0,{MAX_DIGITS - 1}}}")
_NOT_ITEMS = (str, bytes, bytearray, memoryview, Mapping)


def has_items(value: object) -> bool:
    """Whether a value can stand for a list or a set.

    Text would arrive as its characters, a mapping as its keys, and an iterator would be used up.
    """
    return isinstance(value, Collection) and not isinstance(value, _NOT_ITEMS)


def check_abstract(value: Any, declared: type, at: Place) -> None:
    """Check a value given for a `Sequence` or the like."""
    if not (isinstance(value, declared) and (issubclass(declared, Mapping) or has_items(value))):
        raise mismatch(f"a {declared.__name__} such as {_example(declared)}", value, at)


def _example(declared: type) -> str:
    return next(cls.__name__ for cls in (list, set, dict) if issubclass(cls, declared))


def in_order(wires: list[Any], at: Place) -> list[Any]:
    """Sort the members of a set, so that equal values are equal bytes in every process."""
    return sorted(wires, key=lambda wire: encoded(wire, at))


def distinct(made: Any, source: Collection[Any], at: Place) -> Any:
    """Refuse a set or dict in which two entries became one."""
    if len(made) != len(source):
        raise refusal("has the same member or key twice", at)
    return made


def write_key(write: Transform, key: Any, at: Place) -> str:
    """JSON's keys are text, whatever the wire form of the key's type."""
    place: Place = (at, [key])
    wire = write(key, place)
    if type(wire) is int:
        check_encodable(wire, place)
    return str(msgspec.to_builtins(wire))


def read_key(read: Transform, form: Any, key: str | int, at: Place) -> Any:
    place: Place = (at, [key])
    return read(parse(key, form, place), place)


def read_int_key(read: Transform, form: Any, text: str, at: Place) -> Any:
    if not _INTEGER.fullmatch(text):
        raise refusal(f"should have int keys, found {show(text)}", at)
    return read_key(read, form, int(text), at)
