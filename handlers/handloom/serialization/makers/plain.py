"""TypedDicts, NamedTuples and msgspec structs."""

from collections.abc import Sequence
from typing import Any

import msgspec

from handloom.serialization.makers.base import Fields, Filling, Maker, Storage, run_own_code
from handloom.serialization.problems import Place, mismatch, refusal


class TypedDictMaker(Maker):
    has_checks = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = tuple(sorted(cls.__required_keys__ | cls.__optional_keys__))
        self._known = frozenset(self.names)

    def may_omit(self, name: str) -> bool:
        return True  # With postponed annotations, the class itself does not know.

    def make(self, stored: Fields, at: Place) -> Any:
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


class NamedTupleMaker(Maker):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls._fields

    def filling(self, sources: Sequence[str]) -> Filling | None:
        items = "".join(f"{source}, " for source in sources)
        return Filling([f"it = tuple.__new__(cls, ({items}))"], {"cls": self.cls})

    def may_omit(self, name: str) -> bool:
        return name in self.cls._field_defaults

    def make(self, stored: Fields, at: Place) -> Any:
        return self.cls._make(map((self.cls._field_defaults | stored).get, self.names))


class StructMaker(Maker):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.names = cls.__struct_fields__
        self.has_checks = self.changes_fields = hasattr(cls, "__post_init__")

    def filling(self, sources: Sequence[str]) -> Filling | None:
        arguments = ", ".join(map("{}={}".format, self.names, sources))
        return None if self.has_checks else Filling([f"it = cls({arguments})"], {"cls": self.cls})

    def may_omit(self, name: str) -> bool:
        defaults = dict(zip(self.names[::-1], self.cls.__struct_defaults__[::-1], strict=False))
        return defaults.get(name, msgspec.NODEFAULT) is not msgspec.NODEFAULT

    def make(self, stored: Fields, at: Place) -> Any:
        if not self.has_checks:
            return self.cls(**stored)
        value, kept = run_own_code(lambda: self.cls(**stored), stored, at)
        for name, field in kept.items():
            msgspec.structs.force_setattr(value, name, field)
        return value
