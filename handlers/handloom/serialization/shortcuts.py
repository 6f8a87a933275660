"""Quicker ways to do a record reader's work, for classes whose constructor only stores fields.

The generator offers them where msgspec would read every field's type as we do. The reader remains
for whatever msgspec refuses, such as a named time zone, and to say what is wrong.
"""

from collections.abc import Callable
from itertools import starmap
from operator import attrgetter
from types import GenericAlias
from typing import Any

from msgspec import UNSET, ValidationError, convert
from msgspec.structs import astuple

from handloom.serialization.problems import Place
from handloom.serialization.records import Record

_WORTH_CONVERTING = 4
"""Below this many items, `convert` spends more on looking at the list's type than it saves."""


class Shortcut:
    def __init__(
        self,
        record: Record[Any],
        read: Callable[[Any, Place], Any],
        parts: tuple["Shortcut", ...] = (),
        *,
        verbatim: bool = False,
    ) -> None:
        """`parts` are those of the records inside it. A `verbatim` wire holds just the values."""
        maker = record.maker
        self._cls = maker.cls
        self._list_type = GenericAlias(list, maker.cls)
        self._read = read
        self._converts: bool = all(part._converts for part in parts) and maker.is_transparent()
        self._calls: bool = verbatim and record.is_simple and record.construct is maker.cls
        self._optional = [attrgetter(name) for name in record.optional]
        is_slow = not all(part._calls for part in parts)
        self.read = self._convert if self._converts and is_slow else read

    def _convert(self, wire: Any, at: Place) -> Any:
        try:
            return convert(wire, self._cls, from_attributes=True)
        except ValidationError:
            return self._read(wire, at)

    def read_all(self, wires: list[Any], at: Place) -> Any:
        if self._calls and not any(UNSET in map(field, wires) for field in self._optional):
            return list(starmap(self._cls, map(astuple, wires)))
        if self._converts and len(wires) >= _WORTH_CONVERTING:
            try:
                return convert(wires, self._list_type, from_attributes=True)
            except ValidationError:
                pass
        return [self._read(wire, (at, index)) for index, wire in enumerate(wires)]
