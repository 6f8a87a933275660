"""What the adapters share: the check of a value, and running a class's own code harmlessly."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from inspect import getattr_static
from types import MemberDescriptorType
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from handloom.serialization.attrs_internals import CACHED_HASH, is_from_attrs
from handloom.serialization.constraints import Constraints, annotated_constraints
from handloom.serialization.equality import copied, differs, strictly_equal
from handloom.serialization.problems import Place, mismatch, refusal, refusing, show

Fields: TypeAlias = dict[str, Any]

BuildStyle: TypeAlias = Literal["assignment", "setters", "constructor"]
"""How a generated reader builds a value whose class runs no code of its own."""

NO_DEFAULT = object()
_ABSENT = object()
_BOOKKEEPING = ("__orig_class__", CACHED_HASH)


class Storage(NamedTuple):
    """What the generator knows of how a record's fields are stored."""

    optional: tuple[str, ...]
    arrives_as: Mapping[str, type]
    """The class that each abstract collection arrives as, which its validators must accept."""
    keeps_extras: bool = False
    """Whether the wire form has room for a pydantic model's extra fields."""


class Adapter:
    names: tuple[str, ...]
    has_checks = False
    """Whether the class has constraints or code of its own, or a value may lack a field."""
    changes_fields = False
    """Whether that code might change the fields that it is shown."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls

    @cached_property
    def constraints(self) -> Constraints:
        return annotated_constraints(self.cls, self.names)

    @cached_property
    def other_slots(self) -> dict[str, Any]:
        """The slots that hold no field, such as those of a plain base class."""
        return {
            name: slot
            for base in self.cls.__mro__
            for name, slot in vars(base).items()
            if isinstance(slot, MemberDescriptorType) and name not in (*self.names, *_BOOKKEEPING)
        }

    def may_omit(self, name: str) -> bool:
        raise NotImplementedError

    def rebuild(self, stored: Fields, at: Place) -> Any:
        raise NotImplementedError

    def allows(self, style: BuildStyle) -> bool:
        """Whether a value that is built in this way is what `rebuild` would give."""
        return False

    def msgspec_can_build(self) -> bool:
        return False

    def model_state(self, entry: str, value: Any, at: Place) -> Any:
        return msgspec.UNSET

    def check(self, value: Any, storage: Storage, at: Place) -> Any:
        """Refuse a value that would not be rebuilt as it is, or return what to write for it."""
        if not self._is_exact(value):
            name = self.cls.__qualname__
            if not isinstance(value, self.cls):
                raise mismatch(name, value, at)
            raise refusal(
                f"should be exactly {name}, found its subclass {show(value)}, which would arrive "
                f"as {name} without its own fields; declare a union of the two",
                at,
            )
        if unset := [name for name in self.names if not hasattr(value, name)]:
            raise refusal("is not set", (at, unset[0]))
        attached = self._attached(value, storage)
        if attached or self._rebuilding_checks():
            fields = self.fields_of(value)
            for name, plain in storage.arrives_as.items():
                if isinstance(fields[name], Mapping if plain is dict else Collection):
                    with suppress(TypeError):  # The field's writer says what is wrong.
                        fields[name] = plain(fields[name])
            if self.changes_fields:
                with refusing(at):
                    fields = copied(fields)
            rebuilt = self.rebuild(fields, at)
            for name, held in attached.items():
                if differs(held, getattr(rebuilt, name, _ABSENT)):
                    raise refusal("is not a field, so it would be lost; declare it", (at, name))
        return value

    def _is_exact(self, value: Any) -> bool:
        return type(value) is self.cls

    def _rebuilding_checks(self) -> bool:
        return self.has_checks

    def fields_of(self, value: Any) -> Fields:
        return {name: getattr(value, name) for name in self.names}

    def _attached(self, value: Any, storage: Storage) -> Fields:
        """The attributes of a value that are not stored."""
        found = {
            name: held
            for name, held in getattr(value, "__dict__", {}).items()
            if name not in self.names
            and name not in _BOOKKEEPING
            and not isinstance(getattr_static(self.cls, name, None), cached_property)
        }
        for name, slot in self.other_slots.items():
            with suppress(AttributeError):  # The slot is empty.
                found[name] = slot.__get__(value)
        return found


def run_own_code(run: Callable[[], Any], stored: Fields, at: Place) -> tuple[Any, Fields]:
    """Return what `run` does, and the stored fields as they were before it could change them."""
    with refusing(at):
        before = copied(stored)
        result = run()
        changed = {name: x for name, x in before.items() if not strictly_equal(stored[name], x)}
        return result, stored | changed


def is_handwritten(cls: type, *methods: str) -> bool:
    """Whether any of these methods was written by hand, rather than by the class's library."""
    codes = (getattr(getattr(cls, name, None), "__code__", None) for name in methods)
    return any(x and not (x.co_filename.startswith("<") or is_from_attrs(x)) for x in codes)


def allocator_of(cls: Any) -> Any:
    """The built-in `__new__` that makes an empty instance, and runs none of the class's code."""
    return next(base for base in cls.__mro__ if base.__module__ == "builtins").__new__
