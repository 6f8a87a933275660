"""What the adapters share: the check of a value, and running a class's own code harmlessly."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from inspect import getattr_static
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAlias
from uuid import UUID

import msgspec

from handloom.errors import PayloadError
from handloom.serialization.attrs_internals import CACHED_HASH, is_from_attrs
from handloom.serialization.equality import differs, strictly_equal
from handloom.serialization.problems import Place, mismatch, refusal, show

Fields: TypeAlias = dict[str, Any]

BuildStyle: TypeAlias = Literal["assignment", "setters", "constructor"]
"""How a generated reader builds a value whose class runs no code of its own."""

NOT_REPEATABLE = (TypeError, AttributeError)
"""What a hook raises when handed its own output, as `tags.split(",")` does for a list."""

_IMMUTABLE = {NoneType, bool, int, float, str, bytes, Decimal, UUID, date, datetime, timedelta}


class Storage(NamedTuple):
    """What the generator knows of how a record's fields are stored."""

    optional: tuple[str, ...]
    arrives_as: Mapping[str, type]
    """The class that each abstract collection arrives as, which its validators must accept."""


class Adapter:
    names: tuple[str, ...]
    has_checks = False
    """Whether the class runs code of its own, or a value may hold more or less than its fields."""
    changes_fields = False
    """Whether that code might change the fields that it is shown."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls

    def may_omit(self, name: str) -> bool:
        raise NotImplementedError

    def rebuild(self, stored: Fields, at: Place) -> Any:
        raise NotImplementedError

    def allows(self, style: BuildStyle) -> bool:
        """Whether a value that is built in this way is what `rebuild` would give."""
        return False

    def msgspec_can_build(self) -> bool:
        return False

    def fields_set(self, value: Any) -> Any:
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
        if self.has_checks:
            fields = {name: getattr(value, name) for name in self.names}
            for name, plain in storage.arrives_as.items():
                if isinstance(fields[name], Mapping if plain is dict else Collection):
                    with suppress(TypeError):  # The field's writer says what is wrong.
                        fields[name] = plain(fields[name])
            if self.changes_fields:
                with refusing(at):
                    fields = _copied(fields)
            if lost := self._lost_attributes(value, self.rebuild(fields, at)):
                raise refusal("is not a field, so it would be lost; declare it", (at, lost[0]))
        return value

    def _is_exact(self, value: Any) -> bool:
        return type(value) is self.cls

    def _lost_attributes(self, value: Any, rebuilt: Any) -> list[str]:
        return [
            name
            for name, held in getattr(value, "__dict__", {}).items()
            if name not in (*self.names, "__orig_class__", CACHED_HASH)
            and not isinstance(getattr_static(self.cls, name, None), cached_property)
            and (name not in vars(rebuilt) or differs(held, vars(rebuilt)[name]))
        ]


def run_own_code(run: Callable[[], Any], stored: Fields, at: Place) -> tuple[Any, Fields]:
    """Return what `run` does, and the stored fields as they were before it could change them."""
    with refusing(at):
        before = _copied(stored)
        result = run()
        changed = {name: x for name, x in before.items() if not strictly_equal(stored[name], x)}
        return result, stored | changed


def _copied(fields: Fields) -> Fields:
    return {name: x if type(x) in _IMMUTABLE else deepcopy(x) for name, x in fields.items()}


@contextmanager
def refusing(at: Place) -> Iterator[None]:
    try:
        yield
    except (PayloadError, RecursionError):
        raise
    except Exception as error:
        # attrs' validators add the attribute and the value to their message.
        message = error.args[0] if error.args and isinstance(error.args[0], str) else error
        raise refusal(f"is refused by its class: {message}", at) from error


def is_handwritten(cls: type, *methods: str) -> bool:
    """Whether any of these methods was written by hand, rather than by the class's library."""
    codes = (getattr(getattr(cls, name, None), "__code__", None) for name in methods)
    return any(x and not (x.co_filename.startswith("<") or is_from_attrs(x)) for x in codes)


def allocator_of(cls: Any) -> Any:
    """The built-in `__new__` that makes an empty instance, and runs none of the class's code."""
    return next(base for base in cls.__mro__ if base.__module__ == "builtins").__new__
