"""The bounds that a class checks as it is read, as far as its source declares them.

They are kept in contracts.json, since a tighter one narrows a field as surely as a new type does.
A job's fingerprint covers a fixed part of them, which is why there are two searches here.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeAlias

from handloom_codegen.model import records, types
from handloom_codegen.model.classes import constant, evaluate, expand
from handloom_codegen.model.config import config_of
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.spelling import spell
from handloom_codegen.model.values import Call, Constant, Items, Value, callee_key
from handloom_codegen.shapes.bounds import CHOICES, LITERAL, LOWER, UPPER, of_member
from handloom_codegen.shapes.known import without_wrapper
from handloom_codegen.shapes.model import NULL, Limit, Scalar, Shape, Union

_Found: TypeAlias = Iterator[tuple[str, object]]
_ShapeOf: TypeAlias = Callable[[types.Type], Shape]

_FINGERPRINTED = (*LOWER, "lt", "le", "max_length", "multiple_of", "pattern")
_SYNONYMS = {"min_items": "min_length", "max_items": "max_length", "regex": "pattern"}
_KINDS = {*_FINGERPRINTED, *UPPER, *CHOICES, *_SYNONYMS, "tz", "host_required", "ascii_only"}
_KIND_OF_CALL = {kind.replace("_", ""): kind for kind in _FINGERPRINTED} | {
    "minlen": "min_length",
    "maxlen": "max_length",
    "matchesre": "pattern",
}
"""By the name of one of attrs' validators or of annotated-types' classes, in bare lower case."""
_POSITIONAL = {
    "len": ("min_length", "max_length"),
    "in": ("in",),
    "timezone": ("tz",),
    "predicate": ("predicate",),
}
_PART_VALIDATORS = [f"{x}_validator" for x in ("member", "key", "value", "iterable", "mapping")]

_FINGERPRINTED_LIBRARIES = re.compile(r"(attrs|annotated_types|pydantic)\.")
_LIBRARIES = re.compile(r"(attrs|annotated_types|pydantic|msgspec|sqlmodel|fastapi)\.")
_SIGNS = {"Positive": "gt", "NonNegative": "ge", "Negative": "lt", "NonPositive": "le"}
_SIGNED = re.compile(rf"({'|'.join(_SIGNS)})(Int|Float)")
_FORMATS = re.compile(r"EmailStr|(Aware|Naive|Past)Date(time)?|UUID\d|(Directory|File|New)Path")
_UNKNOWN = "?"
"""A bound that is not a literal, or the start of its spelling. No pattern can start so."""


def limits_of(
    catalog: Catalog, record: records.RecordClass, field: records.Field, shape_of: _ShapeOf
) -> tuple[tuple[Limit, ...], tuple[Limit, ...]]:
    """The bounds of a field that are part of the fingerprint, and then the others."""
    validator = field.specifier and field.specifier.keyword("validator")
    hashed, search = _FingerprintedBounds(catalog), _AllBounds(catalog, record, shape_of)
    if record.kind is records.RecordKind.PYDANTIC:
        limits = _sorted([*hashed.in_type(field.type), *hashed.in_value(field.specifier)])
    else:
        limits = _sorted([*hashed.in_value(validator)])
    found = [*search.in_type(field.type), *search.in_value(field.assigned)]
    everything = _sorted([*found, *search.in_value(validator)])
    return limits, tuple(each for each in everything if each not in limits)


def checks_of(catalog: Catalog, type_: types.Type, shape_of: _ShapeOf) -> tuple[Limit, ...]:
    """The bounds of a type that is no field, such as a job's result."""
    return _sorted([*_AllBounds(catalog, None, shape_of).in_type(type_)])


def _sorted(found: list[tuple[str, object]]) -> tuple[Limit, ...]:
    return tuple((kind, _storable(bound)) for kind, bound in sorted(dict(found).items()))


def _storable(bound: object) -> str | float:
    if isinstance(bound, float):
        return bound if math.isfinite(bound) else _UNKNOWN
    return bound if isinstance(bound, str | int) else _UNKNOWN


class _FingerprintedBounds:
    """Finds the bounds in the fingerprint. Finding more here would change those of stored jobs."""

    libraries = _FINGERPRINTED_LIBRARIES

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def in_type(self, type_: types.Type) -> _Found:
        """A type argument's limits are named by its position."""
        match type_:
            case types.Annotated(inner, metadata):
                yield from self.in_type(inner)
                yield from self.in_value(Items(metadata))
            case types.UnionType(members) if len(members) == 2 and types.NONE in members:
                for member in members:
                    yield from self.in_type(member)
            case types.Instance(ref) if ref.key.startswith("pydantic."):
                if signed := _SIGNED.fullmatch(ref.name):
                    yield _SIGNS[signed[1]], 0
                elif _FORMATS.fullmatch(ref.name):
                    yield "format", ref.name
            case types.Instance(args=parts) | types.TupleType(parts):
                for index, part in enumerate(parts):
                    yield from ((f"{index}.{kind}", x) for kind, x in self.in_type(part))

    def in_value(self, value: Value | None) -> _Found:
        """Read `Field(gt=0)`, `Gt(0)` and `validators.gt(0)`, alone or in lists and `optional`."""
        match value and evaluate(self.catalog, value):
            case Items(items):
                for item in items:
                    yield from self.in_value(item)
            case Call() as call if self.libraries.match(key := callee_key(call) or ""):
                name = key.rpartition(".")[2].replace("_", "").lower()
                if name in ("optional", "and"):
                    yield from self.in_value(Items(call.args))
                elif name in _KIND_OF_CALL and call.args:
                    yield _KIND_OF_CALL[name], self.first_bound(call)
                else:
                    yield from self.in_call(name, call)

    def in_call(self, name: str, call: Call) -> _Found:
        return ((kind, self.bound(x)) for kind, x in call.keywords if kind in _FINGERPRINTED)

    def first_bound(self, call: Call) -> object:
        return self.bound(call.args[0])

    def bound(self, value: Value) -> object:
        return constant(self.catalog, value)


