"""A class made of fields, as generated code sees it."""

from collections.abc import Callable, Mapping
from inspect import getattr_static
from itertools import repeat, starmap
from types import MemberDescriptorType
from typing import Any, get_origin

from msgspec import UNSET

from handloom.serialization.adapters import adapter_for
from handloom.serialization.adapters.base import BuildStyle, Storage, allocator_of
from handloom.serialization.markers import retired_from
from handloom.serialization.problems import Place, refusal
from handloom.serialization.sharing import FIELD_NAMES
from handloom.staleness.comparer import expect
from handloom.staleness.stored import LiveRecord, RecordSpec


class StoredClass:
    """Raises `StaleCodeError` unless the live class has exactly these fields.

    Generated code handles a value directly where the class runs no code of its own, and otherwise
    calls `check` and `rebuild`. The live class decides, since the generator may not see that code.
    """

    def __init__(
        self,
        declared: Any,
        *,
        fields: Mapping[str, Any],
        optional: tuple[str, ...] = (),
        retired: tuple[str, ...] = (),
        arrives_as: Mapping[str, type] | None = None,
        built_by: BuildStyle | None = None,
        counts_attributes: bool = False,
        keeps_extras: bool = False,
    ) -> None:
        self.cls: Any = get_origin(declared) or declared
        self.adapter = adapter = adapter_for(self.cls)
        live = LiveRecord(self.cls, adapter.names, adapter.may_omit, retired_from(self.cls))
        expect(live, RecordSpec(fields, optional, retired))
        FIELD_NAMES[self.cls] = adapter.names
        self._storage = Storage(optional, arrives_as or {}, keeps_extras)
        # Generated code notices an attribute that is no field only if it counts them.
        has_dict = any("__dict__" in vars(base) for base in self.cls.__mro__)
        is_plain = not (adapter.has_checks or adapter.other_slots) and has_dict == counts_attributes
        self.unchecked_class: Any = self.cls if is_plain else None
        """The class whose instances need not go through `check`, if there is one."""
        self.builds_directly = built_by is not None and adapter.allows(built_by)
        """Whether the generated reader's own way to build a value is right for the live class."""
        self.blanks = starmap(allocator_of(self.cls), repeat((self.cls,)))
        """Empty instances without end. `next` is quicker than a call, which packs its arguments."""

    def check(self, value: Any, at: Place) -> Any:
        """Refuse a value that could not be rebuilt as it is, or return what to write for it."""
        return self.adapter.check(value, self._storage, at)

    def checked_fields(self, value: Any, at: Place) -> Any:
        """Like `check`, for a writer that takes the fields from a dict."""
        return self.adapter.fields_of(self.check(value, at))

    def model_state(self, entry: str, value: Any, at: Place) -> Any:
        """One entry of what a pydantic model holds beside its fields, or `UNSET` if it has none."""
        return self.adapter.model_state(entry, value, at)

    def rebuild(self, fields: dict[str, Any], at: Place) -> Any:
        """Make a value, with defaults for the fields that are `UNSET`, and run its checks."""
        return self.adapter.rebuild({name: x for name, x in fields.items() if x is not UNSET}, at)

    def setter(self, name: str) -> Callable[[Any, Any], None]:
        """A function that stores one field in an instance, even a frozen one."""
        if isinstance(slot := getattr_static(self.cls, name, None), MemberDescriptorType):
            return slot.__set__

        def set_field(instance: Any, value: Any) -> None:
            instance.__dict__[name] = value

        return set_field


def renamed_field(names: Mapping[str, Any], at: Place, *, required: bool) -> Any:
    """The value stored under any one of a field's names, of which the current one comes first."""
    present = [name for name, value in names.items() if value is not UNSET]
    if len(present) > 1:
        raise refusal(f"is also stored under its other name {present[1]!r}", (at, present[0]))
    if required and not present:
        raise refusal("is missing", (at, next(iter(names))))
    return names[present[0]] if present else UNSET
