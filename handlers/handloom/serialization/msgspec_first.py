"""Lets msgspec build frozen values, which in Python would take a call for each field."""

from collections.abc import Callable
from decimal import InvalidOperation, getcontext
from typing import Any

from msgspec import ValidationError, convert, defstruct

from handloom.serialization.classes import StoredClass
from handloom.serialization.problems import Place
from handloom.serialization.wire import Transform


def msgspec_first(declared: Any, *, classes: list[StoredClass]) -> Callable[[Transform], Transform]:
    """Decorate the reader of a type that is made of `classes`.

    If none of them runs code of its own, msgspec converts the checked wire form. The reader
    takes over wherever msgspec stops, to fill in a default or to say what is wrong.
    """
    if not all(each.adapter.msgspec_can_build() for each in classes):
        return lambda reader: reader
    # `convert` caches its analysis of a struct's fields, but not that of a bare type.
    holder: Any = defstruct("Holder", [("value", declared)], array_like=True)

    def decorate(reader: Transform) -> Transform:
        def read(wire: Any, at: Place) -> Any:
            if not getcontext().traps[InvalidOperation]:
                return reader(wire, at)  # msgspec would read bad text as a Decimal NaN.
            try:
                return convert((wire,), holder, from_attributes=True).value
            except ValidationError:
                return reader(wire, at)

        return read

    return decorate
