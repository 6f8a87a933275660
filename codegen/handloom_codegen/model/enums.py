"""The members that `enum` would make of a class statement."""

from msgspec import Struct

from handloom_codegen.model import classes
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Instance
from handloom_codegen.model.values import Value, callee_key

_FLAGS = ("enum.Flag", "enum.IntFlag")
ENUMS = ("enum.Enum", "enum.IntEnum", "enum.StrEnum", "enum.ReprEnum", *_FLAGS)


class EnumClass(Struct, frozen=True, gc=False):
    ref: Ref
    members: tuple[tuple[str, Value], ...]
    is_flag: bool
    is_stub: bool
    """Whether the live class may have members that the source does not show."""


def enum_of(catalog: Catalog, ref: Ref) -> EnumClass | None:
    facts = classes.class_facts(catalog, ref)
    if not (facts and facts.bases and classes.find_base(catalog, Instance(ref), *ENUMS)):
        return None
    members = tuple(
        (attribute.name, attribute.value)
        for attribute in facts.attributes
        if attribute.value is not None
        and not attribute.name.startswith("__")
        and not (attribute.name.startswith("_") and attribute.name.endswith("_"))
        and callee_key(attribute.value) != "enum.nonmember"
    )
    is_flag = bool(classes.find_base(catalog, Instance(ref), *_FLAGS))
    return EnumClass(ref, members, is_flag, is_stub=facts.is_stub)
