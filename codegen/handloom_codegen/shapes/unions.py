"""Which members of a union are stored with a tag. This is part of the wire format.

A member goes untagged if JSON has its type itself (`str`, `int`, a `Literal`), if no other member
is the same kind of JSON, or if a `Literal` field tells the records apart.
"""

from collections.abc import Mapping
from types import NoneType

from msgspec import Struct

from handloom_codegen.shapes import model as sh
from handloom_codegen.shapes.model import Definitions, Shape, definition_of

KINDS = (NoneType, bool, int, float, str, list, dict)
"""The classes of decoded JSON."""

_DECODED_AS: dict[str, set[type]] = {
    "None": {NoneType},
    "bool": {bool},
    "int": {int},
    "float": {int, float},
    "str": {str},
}


class Placed(Struct, frozen=True):
    """A member, and how it is stored among the others."""

    member: sh.Member
    kinds: frozenset[type]
    tagged: bool
    native: bool
    record: sh.Record | None
    marks: Mapping[str, tuple[str | int, ...]]
    """The `Literal` field that tells this record from the others, with its values."""

    @property
    def shape(self) -> Shape:
        return self.member.shape


class Layout(Struct, frozen=True):
    members: tuple[Placed, ...]
    """In the order in which they are offered untagged data."""
    reads_tags: bool
    """False where `$type` could be a key of a member's own, or the union is only `X | None`."""
    nullable: Shape | None
    """The X of a plain `X | None`."""


def layout_of(union: sh.Union, definitions: Definitions) -> Layout:
    kinds = {each: kinds_of(each.shape, definitions) for each in union.members}
    records = {
        each: record
        for each in union.members
        if isinstance(record := definition_of(each.shape, definitions), sh.Record)
    }
    objects = [each for each in union.members if dict in kinds[each]]
    marks = _marks(records, definitions) if len(records) == len(objects) else {}
    tagged = {
        each
        for each in union.members
        if not _is_native(each.shape)
        and each not in marks
        and any(kinds[each] & kinds[other] for other in union.members if other is not each)
    }
    open_objects = {each for each in objects if each not in records}
    if tagged:
        tagged |= open_objects
    placed = (
        Placed(
            each,
            frozenset(kinds[each]),
            each in tagged,
            _is_native(each.shape),
            records.get(each),
            marks.get(each, {}),
        )
        for each in union.members
    )
    members = tuple(sorted(placed, key=lambda each: (not each.native, each.shape == sh.FLOAT)))
    others = [each.shape for each in members if each.shape != sh.NULL]
    nullable = others[0] if len(members) == 2 and len(others) == 1 and not tagged else None
    return Layout(members, bool(tagged) or not (open_objects or nullable), nullable)


def kinds_of(shape: Shape, definitions: Definitions, seen: tuple[Shape, ...] = ()) -> set[type]:
    """The classes that a shape's JSON may have once decoded."""
    match definition_of(shape, definitions) or shape:
        case sh.Scalar(name):
            return set(KINDS) if shape == sh.JSON else set(_DECODED_AS.get(name, {str}))
        case sh.Literals(choices):
            return {kind for kind, _ in choices}
        case sh.Collection() | sh.FixedTuple() | sh.Enumeration(is_flag=True):
            return {list}
        case sh.Dictionary() | sh.Record():
            return {dict}
        case sh.Enumeration(members):
            return {type(value) for value in members.values()} or {str}
        case sh.Alias(sh.Union() as union) | sh.Custom(sh.Union() as union) | (sh.Union() as union):
            if shape not in seen:
                each = [kinds_of(m.shape, definitions, (*seen, shape)) for m in union.members]
                only_optional = len(each) == 2 and {NoneType} in each and not each[0] & each[1]
                # Any union but `X | None` may have a tagged member, which is an object.
                return set().union(*each, () if only_optional else {dict})
        case sh.Alias(target) | sh.Custom(target) if shape not in seen:
            return kinds_of(target, definitions, (*seen, shape))
    return set()


def choices_of(shape: Shape, definitions: Definitions) -> set[tuple[type, str | int]] | None:
    """All that can be stored for a `Literal` or an enum; None for any other shape."""
    match definition_of(shape, definitions) or shape:
        case sh.Literals(choices):
            return set(choices)
        case sh.Enumeration(members, is_flag=False) if members:
            return {(type(value), value) for value in members.values()}
    return None


def _is_native(shape: Shape) -> bool:
    return isinstance(shape, sh.Literals) or shape in sh.IN_JSON


def _marks(
    records: Mapping[sh.Member, sh.Record], definitions: Definitions
) -> dict[sh.Member, dict[str, tuple[str | int, ...]]]:
    """Find a field that every record stores, with values that no two of them share."""
    tables = [
        {
            field.name: sorted((value for _, value in choices), key=repr)
            for field in record.fields
            if record.stores(field) and (choices := choices_of(field.shape, definitions))
        }
        for record in records.values()
    ]
    for name in sorted(tables[0]) if len(tables) > 1 else ():
        values = [value for table in tables for value in table.get(name, ())]
        if all(name in table for table in tables) and len(set(values)) == len(values):
            return {m: {name: tuple(t[name])} for m, t in zip(records, tables, strict=True)}
    return {}
