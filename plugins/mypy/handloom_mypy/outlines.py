"""Keep what mypy's cache drops: decorators, class keywords, and the values that are assigned.

A module's outline is packed into a hidden symbol of that module. It is therefore cached with
the module and reaches parallel workers, and a change to it counts as a change of the module's
interface, which makes mypy check the modules that read it again. `TypeInfo.metadata` could do none
of this for a module of constants or markers, which has no class.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from mypy import nodes, types
from mypy.nodes import AssignmentStmt, ClassDef, Decorator, Expression, MypyFile, NameExpr

from handloom_codegen.model.refs import Ref
from handloom_mypy.internals import hidden_text, is_written
from handloom_mypy.statements import inner_statements

Encoded: TypeAlias = str | Sequence[Any]
"""An expression: a bare name's full name, or else a kind and its parts."""
Keywords: TypeAlias = Sequence[tuple[str, Encoded]]
Entry: TypeAlias = tuple[Sequence[Encoded] | None, Keywords, str | None, Encoded | None]
"""Decorators (None if only assigned), class keywords, the annotation's qualifier, and the value.

The qualifier is "" if the annotation has none, and None if there is no annotation.
"""
Outline: TypeAlias = dict[str, dict[str, Entry]]
"""By the qualified name of a class, or "" for the module, and then by name in source order."""

NO_ENTRY: Entry = (None, (), None, None)
BARE_FINAL = "Final alone"
"""The qualifier of `n: Final = 1`, whose type mypy infers and nobody has written."""

FORMAT = 5
"""Raise it when the encoding of outlines changes, so that mypy drops those in its cache."""

_KEYWORDS = {f"builtins.{keyword}": ("constant", keyword) for keyword in (None, True, False)}
_OPAQUE = ("opaque", "")
_QUALIFIERS = ("Final", "InitVar", "KW_ONLY")
_MAX_ITEMS = 200
"""Most items kept of a list, tuple or set. A longer one is data, not tags or extractors."""


def is_wanted(file: MypyFile) -> bool:
    """The rules know the standard library and a few others by name, and never look inside."""
    package = file.fullname.partition(".")[0]
    is_standard = file.is_stub and package in sys.stdlib_module_names
    return not (is_standard or Ref(package, "").is_known_library)


def outline_of(file: MypyFile) -> Outline:
    text = hidden_text(file)
    return harvest(file) if file.defs or text is None else json.loads(text)


def harvest(file: MypyFile) -> Outline:
    outline: Outline = {}
    _collect(outline, "", file.defs, conditional=False)
    return outline


def _collect(
    outline: Outline, scope: str, body: Iterable[nodes.Statement], conditional: bool
) -> None:
    entries = outline.setdefault(scope, {})
    for statement in body:
        if type(statement) is AssignmentStmt:
            written, given = statement.unanalyzed_type, statement.rvalue
            for target in statement.lvalues:
                if type(target) is NameExpr:
                    name = target.name
                    decorators, keywords, qualifier, value = entries.get(name, NO_ENTRY)
                    if type(given) is not nodes.TempNode:
                        value = _OPAQUE if conditional and value else encode(given)
                    qualifier = _qualifier(target, written) if written else qualifier
                    entries[name] = decorators, keywords, qualifier, value
        elif type(statement) is Decorator:
            if is_written(statement.func):
                entries[statement.name] = _each(statement.original_decorators), (), None, None
        elif type(statement) is ClassDef:
            name = statement.name
            keywords = [(key, encode(given)) for key, given in statement.keywords.items()]
            entries[name] = _each(statement.decorators), keywords, None, None
            _collect(outline, f"{scope}.{name}".lstrip("."), statement.defs.body, conditional)
        elif type(statement) is not nodes.FuncDef:
            for inner, might_not_run in inner_statements(statement):
                _collect(outline, scope, inner, conditional or might_not_run)


def _qualifier(target: NameExpr, written: types.Type) -> str:
    if type(variable := target.node) is nodes.Var and variable.is_classvar:
        return "ClassVar"
    if type(written) is types.UnboundType and written.name.endswith(_QUALIFIERS):
        name = written.name.rpartition(".")[2]
        if name == "Final" and not written.args:
            return BARE_FINAL
        return name if name in _QUALIFIERS else ""
    return ""


def encode(expression: Expression) -> Encoded:
    """Turn an expression into plain values, which `Translator.value` reads."""
    match expression:
        case nodes.RefExpr():
            name = _fullname(expression)
            return _KEYWORDS.get(name, name) or _OPAQUE
        case nodes.IntExpr() | nodes.StrExpr() | nodes.FloatExpr():
            return _literal(expression.value)
        case nodes.CallExpr():
            args, keywords = [], []
            given = zip(expression.args, expression.arg_kinds, expression.arg_names, strict=True)
            for argument, kind, keyword in given:
                value = encode(argument)
                if keyword or kind is nodes.ARG_STAR2:
                    keywords.append((keyword or "**", value))
                else:
                    args.append(("starred", value) if kind is nodes.ARG_STAR else value)
            return "call", encode(expression.callee), args, keywords
        case nodes.ListExpr() | nodes.TupleExpr() | nodes.SetExpr() if (
            len(expression.items) <= _MAX_ITEMS
        ):
            return "items", _each(expression.items)
        case nodes.StarExpr():
            return "starred", encode(expression.expr)
        case nodes.UnaryExpr(op="-", expr=nodes.IntExpr() | nodes.FloatExpr() as number):
            return _literal(-number.value)
        case nodes.IndexExpr(base=nodes.RefExpr(node=nodes.TypeInfo() as generic), index=index):
            items = index.items if isinstance(index, nodes.TupleExpr) else [index]
            return "generic", generic.fullname, _each(items)
        case nodes.BytesExpr():
            return "bytes", expression.value
        case nodes.EllipsisExpr():
            return "opaque", "..."
    return _OPAQUE


def _literal(value: str | float) -> Encoded:
    """Python refuses to write an int of thousands of digits in decimal."""
    return ("int", hex(value)) if isinstance(value, int) else ("constant", value)


def _each(expressions: Iterable[Expression]) -> list[Encoded]:
    return [*map(encode, expressions)]


def _fullname(expression: Expression) -> str:
    if isinstance(expression, nodes.RefExpr) and expression.fullname:
        return expression.fullname
    if isinstance(expression, nodes.MemberExpr) and (owner := _fullname(expression.expr)):
        return f"{owner}.{expression.name}"
    return ""
