"""Unions: which member a value is, and which member stored data is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

from handloom.errors import PayloadError
from handloom.serialization.equality import strictly_equal
from handloom.serialization.problems import OtherCodeError, Place, mismatch, refusal, unknown
from handloom.serialization.wire import TAG, TAGGED_VALUE, Transform, as_json, entries_of, parse


@dataclass(frozen=True, slots=True, kw_only=True)
class Alternative:
    """One member of a union."""

    tag: str
    classes: tuple[Any, ...]
    """The classes of its values."""
    kinds: tuple[type, ...]
    """The classes of its decoded JSON."""
    form: Any
    write: Transform
    read: Transform
    tagged: bool = False
    native: bool = False
    """Whether JSON has this type itself, in which case untagged data is read as it first."""
    record: bool = False
    """A record carries its tag among its fields; anything else is wrapped."""
    former_tags: tuple[str, ...] = ()
    discriminators: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    """The `Literal` field that tells this record from the others, with its values."""

    def load(self, raw: Any, at: Place) -> Any:
        return self.read(parse(raw, self.form, at), at)


_Candidates: TypeAlias = tuple[list[Alternative], list[Alternative]]


class StoredUnion:
    """The members of one union. Native members come first, the narrowest of them foremost."""

    def __init__(self, name: str, *members: Alternative, reads_tags: bool = True) -> None:
        self._name = name
        self._members = members
        self._candidates: Callable[[type], _Candidates] = lru_cache(self._find_candidates)
        self._by_kind: dict[type, list[Alternative]] = {}
        self._by_tag: dict[str, Alternative] = {}
        for member in members:
            for kind in member.kinds:
                self._by_kind.setdefault(kind, []).append(member)
            if reads_tags:
                self._by_tag |= dict.fromkeys((member.tag, *member.former_tags), member)

    def write(self, value: Any, at: Place) -> Any:
        member, wire = self._choose(value, at)
        if not member.tagged:
            return wire
        return {TAG: member.tag, **(entries_of(wire) if member.record else {TAGGED_VALUE: wire})}

    def _find_candidates(self, cls: type) -> _Candidates:
        """The members that are of just this class, and the others that might take it."""
        exact, related = [], []
        for member in self._members:
            if cls in member.classes:
                exact.append(member)
            elif issubclass(cls, member.classes) or (
                issubclass(cls, int) and float in member.classes
            ):
                related.append(member)
        return exact, related

    def _choose(self, value: Any, at: Place) -> tuple[Alternative, Any]:
        exact, related = self._candidates(type(value))
        if type(value) is dict:
            # Trying every member at every level of a tree of TypedDicts takes exponential time.
            exact = [member for member in exact if not _is_ruled_out(member, value)] or exact
        if len(exact) + len(related) == 1:
            (member,) = exact or related
            return member, member.write(value, at)
        errors = []
        for candidates in (exact, related):
            accepted = []
            for member in candidates:
                try:
                    accepted.append((member, member.write(value, at)))
                except PayloadError as error:
                    errors.append(error)
            if accepted:
                return accepted[0] if len(accepted) == 1 else _most_faithful(accepted, value, at)
        raise _furthest(errors) if errors else mismatch(self._name, value, at)

    def read(self, raw: Any, at: Place) -> Any:
        if type(raw) is dict and self._by_tag and TAG in raw:
            return self._read_tagged(raw, at)
        candidates = self._by_kind.get(type(raw), [])
        if type(raw) is dict:
            candidates = [each for each in candidates if not _is_ruled_out(each, raw)]
        if not candidates:
            raise unknown(self._name, raw, at)
        # Untagged data for tagged members was written before the type was widened.
        values, errors = [], []
        for member in candidates:
            try:
                values.append(member.load(raw, at))
            except PayloadError as error:
                errors.append(error)
            else:
                if member.native:
                    break
        if len(values) > 1:
            raise refusal(f'fits several members of {self._name} and has no "{TAG}"', at)
        if not values:
            raise _furthest(errors)
        return values[0]

    def _read_tagged(self, raw: dict[str, Any], at: Place) -> Any:
        rest = dict(raw)
        tag = rest.pop(TAG)
        member = self._by_tag.get(tag) if type(tag) is str else None
        if member is None:
            raise unknown(f"tagged as a member of {self._name}", tag, at)
        if member.record:
            return member.load(rest, at)
        if list(rest) != [TAGGED_VALUE]:
            raise refusal(f'should hold "{TAG}" and "{TAGGED_VALUE}", and nothing else', at)
        return member.load(rest[TAGGED_VALUE], at)


def _is_ruled_out(member: Alternative, entries: dict[str, Any]) -> bool:
    return any(
        type(found := entries.get(name)) in (str, int) and found not in values
        for name, values in member.discriminators.items()
    )


def _most_faithful(
    accepted: list[tuple[Alternative, Any]], value: Any, at: Place
) -> tuple[Alternative, Any]:
    """Prefer the member that changes no type inside: `list[int]` to `list[float]` for `[1]`."""
    for member, wire in accepted:
        if strictly_equal(member.load(as_json(wire, at), at), value):
            return member, wire
    return accepted[0]


def _furthest(errors: list[PayloadError]) -> PayloadError:
    """The member that got furthest is most likely the one that was meant."""
    return max(errors, key=lambda error: (len(error.path), isinstance(error, OtherCodeError)))
