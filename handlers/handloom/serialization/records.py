"""A record class as generated code sees it: checked for staleness, then taken apart and rebuilt."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar, get_origin

from msgspec import UNSET

from handloom.serialization.makers import maker_for
from handloom.serialization.makers.base import Filling, Storage
from handloom.serialization.markers import retired_from
from handloom.serialization.problems import Place, refusal
from handloom.serialization.wire import FIELDS_SET
from handloom.staleness.comparer import expect
from handloom.staleness.stored import LiveRecord, RecordSpec

T = TypeVar("T")

_BUILDER = """
def fill({parameters}):
    if {is_partial}:
        return build({parameters})
    FILLING
    return it
"""


class Record(Generic[T]):
    """Raises `StaleCodeError` unless the live class has exactly these fields."""

    def __init__(
        self,
        declared: Any,
        fields: Mapping[str, Any],
        *,
        optional: tuple[str, ...] = (),
        retired: tuple[str, ...] = (),
        plain: Mapping[str, type] | None = None,
    ) -> None:
        self._cls: type = get_origin(declared) or declared
        self.maker = maker_for(self._cls)
        self.names = tuple(fields)
        self._storage = Storage(optional, plain or {})
        live = LiveRecord(self._cls, self.maker.names, self.maker.may_omit, retired_from(self._cls))
        expect(live, RecordSpec(fields, optional, retired))
        self.unchecked_class: object = None if self.maker.has_checks else self._cls
        """The class whose instances need not go through `check`, if there is one."""

    def check(self, value: Any, at: Place) -> Any:
        """Refuse a value that could not be rebuilt as it is, or return what to write for it."""
        return self.maker.check(value, self._storage, at)

    def fields_set(self, value: Any) -> Any:
        """Which fields a pydantic model was given, where their values do not already show it."""
        return self.maker.fields_set(value)

    def filling(self, sources: Mapping[str, str]) -> Filling | None:
        """How to make a value from an expression for each field, if there is nothing to check."""
        return self.maker.filling([sources[name] for name in self.maker.names])

    def is_partial(self, sources: Mapping[str, str]) -> str:
        """The source of a test for a field that was not stored."""
        tests = (f"{sources[name]} is UNSET" for name in self._storage.optional)
        return " or ".join(tests) or "False"

    def builder(self) -> Callable[..., T]:
        """A function of every field and then a place. Fields that are `UNSET` take defaults."""
        sources = {name: f"x{index}" for index, name in enumerate(self.names)}
        if (filling := self.filling(sources)) is None:
            return self._build
        parameters = ", ".join([*sources.values(), "at"])
        template = _BUILDER.format(parameters=parameters, is_partial=self.is_partial(sources))
        return filling.compile(template, UNSET=UNSET, build=self._build)

    def _build(self, *arguments: Any) -> T:
        pairs = zip((*self.names, FIELDS_SET), arguments[:-1], strict=False)
        stored = {name: value for name, value in pairs if value is not UNSET}
        built: T = self.maker.make(stored, arguments[-1])
        return built


def one_of(names: Mapping[str, Any], at: Place, *, required: bool) -> Any:
    """The stored value of a renamed field, under whichever of its names, today's first."""
    present = [name for name, value in names.items() if value is not UNSET]
    if len(present) > 1:
        raise refusal(f"is also stored under its other name {present[1]!r}", (at, present[0]))
    if required and not present:
        raise refusal("is missing", (at, next(iter(names))))
    return names[present[0]] if present else UNSET
