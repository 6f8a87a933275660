"""The specs of the classes that jobs store: records and enums."""

from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from handloom.staleness.matching import field_matches


class LiveRecord(NamedTuple):
    """A record class as it is now, read by the code that knows the class's library."""

    cls: type
    fields: Collection[str]
    may_omit: Callable[[str], bool]
    retired: frozenset[str]


class RecordSpec(NamedTuple):
    fields: Mapping[str, object]
    """The type of each field."""
    optional: Collection[str]
    retired: Collection[str]

    def changes(self, live: LiveRecord) -> Iterator[str]:
        name = live.cls.__qualname__
        for field in live.fields:
            if field not in self.fields:
                yield f"{name} has a new field {field!r}"
        for field, expected in self.fields.items():
            if field not in live.fields:
                yield f"{name} has lost its field {field!r}"
            elif not field_matches(live.cls, field, expected):
                yield f"{name}.{field} has a new type"
            elif field in self.optional and not live.may_omit(field):
                yield f"{name}.{field} has lost its default"
        if live.retired != set(self.retired):
            yield f"{name} has other retired fields"


class EnumSpec(NamedTuple):
    members: Mapping[str, str | int]
    """What is stored for each member."""
    by_name: bool
    """Whether names are stored, which leaves the values free to change."""
    whole: bool
    """False if a `Literal` names just these members, so that others may be added."""

    def changes(self, cls: type[Enum]) -> Iterator[str]:
        name, live = cls.__qualname__, cls.__members__
        for member in live:
            if self.whole and member not in self.members:
                yield f"{name} has a new member {member}"
        for member, value in self.members.items():
            if not hasattr(cls, member):
                yield f"{name} has lost its member {member}"
            elif not self.by_name and live[member].value != value:
                yield f"{name}.{member} has a new value"
