"""The names under which types are recorded, and the tags of union members."""

from collections import Counter
from collections.abc import Callable, Mapping

from handloom_codegen.model import types
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Type
from handloom_codegen.shapes import model as sh

_SHORT = {ref.key for ref in sh.SCALARS.values()}


def full_name(type_: Type) -> str:
    """One spelling for each type, whatever the order of its unions."""
    return _spell(type_, _full_name)


def _full_name(ref: Ref) -> str:
    return ref.name if ref.module == "builtins" or ref.key in _SHORT else ref.fullname


def tags_for(members: Mapping[sh.Shape, Type]) -> dict[sh.Shape, str]:
    """A member's tag is its class's name, made longer only as far as it takes to be unique."""
    tags = {shape: _short_tag(shape, type_) for shape, type_ in members.items()}
    for spell in (lambda type_: _spell(type_, lambda ref: ref.qualname), full_name):
        if len(set(tags.values())) == len(tags):
            break
        counts = Counter(tags.values())
        tags |= {shape: spell(members[shape]) for shape, tag in tags.items() if counts[tag] > 1}
    return tags


def _short_tag(shape: sh.Shape, type_: Type) -> str:
    match shape:
        case sh.Scalar():
            return shape.name
        case sh.Collection():
            return shape.kind
        case sh.FixedTuple():
            return "tuple"
        case sh.Dictionary():
            return "dict"
        case sh.Literals():
            return "Literal"
    return type_.ref.name if isinstance(type_, types.Instance | types.NewType) else str(type_)


def _spell(type_: Type, name: Callable[[Ref], str]) -> str:
    match type_:
        case types.Instance() | types.AliasType() | types.TupleType():
            return types.spell(type_, name, lambda part: _spell(part, name))
        case types.Annotated(inner):
            return _spell(inner, name)
        case types.NewType(ref):
            return name(ref)
        case types.UnionType(members):
            return " | ".join(sorted(_spell(member, name) for member in members))
        case types.LiteralType(types.EnumMember(enum, member)):
            return f"{name(enum)}.{member}"
        case types.LiteralType(value):
            return f"Literal[{value!a}]"
    return str(type_)
