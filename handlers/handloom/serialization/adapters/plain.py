"""TypedDicts, NamedTuples and msgspec structs."""

from typing import Any

import msgspec

from handloom.serialization.adapters.base import (
    Adapter,
    BuildStyle,
    Fields,
    Storage,
    is_handwritten,
    run_own_code,
)
from handloom.serialization.msgspec_internals import has_default
from handloom.serialization.problems import Place, mismatch, refusal


class TypedDictAdapter(Adapter):
    has_checks = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = tuple(sorted(cls.__required_keys__ | cls.__optional_keys__))
        self._known = frozenset(self.names)

    def may_omit(self, name: str) -> bool:
        return True  # With postponed annotations, the class itself does not know.

    def rebuild(self, stored: Fields, at: Place) -> Any:
        return stored

    def check(self, value: Any, storage: Storage, at: Place) -> Any:
        if type(value) is not dict:
            raise mismatch(f"a dict ({self.cls.__qualname__})", value, at)
        for key in value:
            if key not in self._known:
                raise refusal(f"is not a key of {self.cls.__qualname__}", (at, [key]))
        for name in self.names:
            if name not in value and name not in storage.optional:
                raise refusal("is missing", (at, name))
        return value


class NamedTupleAdapter(Adapter):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls._fields

    def allows(self, style: BuildStyle) -> bool:
        return style == "constructor" and not is_handwritten(self.cls, "__new__", "__init__")

    def may_omit(self, name: str) -> bool:
        return name in self.cls._field_defaults

    def rebuild(self, stored: Fields, at: Place) -> Any:
        return self.cls._make(map((self.cls._field_defaults | stored).get, self.names))


class StructAdapter(Adapter):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls.__struct_fields__
        self.has_checks = self.changes_fields = hasattr(cls, "__post_init__")

    def allows(self, style: BuildStyle) -> bool:
        return style == "constructor" and not self.has_checks

    def may_omit(self, name: str) -> bool:
        return has_default(self.cls, name)

    def rebuild(self, stored: Fields, at: Place) -> Any:
        if not self.has_checks:
            return self.cls(**stored)
        value, kept = run_own_code(lambda: self.cls(**stored), stored, at)
        for name, field in kept.items():
            msgspec.structs.force_setattr(value, name, field)
        return value
