"""The bounds that a class checks as it is read, as far as its source declares them.

They are kept in contracts.json, since a tighter one narrows a field as surely as a new type does.
"""

import math
import re
from collections.abc import Iterator
from typing import TypeAlias

from handloom_codegen.model import records, types
from handloom_codegen.model.classes import constant, evaluate
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.values import Call, Items, Value, callee_key
from handloom_codegen.shapes.model import Limit

_Found: TypeAlias = Iterator[tuple[str, object]]

_LOWER = ("gt", "ge", "min_length")
_UPPER = ("lt", "le", "max_length")
_KINDS = (*_LOWER, *_UPPER, "multiple_of", "pattern")
_KIND_OF_CALL = {kind.replace("_", ""): kind for kind in _KINDS} | {
    "minlen": "min_length",
    "maxlen": "max_length",
    "matchesre": "pattern",
}
"""By the name of one of attrs' validators or of annotated-types' classes, in bare lower case."""

_LIBRARIES = re.compile(r"(attrs|annotated_types|pydantic)\.")
_SIGNS = {"Positive": "gt", "NonNegative": "ge", "Negative": "lt", "NonPositive": "le"}
_SIGNED = re.compile(rf"({'|'.join(_SIGNS)})(Int|Float)")
_FORMATS = re.compile(r"EmailStr|(Aware|Naive|Past)Date(time)?|UUID\d|(Directory|File|New)Path")
_UNKNOWN = "?"
"""A bound that is not a literal."""


def limits_of(
    catalog: Catalog, record: records.RecordClass, field: records.Field
) -> tuple[Limit, ...]:
    if record.kind is records.RecordKind.PYDANTIC:
        found = [*_in_type(catalog, field.type), *_in_value(catalog, field.specifier)]
    elif validator := field.specifier and field.specifier.keyword("validator"):
        found = [*_in_value(catalog, validator)]
    else:
        return ()
    return tuple((kind, _storable(bound)) for kind, bound in sorted(dict(found).items()))


def is_implied(limit: Limit, others: tuple[Limit, ...]) -> bool:
    """Whether all that meets `others` meets `limit`."""
    place, kind = _split(limit[0])
    bound = limit[1]
    for other in others:
        other_place, other_kind = _split(other[0])
        is_alike = kind == other_kind or {kind, other_kind} in ({"gt", "ge"}, {"lt", "le"})
        if place != other_place or not is_alike:
            continue
        if bound == other[1] and (kind == other_kind or kind in ("ge", "le")):
            return True
        if isinstance(bound, str) or isinstance(other[1], str):
            continue
        if (kind in _LOWER and bound < other[1]) or (kind in _UPPER and bound > other[1]):
            return True
    return False


def _split(name: str) -> tuple[str, str]:
    place, _, kind = name.rpartition(".")
    return place, kind


def _storable(bound: object) -> str | float:
    if isinstance(bound, float):
        return bound if math.isfinite(bound) else _UNKNOWN
    return bound if isinstance(bound, str | int) else _UNKNOWN


def _in_type(catalog: Catalog, type_: types.Type) -> _Found:
    """A type argument's limits are named by its position. A union's members may differ in any."""
    match type_:
        case types.Annotated(inner, metadata):
            yield from _in_type(catalog, inner)
            yield from _in_value(catalog, Items(metadata))
        case types.UnionType(members) if len(members) == 2 and types.NONE in members:
            for member in members:
                yield from _in_type(catalog, member)
        case types.Instance(ref) if ref.key.startswith("pydantic."):
            if signed := _SIGNED.fullmatch(ref.name):
                yield _SIGNS[signed[1]], 0
            elif _FORMATS.fullmatch(ref.name):
                yield "format", ref.name
        case types.Instance(args=parts) | types.TupleType(parts):
            for index, part in enumerate(parts):
                yield from ((f"{index}.{kind}", x) for kind, x in _in_type(catalog, part))


def _in_value(catalog: Catalog, value: Value | None) -> _Found:
    """Read `Field(gt=0)`, `Gt(0)` and `validators.gt(0)`, alone or inside lists and `optional`."""
    match value and evaluate(catalog, value):
        case Items(items):
            for item in items:
                yield from _in_value(catalog, item)
        case Call(_, args, keywords) as call if _LIBRARIES.match(key := callee_key(call) or ""):
            name = key.rpartition(".")[2].replace("_", "").lower()
            if name in ("optional", "and"):
                yield from _in_value(catalog, Items(args))
            elif name in _KIND_OF_CALL and args:
                yield _KIND_OF_CALL[name], constant(catalog, args[0])
            else:
                yield from ((kind, constant(catalog, x)) for kind, x in keywords if kind in _KINDS)
