"""Quicker ways to read a record, or a list of them, if its class runs no code of its own.

The generator offers them where msgspec would read every field's type as we do. They keep no track
of places, so the record's reader remains for what they cannot do, such as a missing field, and to
say what is wrong.
"""

from collections.abc import Mapping
from types import GenericAlias
from typing import Any

from msgspec import UNSET, ValidationError, convert, defstruct

from handloom.errors import PayloadError
from handloom.serialization.problems import Place
from handloom.serialization.records import Record
from handloom.serialization.scalars import WITHOUT_PLACE
from handloom.serialization.wire import Step

_ONE = """
def fill(wire, at):
    if {is_partial}:
        return read(wire, at)
    try:
        FILLING
    except FAULTS:
        return read(wire, at)
    return it
"""

_ALL = """
def fill(wires, at):
    values = []
    for wire in wires:
        if {is_partial}:
            it = read(wire, (at, len(values)))
        else:
            try:
                FILLING
            except FAULTS:
                it = read(wire, (at, len(values)))
        values.append(it)
    return values
"""


class Shortcut:
    def __init__(
        self,
        record: Record[Any],
        read: Step,
        steps: Mapping[str, Step],
        parts: tuple["Shortcut", ...] = (),
    ) -> None:
        """`steps` read the fields that need it. `parts` belong to the records inside this one."""
        cls = record.maker.cls
        self.read = read
        self.read_all: Step = self._read_each
        # A fault is followed by a second reading, which nesting would double at every level.
        if not parts:
            self.read = _compiled(_ONE, record, read, steps) or self.read
            self.read_all = _compiled(_ALL, record, read, steps) or self.read_all
        self._converts: bool = all(x._converts for x in parts) and record.maker.is_transparent()
        # Only msgspec can fill in a frozen class without a call for each field.
        if self._converts and cls.__setattr__ is not object.__setattr__:
            self.read_all = _converting(GenericAlias(list, cls), self.read_all)
            if parts:
                self.read = _converting(cls, read)

    def _read_each(self, wires: list[Any], at: Place) -> Any:
        return [self.read(wire, (at, index)) for index, wire in enumerate(wires)]


def _compiled(
    template: str, record: Record[Any], read: Step, steps: Mapping[str, Step]
) -> Step | None:
    sources = {name: f"wire.{name}" for name in record.names}
    source = template.format(is_partial=record.is_partial(sources))
    scope: dict[str, Any] = {"UNSET": UNSET, "FAULTS": (PayloadError, ArithmeticError)}
    for index, (name, step) in enumerate(steps.items()):
        scope[f"step{index}"] = WITHOUT_PLACE.get(step, step)
        sources[name] = f"step{index}({sources[name]}{'' if step in WITHOUT_PLACE else ', at'})"
    filling = record.filling(sources)
    return filling.compile(source, read=read, **scope) if filling else None


def _converting(declared: Any, otherwise: Step) -> Step:
    # `convert` remembers what it has learnt of a struct's type, but of no other.
    holder: Any = defstruct("Holder", [("value", declared)], array_like=True)

    def read(wire: Any, at: Place) -> Any:
        try:
            return convert((wire,), holder, from_attributes=True).value
        except ValidationError:
            return otherwise(wire, at)

    return read
