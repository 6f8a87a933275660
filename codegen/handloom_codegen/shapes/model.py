"""Shapes: types as far as they matter to stored data.

Classes and recursive aliases are `Definition`s, which shapes refer to by name. What only generated
code needs, and contracts.json does not keep, has a default.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

from msgspec import Struct

from handloom.serialization.wire import MODEL_STATE
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, Type

SCALARS = {
    "None": Ref("types", "NoneType"),
    **{name: Ref("builtins", name) for name in ("bool", "int", "float", "str", "bytes")},
    **{name: Ref("datetime", name) for name in ("date", "time", "datetime", "timedelta")},
    **{n: Ref("pathlib", n) for n in ("Path", "PurePath", "PurePosixPath", "PureWindowsPath")},
    "Decimal": Ref("decimal", "Decimal"),
    "UUID": Ref("uuid", "UUID"),
    "Json": Ref("handloom", "Json"),
}

_QUALIFIER = re.compile(r"('[^']*')|\b(?:[a-z_]\w*\.)+")


class Scalar(Struct, frozen=True, gc=False):
    name: str
    """One of `SCALARS`."""

    def __str__(self) -> str:
        return self.name


class Literals(Struct, frozen=True, gc=False):
    choices: tuple[tuple[type, str | int], ...]
    """Each value with its class, because True == 1."""

    @staticmethod
    def of(values: Iterable[str | int]) -> Literals:
        return Literals(tuple(sorted({(type(each), each) for each in values}, key=repr)))

    @property
    def values(self) -> tuple[str | int, ...]:
        return tuple(value for _, value in self.choices)

    def __str__(self) -> str:
        return f"Literal[{', '.join(map(repr, self.values))}]"


class Collection(Struct, frozen=True, gc=False):
    kind: str
    """What arrives: list, tuple, set or frozenset."""
    item: Shape
    abstract: Ref | None = None

    def __str__(self) -> str:
        return f"{self.kind}[{self.item}{', ...' if self.kind == 'tuple' else ''}]"


class FixedTuple(Struct, frozen=True, gc=False):
    items: tuple[Shape, ...]

    def __str__(self) -> str:
        return f"tuple[{', '.join(map(str, self.items)) or '()'}]"


class Dictionary(Struct, frozen=True, gc=False):
    key: Shape
    value: Shape
    abstract: Ref | None = None

    def __str__(self) -> str:
        return f"dict[{self.key}, {self.value}]"


class Member(Struct, frozen=True, gc=False):
    tag: str
    shape: Shape
    former_tags: tuple[str, ...] = ()


class Union(Struct, frozen=True, gc=False):
    members: tuple[Member, ...]
    """Two or more, in the order of their tags; none is a union itself."""

    def __str__(self) -> str:
        shapes = sorted((member.shape for member in self.members), key=lambda x: x == NULL)
        return " | ".join(map(str, shapes))


class Named(Struct, frozen=True, gc=False):
    name: str
    """The full name of a definition, with its type arguments."""

    def __str__(self) -> str:
        return self.name


Shape: TypeAlias = Scalar | Literals | Collection | FixedTuple | Dictionary | Union | Named

NULL = Scalar("None")
JSON = Scalar("Json")
STR = Scalar("str")
INT = Scalar("int")
FLOAT = Scalar("float")
IN_JSON = (NULL, Scalar("bool"), INT, FLOAT, STR)
"""The scalars that JSON has itself."""

Limit: TypeAlias = tuple[str, str | float]
"""A kind of bound that a field's class checks, such as `gt`, and the bound."""


class Field(Struct, frozen=True, gc=False):
    name: str
    shape: Shape
    optional: bool = False
    former_names: tuple[str, ...] = ()
    type: Type = ANY
    limits: tuple[Limit, ...] = ()
    checks: tuple[Limit, ...] = ()
    """Further bounds, which are no part of a job's fingerprint."""
    in_fingerprint: bool = True
    hides_default: bool = False
    """Whether only the live class can tell that it is optional."""


class Record(Struct, frozen=True, gc=False):
    fields: tuple[Field, ...]
    retired: tuple[str, ...] = ()
    is_dict: bool = False
    """A TypedDict, whose optional fields may be absent. Other records store every field."""
    type: Type = ANY
    has_slots: bool = True
    """False if an instance has a `__dict__`, to which anything can be attached."""

    def stores(self, field: Field) -> bool:
        """Whether every value of this record is written with the field."""
        return not (field.optional and (self.is_dict or field.name in MODEL_STATE))

    @property
    def by_stored_name(self) -> dict[str, Field]:
        return {name: field for field in self.fields for name in (field.name, *field.former_names)}


class Enumeration(Struct, frozen=True, gc=False):
    members: Mapping[str, str | int]
    """What is stored for each member: all text, or all numbers."""
    is_flag: bool = False
    by_name: bool = False
    whole: bool = True
    """False for the part of an enum that a `Literal` names."""
    type: Type = ANY
    is_stub: bool = False
    """Whether the live class gives the members, of which `members` may show few or none."""


class Alias(Struct, frozen=True, gc=False):
    target: Shape
    type: Type = ANY


class TypeHook(Struct, frozen=True, gc=False):
    """The pair of cattrs hooks that store a custom type as `wire`."""

    type: Type
    wire: Type
    unstructure: Ref
    structure: Ref


class Custom(Struct, frozen=True, gc=False):
    target: Shape
    """What the unstructure hook returns."""
    hook: TypeHook | None = None
    type: Type = ANY


Definition: TypeAlias = Record | Enumeration | Alias | Custom
Definitions: TypeAlias = Mapping[str, Definition]


def parts_of(whole: Shape | Definition) -> tuple[Shape, ...]:
    match whole:
        case Record():
            return tuple([field.shape for field in whole.fields])
        case Collection(item=part) | Alias(target=part) | Custom(target=part):
            return (part,)
        case FixedTuple(items):
            return items
        case Dictionary(key, value):
            return (key, value)
        case Union(members):
            return tuple(member.shape for member in members)
    return ()


def inside(whole: Shape | Definition) -> list[Shape | Definition]:
    """A shape or definition and all that is written in it, without following names."""
    return [whole, *chain.from_iterable(map(inside, parts_of(whole)))]


def names_in(whole: Shape | Definition) -> list[str]:
    return [whole.name] if type(whole) is Named else _names_among(parts_of(whole))


def _names_among(shapes: Iterable[Shape]) -> list[str]:
    names: list[str] = []
    for shape in shapes:
        if type(shape) is not Scalar:
            names += _names_in(shape)
    return list(dict.fromkeys(names))


_names_in = lru_cache(maxsize=4096)(names_in)
"""Cached, because a program's many fields share few shapes."""


def reachable(roots: Iterable[Shape], definitions: Definitions) -> list[str]:
    """The names of the definitions that these shapes use at any depth, nearest first."""
    return follow(roots, lambda name: names_in(definitions[name]))


def follow(roots: Iterable[Shape], names_used_by: Callable[[str], list[str]]) -> list[str]:
    names = _names_among(roots)
    seen = set(names)
    for name in names:
        for used in names_used_by(name):
            if used not in seen:
                seen.add(used)
                names.append(used)
    return names


def brief(shape: Shape) -> str:
    """Spell a shape without the modules of its classes. Quoted text is left as it is."""
    return _QUALIFIER.sub(lambda found: found[1] or "", str(shape))


def definition_of(shape: Shape, definitions: Definitions) -> Definition | None:
    return definitions[shape.name] if isinstance(shape, Named) else None
