"""Classes made by a call: `NamedTuple("Point", [...])`, `TypedDict(...)` and `Enum(...)`."""

from handloom_codegen.model.facts import Attribute, ClassFacts
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, Instance, Unresolved
from handloom_codegen.model.values import Call, Name
from handloom_codegen.read import summary as s
from handloom_codegen.resolve.annotations import Annotations
from handloom_codegen.resolve.names import Names
from handloom_codegen.resolve.scopes import Binding
from handloom_codegen.resolve.values import text_of, value_of

_AUTO = Call(Name(Ref("enum", "auto")))


def functional_class(
    names: Names, annotations: Annotations, binding: Binding, key: str, call: s.Call
) -> ClassFacts:
    """The facts of the class statement that the call is short for."""
    members = _members(call.args[1] if call.args[1:] else call.keyword("names"))
    is_stub = members is None and key.startswith("enum.")
    if members is None and not is_stub:
        unknown = Unresolved(binding.ref.qualname, "its members are not written as literals")
        return ClassFacts(binding.ref, bases=(unknown,))

    if members and members[0][1] is None:
        members[0] = members[0][0], call.keyword("start")  # The rest count on from an enum's first.

    def attribute(name: str, written: s.Expression | None) -> Attribute:
        if key.startswith("enum."):
            return Attribute(name, None, value_of(names, written, binding) if written else _AUTO)
        if written is None:
            return Attribute(name, ANY)
        type_, qualifiers = annotations.qualified(written, binding, deferred=False)
        return Attribute(name, type_, None, qualifiers)

    base = "typing.NamedTuple" if key == "collections.namedtuple" else key
    mixin = call.keyword("type")
    mixed_in = annotations.type_of(mixin, binding) if mixin else None
    mixins = [mixed_in] if isinstance(mixed_in, Instance) else []
    return ClassFacts(
        binding.ref,
        bases=(*mixins, Instance(Ref(*base.split(".")))),
        keywords=tuple((name, value_of(names, value, binding)) for name, value in call.keywords),
        attributes=tuple(attribute(*member) for member in members or ()),
        is_stub=is_stub,
    )


def _members(written: s.Expression | None) -> list[tuple[str, s.Expression | None]] | None:
    """Read "a b", a list of names, a list of pairs or a dict."""
    if (text := text_of(written)) is not None:
        return [(name, None) for name in text.replace(",", " ").split()]
    pairs: list[tuple[s.Expression, s.Expression | None]]
    if isinstance(written, s.Mapping):
        pairs = list(written.entries)
    elif isinstance(written, s.Display):
        pairs = [
            (item.items[0], item.items[1])
            if isinstance(item, s.Display) and len(item.items) == 2
            else (item, None)
            for item in written.items
        ]
    else:
        return None
    members = [(name, value) for key, value in pairs if (name := text_of(key)) is not None]
    return members if len(members) == len(pairs) else None
