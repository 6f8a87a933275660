"""Types, as immutable values that compare by meaning. `str()` spells one for a message."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import TypeAlias, final

from msgspec import Struct
from msgspec.structs import replace

from handloom_codegen.model.refs import Ref
from handloom_codegen.model.values import Value

_QUALNAME = attrgetter("qualname")


@final
class Instance(Struct, frozen=True, gc=False):
    """An instance of a class. A generic class written bare has no `args`.

    `tuple[int, ...]` is a tuple with one argument. Handloom's own `Json` and `Data[T]` are spelt
    this way too, although they are aliases.
    """

    ref: Ref
    args: tuple[Type, ...] = ()

    def __str__(self) -> str:
        return spell(self, _QUALNAME, str)


class NoneType(Struct, frozen=True, gc=False):
    def __str__(self) -> str:
        return "None"


class AnyType(Struct, frozen=True, gc=False):
    def __str__(self) -> str:
        return "Any"


class TupleType(Struct, frozen=True, gc=False):
    """A tuple of fixed length."""

    items: tuple[Type, ...]

    def __str__(self) -> str:
        return spell(self, _QUALNAME, str)


@final
class UnionType(Struct, frozen=True, gc=False):
    """Two or more members in source order. Build one with `union`."""

    members: tuple[Type, ...]

    def __str__(self) -> str:
        return " | ".join(map(str, self.members))


class EnumMember(Struct, frozen=True, gc=False):
    enum: Ref
    name: str

    def __repr__(self) -> str:
        return f"{self.enum.qualname}.{self.name}"


@final
@dataclass(frozen=True, slots=True)
class LiteralType:
    """One literal value: `Literal["a", "b"]` is a union of two, and `Literal[None]` is `NONE`."""

    value: str | int | bool | bytes | EnumMember
    # The value's class is compared too, because True == 1.
    kind: type = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", type(self.value))

    def __str__(self) -> str:
        return f"Literal[{self.value!r}]"


class CallableType(Struct, frozen=True, gc=False):
    """`parameters` is None for `Callable[..., R]` and any signature that is not a plain list."""

    parameters: tuple[Type, ...] | None
    returns: Type

    def __str__(self) -> str:
        parameters = (
            "..." if self.parameters is None else f"[{', '.join(map(str, self.parameters))}]"
        )
        return f"Callable[{parameters}, {self.returns}]"


@dataclass(frozen=True, slots=True)
class TypeVariable:
    """Identified by name within the class or alias that it parametrises. `Self` is one."""

    name: str
    bound: Type | None = field(default=None, compare=False)
    constraints: tuple[Type, ...] = field(default=(), compare=False)
    default: Type | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name


class NewType(Struct, frozen=True, gc=False):
    ref: Ref
    base: Type

    def __str__(self) -> str:
        return self.ref.qualname


class AliasType(Struct, frozen=True, gc=False):
    """A use of a recursive alias; front ends expand every other. See `classes.expand`."""

    ref: Ref
    args: tuple[Type, ...] = ()

    def __str__(self) -> str:
        return spell(self, _QUALNAME, str)


class Annotated(Struct, frozen=True, gc=False):
    """mypy drops the metadata, so no diagnostic that the plugin shares may depend on it."""

    type: Type
    metadata: tuple[Value, ...]

    def __str__(self) -> str:
        return str(self.type)


@dataclass(frozen=True, slots=True)
class Unresolved:
    """An annotation that could not be followed. It is an error only where it matters."""

    text: str
    reason: str = field(default="it is not defined", compare=False)
    ref: Ref | None = None
    """Where it was imported from, if that is known: the output package may not exist yet."""

    def __str__(self) -> str:
        return self.text


Type: TypeAlias = (
    Instance
    | NoneType
    | AnyType
    | TupleType
    | UnionType
    | LiteralType
    | CallableType
    | TypeVariable
    | NewType
    | AliasType
    | Annotated
    | Unresolved
)

NOT_INSTALLED = "is neither under the roots nor installed"
"""How the reason of an `Unresolved` ends when its module is missing."""

NONE = NoneType()
ANY = AnyType()


def builtin(name: str, *args: Type) -> Instance:
    return Instance(Ref("builtins", name), args)


def union(types: Iterable[Type]) -> Type:
    """Join types, flattened and without repeats; a single type stands for itself."""
    members = tuple(dict.fromkeys(chain.from_iterable(map(members_of, types))))
    return members[0] if len(members) == 1 else UnionType(members)


def members_of(type_: Type) -> tuple[Type, ...]:
    return type_.members if type(type_) is UnionType else (type_,)


def without_none(type_: Type) -> Type:
    """The `X` of `X | None`, or any other type as it is."""
    if type(type_) is not UnionType:
        return type_
    return union(each for each in type_.members if each != NONE)


def key_of(type_: Type | None) -> str | None:
    """The `Ref.key` of an instance's class, to recognise well-known types by."""
    return type_.ref.key if type(type_) is Instance else None


def walk(type_: Type) -> list[Type]:
    """A type and all that is written inside it."""
    parts: tuple[Type, ...] = ()
    match type_:
        case Instance() | AliasType():
            parts = type_.args
        case TupleType(parts) | UnionType(parts):
            pass
        case CallableType(parameters, returns):
            parts = (*(parameters or ()), returns)
        case Annotated(inner):
            parts = (inner,)
    return [type_, *chain.from_iterable(map(walk, parts))] if parts else [type_]


def substitute(type_: Type, arguments: Mapping[str, Type], *, plain: bool = False) -> Type:
    """Replace type variables by name and, if `plain`, drop `Annotated` at every depth."""
    if not (arguments or plain) or (type(type_) is Instance and not type_.args):
        return type_

    def each(types: tuple[Type, ...]) -> tuple[Type, ...]:
        return tuple([substitute(item, arguments, plain=plain) for item in types])

    match type_:
        case Instance() | AliasType():
            return replace(type_, args=each(type_.args))
        case UnionType(members):
            return union(each(members))
        case TypeVariable(name):
            return arguments.get(name, type_)
        case TupleType(items):
            return TupleType(each(items))
        case CallableType(parameters, returns):
            return CallableType(parameters and each(parameters), *each((returns,)))
        case Annotated(inner, metadata):
            (inner,) = each((inner,))
            return inner if plain else Annotated(inner, metadata)
    return type_


def plain(type_: Type) -> Type:
    """The type without `Annotated` at any depth: what a type checker sees."""
    return substitute(type_, {}, plain=True)


def spell(
    type_: Instance | AliasType | TupleType, name: Callable[[Ref], str], part: Callable[[Type], str]
) -> str:
    """Write a type that may have arguments, given how to write a definition and an argument."""
    if isinstance(type_, TupleType):
        return f"tuple[{', '.join(map(part, type_.items)) or '()'}]"
    if not type_.args:
        return name(type_.ref)
    rest = ", ..." if type_.ref.key == "builtins.tuple" else ""
    return f"{name(type_.ref)}[{', '.join(map(part, type_.args))}{rest}]"
