"""Enums and flags, through tables that were fixed when the code was generated."""

from collections.abc import Mapping
from enum import Enum, Flag
from typing import Any

from handloom.serialization.problems import Place, mismatch, refusal, unknown
from handloom.staleness.comparer import expect
from handloom.staleness.stored import EnumSpec


class StoredEnum:
    """An enum, or the part of one that a `Literal` names, with what is stored for each member."""

    def __init__(
        self,
        cls: type[Enum],
        *,
        stored: Mapping[str, str | int],
        by_name: bool,
        whole: bool = True,
        is_stub: bool = False,
    ) -> None:
        """The source of a stub does not show all its members, so the live class gives them."""
        name, live = cls.__qualname__, cls.__members__
        if is_stub:
            by_name = by_name and bool(stored or not issubclass(cls, str))
            stored = {key: key if by_name else member.value for key, member in live.items()}
        expect(cls, EnumSpec(stored, by_name=by_name, whole=whole))
        self._cls = cls
        self._expected = name if whole else " or ".join(f"{name}.{each}" for each in stored)
        # What looks like a member in the source may be a property.
        self._members = {value: live[member] for member, value in stored.items() if member in live}
        self._stored = {member.name: value for value, member in reversed(self._members.items())}

    def write(self, value: Any, at: Place) -> Any:
        if type(value) is not self._cls or (stored := self._stored.get(value._name_)) is None:
            raise mismatch(self._expected, value, at)
        return stored

    def read(self, stored: Any, at: Place) -> Any:
        if (member := self._members.get(stored)) is None:
            raise unknown(f"a member of {self._expected}", stored, at)
        return member


class StoredFlag(StoredEnum):
    """A flag is stored as a list of names, so that its bits are free to move."""

    def __init__(self, cls: type[Flag], *, names: tuple[str, ...], is_stub: bool = False) -> None:
        super().__init__(cls, stored={name: name for name in names}, by_name=True, is_stub=is_stub)

    def write(self, value: Any, at: Place) -> Any:
        if type(value) is not self._cls:
            raise mismatch(self._expected, value, at)
        bits = value.value
        names, named = [], 0
        # Single bits first: what a combination such as ALL stands for may grow.
        for name, member in sorted(self._members.items(), key=lambda x: x[1].value.bit_count()):
            if member.value & bits == member.value and member.value & ~named:
                names.append(name)
                named |= member.value
        if named != bits:
            raise refusal(f"has bits that no member of {self._expected} names", at)
        return names

    def read(self, stored: Any, at: Place) -> Any:
        bits = 0
        for index, name in enumerate(stored):
            bits |= super().read(name, (at, index)).value
        return self._cls(bits)
