"""Expressions as the rules read them: literals, calls, and names followed through imports."""

import ast
from functools import lru_cache

from handloom_codegen.model.values import Call, Constant, Items, Name, Opaque, Starred, Value
from handloom_codegen.read import summary as s
from handloom_codegen.resolve.names import External, Names, Target
from handloom_codegen.resolve.scopes import Binding


def value_of(names: Names, written: s.Expression, place: Binding) -> Value:
    match written:
        case s.Dotted():
            return reference(names, names.resolve(written, place)) or Opaque(str(written))
        case s.Literal():
            return constant_of(written)
        case s.Call(callee, args, keywords):
            return Call(
                value_of(names, callee, place),
                tuple(value_of(names, arg, place) for arg in args),
                tuple((key, value_of(names, arg, place)) for key, arg in keywords),
            )
        case s.Display(items):
            return Items(tuple(value_of(names, item, place) for item in items))
        case s.Starred(inner):
            return Starred(value_of(names, inner, place))
        case s.Subscript(owner, items):
            given = tuple(value_of(names, item, place) for item in items)
            if generic := _generic(names, owner, place):
                return Name(generic.ref, given)
            return Opaque(parts=(value_of(names, owner, place), "[", *given, "]"))
        case s.Other(text, _, parts):
            pieces = (x if isinstance(x, str) else value_of(names, x, place) for x in parts)
            return Opaque(text, tuple(pieces))
    return Opaque()


def _generic(names: Names, written: s.Expression, place: Binding) -> Name | None:
    """Only a class takes arguments in a subscript: `NAMES[0]` is not `NAMES`."""
    if not isinstance(written, s.Dotted):
        return None
    target = names.unalias(names.resolve(written, place))
    is_class = isinstance(target, Binding) and isinstance(target.statement, s.Class)
    generic = reference(names, target) if is_class or type(target) is External else None
    return generic if isinstance(generic, Name) else None


def reference(names: Names, target: Target) -> Value | None:
    if isinstance(target, External):
        return Name(target.ref)
    if not isinstance(target, Binding):
        return None
    if names.definition(target.ref) is target:
        return Name(target.ref)
    # The name is bound again later, and a reference would mean that later value.
    return assigned_value(names, target)


def assigned_value(names: Names, binding: Binding) -> Value | None:
    """The value that an assignment gives, unless it depends on which branch runs."""
    statement = binding.statement
    if not isinstance(statement, s.Assignment) or statement.value is None:
        return None
    if statement.guard.is_conditional and len(binding.same_name) > 1:
        return Opaque(statement.name)
    return value_of(names, statement.value, binding)


@lru_cache(maxsize=4096)
def constant_of(literal: s.Literal) -> Constant:
    return Constant(ast.literal_eval(literal.source))


def text_of(written: s.Expression | None) -> str | None:
    value = constant_of(written).value if isinstance(written, s.Literal) else None
    return value if isinstance(value, str) else None
