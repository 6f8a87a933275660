"""Spell a value that only running the code would give, so that two versions can be compared."""

from collections.abc import Callable

from handloom_codegen.model.classes import assigned_value
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.values import Call, Constant, Items, Name, Opaque, Starred, Value


def spell(catalog: Catalog, value: Value, name: Callable[[Ref], str]) -> str:
    """The same text whatever the layout, the imports, or the constants that lead to the value."""

    def text(value: Value, seen: tuple[Ref, ...]) -> str:
        def each(values: tuple[Value, ...]) -> list[str]:
            return [text(part, seen) for part in values]

        match value:
            case Constant(known):
                return ascii(known)
            case Name(ref, ()):
                assigned = None if ref in seen else assigned_value(catalog, ref)
                return text(assigned, (*seen, ref)) if assigned and _tells(assigned) else name(ref)
            case Name(ref, args):
                return f"{name(ref)}[{', '.join(each(args))}]"
            case Items(items):
                return f"[{', '.join(each(items))}]"
            case Starred(inner):
                return f"*{text(inner, seen)}"
            case Call(callee, args, keywords):
                # How a reader of settings was itself built says nothing of what it is asked for.
                called = name(callee.ref) if isinstance(callee, Name) else text(callee, seen)
                named = (f"{key}={text(given, seen)}" for key, given in sorted(keywords, key=str))
                return f"{called}({', '.join([*each(args), *named])})"
            case Opaque(written, parts):
                pieces = (x if isinstance(x, str) else text(x, seen) for x in parts)
                return "".join(pieces) or written or "..."

    return text(value, ())


def _tells(assigned: Value) -> bool:
    """Whether a value says more than its name. Two members of an enum may both be `auto()`."""
    if isinstance(assigned, Call):
        return bool(assigned.args or assigned.keywords)
    return not isinstance(assigned, Opaque) or bool(assigned.parts)