class _AllBounds(_FingerprintedBounds):
    """Finds every bound."""

    libraries = _LIBRARIES

    def __init__(
        self, catalog: Catalog, record: records.RecordClass | None, shape_of: _ShapeOf
    ) -> None:
        super().__init__(catalog)
        self._shape_of = shape_of
        self._record = record
        self._aliases: set[Ref] = set()

    def in_type(self, type_: types.Type) -> _Found:
        match type_ := without_wrapper(type_):
            case types.UnionType():
                yield from self._in_union(type_)
            case types.NewType(base=base):
                yield from self.in_type(base)
            case types.AliasType() if target := self._unfold(type_):
                yield from self.in_type(target)
            case types.Instance(ref) if ref.key == "builtins.str" and self._record:
                config = config_of(self.catalog, self._record.type)
                for kind in ("min_length", "max_length"):
                    yield from self._given(kind, config.get(f"str_{kind}"))
            case _:
                yield from super().in_type(type_)

    def _members(self, type_: types.Type) -> list[types.Type]:
        """A union's members, each with the metadata of any `Annotated` union that it is in."""
        match type_ := without_wrapper(type_):
            case types.UnionType(members):
                return [each for member in members for each in self._members(member)]
            case types.Annotated(inner, metadata):
                return [types.Annotated(each, metadata) for each in self._members(inner)]
            case types.AliasType() if target := self._unfold(type_):
                return self._members(target)
        return [type_]

    def _unfold(self, alias: types.AliasType) -> types.Type | None:
        """The target of a recursive alias, only the first time that it is met."""
        if alias.ref in self._aliases:
            return None
        self._aliases.add(alias.ref)
        return expand(self.catalog, alias)

    def _in_union(self, union: types.Type) -> _Found:
        """Name each bound by its member, and number the members that are stored alike."""
        found = {x: dict(self.in_type(x)) for x in sorted(self._members(union), key=str)}
        if not any(found.values()):
            return
        alike: dict[Shape, list[dict[str, object]]] = defaultdict(list)
        for member, bounds in found.items():
            if isinstance(member, types.LiteralType):
                # An int takes in `Literal[-1]`, which its bounds do not hold for.
                alike[Scalar(type(member.value).__name__)].append({LITERAL: member.value})
            else:
                alike[self._shape_of(member)].append(bounds)
        alike.pop(NULL, None)
        whole = self._shape_of(union)
        tags = {x.shape: x.tag for x in whole.members} if isinstance(whole, Union) else {}
        for shape, members in alike.items():
            # One with no bounds accepts all that the others do, and literals alone are a shape.
            if not all(members) or all(LITERAL in bounds for bounds in members):
                continue
            tag = of_member(tags.get(shape, shape)) * (len(alike) > 1)
            for number, bounds in enumerate(members):
                start = tag + of_member(number) * (len(members) > 1)
                yield from ((start + kind, bound) for kind, bound in bounds.items())

    def in_call(self, name: str, call: Call) -> _Found:
        if name in ("deepiterable", "deepmapping"):
            named = dict(call.keywords)
            parts = [*call.args, *(named[each] for each in _PART_VALIDATORS if each in named)]
            for index, part in enumerate(parts):
                yield from ((f"{index}.{kind}", x) for kind, x in self.in_value(part))
        given = [*zip(_POSITIONAL.get(name, ()), call.args, strict=False)]
        given += (each for each in call.keywords if each[0] in _KINDS)
        found = dict(each for kind, x in given for each in self._given(kind, x))
        digits, places = found.get("max_digits"), found.get("decimal_places")
        if isinstance(digits, int) and isinstance(places, int):
            found["whole_digits"] = digits - places
        yield from found.items()

    def _given(self, kind: str, value: Value | None) -> _Found:
        if value and evaluate(self.catalog, value) != Constant(None):
            yield _SYNONYMS.get(kind, kind), self.bound(value)

    def first_bound(self, call: Call) -> object:
        """Any further argument, such as a pattern's flags, changes what the first means."""
        return self.bound(call if call.args[1:] or call.keywords else call.args[0])

    def bound(self, value: Value) -> object:
        """What is no literal is spelt out, so that any change to it is seen."""
        match evaluate(self.catalog, value):
            case Constant(known):
                return known
            case Items(items):
                return json.dumps(sorted(repr(self.bound(item)) for item in items))
            case Call(_, (first, *others), keywords) as call:
                if callee_key(call) == "decimal.Decimal":
                    with suppress(ValueError):
                        return float(f"{self.bound(first)}")
                if callee_key(call) == "re.compile" and not (others or keywords):
                    return self.bound(first)
        return _UNKNOWN + spell(self.catalog, value, lambda ref: ref.qualname)
