"""TypedDicts, NamedTuples and msgspec structs."""

from typing import Any

import msgspec

from handloom.serialization.adapters.base import (
    NO_DEFAULT,
    Adapter,
    BuildStyle,
    Fields,
    Storage,
    is_handwritten,
    run_own_code,
)
from handloom.serialization.msgspec_internals import has_default
from handloom.serialization.problems import Place, mismatch, refusal, refusing


class TypedDictAdapter(Adapter):
    has_checks = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = tuple(sorted(cls.__required_keys__ | cls.__optional_keys__))
        self._known = frozenset(self.names)

    def may_omit(self, name: str) -> bool:
        return True  # With postponed annotations, the class itself does not know.

    def rebuild(self, stored: Fields, at: Place) -> Any:
        self.constraints.check_fields(stored, lambda _: NO_DEFAULT, at)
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
        return self.rebuild(value, at)


class NamedTupleAdapter(Adapter):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls._fields
        self.has_checks = bool(self.constraints)

    def allows(self, style: BuildStyle) -> bool:
        is_plain = not (self.has_checks or is_handwritten(self.cls, "__new__", "__init__"))
        return style == "constructor" and is_plain

    def may_omit(self, name: str) -> bool:
        return name in self.cls._field_defaults

    def rebuild(self, stored: Fields, at: Place) -> Any:
        defaults = self.cls._field_defaults
        self.constraints.check_fields(stored, lambda name: defaults.get(name, NO_DEFAULT), at)
        return self.cls._make(map((defaults | stored).get, self.names))


class StructAdapter(Adapter):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls.__struct_fields__
        self.changes_fields = hasattr(cls, "__post_init__")
        self.has_checks = self.changes_fields or bool(self.constraints)

    def allows(self, style: BuildStyle) -> bool:
        return style == "constructor" and not self.has_checks

    def may_omit(self, name: str) -> bool:
        return has_default(self.cls, name)

    def rebuild(self, stored: Fields, at: Place) -> Any:
        def default_of(name: str) -> Any:
            others = {key: x for key, x in stored.items() if key != name}
            return getattr(self.cls(**others), name) if self.may_omit(name) else NO_DEFAULT

        self.constraints.check_fields(stored, default_of, at)
        if not self.changes_fields:
            with refusing(at):
                return self.cls(**stored)
        value, kept = run_own_code(lambda: self.cls(**stored), stored, at)
        for name, field in kept.items():
            msgspec.structs.force_setattr(value, name, field)
        return value
