"""A record class as generated code sees it: checked for staleness, then taken apart and rebuilt."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar, get_origin

import msgspec
from msgspec import UNSET

from handloom.dispatch.freshness import field_matches
from handloom.errors import StaleCodeError
from handloom.serialization.makers import FIELDS_SET, maker_for
from handloom.serialization.markers import retired_from
from handloom.serialization.problems import Place, refusal

T = TypeVar("T")
W = TypeVar("W")


class Record(Generic[T]):
    """Raises `StaleCodeError` unless the live class has exactly these fields."""

    def __init__(
        self,
        declared: Any,
        fields: Mapping[str, Any],
        *,
        optional: tuple[str, ...] = (),
        retired: tuple[str, ...] = (),
    ) -> None:
        self._cls: type = get_origin(declared) or declared
        self._maker = maker_for(self._cls)
        self._names = tuple(fields)
        self._optional = optional
        self._verify(fields, retired)
        self.unchecked_class: object = None if self._maker.has_checks else self._cls
        """The class whose instances need not go through `check`, if there is one."""
        self.is_simple = self._maker.is_positional and self._maker.names == self._names
        """Whether calling the class with every field, in order, only stores them."""
        self.construct: Callable[..., T] = self._cls
        self._is_transparent = False

    def _verify(self, fields: Mapping[str, Any], retired: tuple[str, ...]) -> None:
        name, live = self._cls.__qualname__, self._maker.names
        if added := [field for field in live if field not in fields]:
            raise StaleCodeError(f"{name} has a new field {added[0]!r}")
        for field, expected in fields.items():
            if field not in live:
                raise StaleCodeError(f"{name} has lost its field {field!r}")
            if not field_matches(self._cls, field, expected):
                raise StaleCodeError(f"{name}.{field} has a new type")
            if field in self._optional and not self._maker.may_omit(field):
                raise StaleCodeError(f"{name}.{field} has lost its default")
        if retired_from(self._cls) != set(retired):
            raise StaleCodeError(f"{name} has other retired fields")

    def check(self, value: Any, at: Place) -> None:
        """Refuse a value that could not be rebuilt as it is."""
        self._maker.check(value, self._optional, at)

    def fields_set(self, value: Any) -> Any:
        """Which fields a pydantic model was given, where their values do not already show it."""
        return self._maker.fields_set(value)

    def build(self, values: tuple[Any, ...], at: Place) -> T:
        """Make a value from its fields, of which those that are `UNSET` take their defaults."""
        pairs = zip((*self._names, FIELDS_SET), values, strict=False)
        stored = {name: value for name, value in pairs if value is not UNSET}
        built: T = self._maker.make(stored, at)
        return built

    def shortcut(self, *parts: "Record[Any]") -> Callable[[Callable[[W, Place], T]], Any]:
        """Let msgspec do a reader's work in C, if it would do just the same.

        The generator uses this where msgspec reads every field's type as we do; `parts` are the
        records among them. The reader remains for what msgspec refuses, such as a named time zone.
        """
        cls = self._cls
        self._is_transparent = self._maker.is_transparent and all(
            part._is_transparent for part in parts
        )

        def decorate(read: Callable[[W, Place], T]) -> Any:
            def read_quickly(wire: W, at: Place) -> Any:
                try:
                    return convert(wire, cls, from_attributes=True)
                except msgspec.ValidationError:
                    return read(wire, at)

            return read_quickly if self._is_transparent else read

        convert = msgspec.convert
        return decorate


def one_of(names: Mapping[str, Any], at: Place, *, required: bool) -> Any:
    """The stored value of a renamed field, under whichever of its names, today's first."""
    present = [name for name, value in names.items() if value is not UNSET]
    if len(present) > 1:
        raise refusal(f"is also stored under its other name {present[1]!r}", (at, present[0]))
    if required and not present:
        raise refusal("is missing", (at, next(iter(names))))
    return names[present[0]] if present else UNSET
