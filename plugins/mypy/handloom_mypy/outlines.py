"""Keep what mypy's cache drops: decorators, class keywords, and the values that are assigned.

A module's outline is marshalled into a hidden symbol of that module. It is therefore cached with
the module and reaches parallel workers, and a change to it counts as a change of the module's
interface, which makes mypy check the modules that read it again. `TypeInfo.metadata` could do none
of this for a module of constants or markers, which has no class.
"""

import marshal
import sys
from typing import Any, TypeAlias

from mypy import nodes, types
from mypy.nodes import AssignmentStmt, ClassDef, Decorator, Expression, MypyFile

from handloom_codegen.model.refs import Ref
from handloom_mypy.statements import definitions

Outline: TypeAlias = dict[str, dict[str, Any]]
"""By qualified name, in source order: any of decorators, keywords, value and qualifiers."""

SYMBOL = "handloom@outline"
"""The daemon leaves a name with "@" in place when it analyses a module again."""

_KEYWORDS = {"builtins.None": None, "builtins.True": True, "builtins.False": False}
_MARSHAL_VERSION = 2
"""The last that gives equal values equal bytes, whichever objects they share."""
_LONGEST_DISPLAY = 200
"""Longer displays are tables of data, not lists of tags or extractors."""


def is_wanted(file: MypyFile) -> bool:
    """The rules know the standard library and a few others by name, and never look inside."""
    ref = Ref(file.fullname, "")
    return not (ref.is_known_library or (file.is_stub and ref.package in sys.stdlib_module_names))


def keep(file: MypyFile, outline: Outline, builtins: MypyFile) -> None:
    text = builtins.names["str"].node
    assert isinstance(text, nodes.TypeInfo)
    # As a literal type, because that is what the daemon compares.
    encoded = marshal.dumps(outline, _MARSHAL_VERSION).decode("latin-1")
    content = types.LiteralType(encoded, types.Instance(text, []))
    variable = nodes.Var(SYMBOL, content)
    variable._fullname = f"{file.fullname}.{SYMBOL}"
    file.names[SYMBOL] = nodes.SymbolTableNode(
        nodes.GDEF, variable, module_public=False, module_hidden=True
    )


def outline_of(file: MypyFile) -> Outline:
    symbol = file.names.get(SYMBOL)
    content = symbol and types.get_proper_type(symbol.type)
    if file.defs or not isinstance(content, types.LiteralType):
        return harvest(file)
    outline: Outline = marshal.loads(str(content.value).encode("latin-1"))
    return outline


def encode(expression: Expression) -> list[Any]:
    """Spell an expression as plain lists, for `Translator.value`."""
    match expression:
        case nodes.RefExpr():
            name = expression.fullname or _fullname(expression)
            if name in _KEYWORDS:
                return ["constant", _KEYWORDS[name]]
            return ["name", name, []] if name else ["opaque", ""]
        case nodes.IntExpr() | nodes.StrExpr() | nodes.FloatExpr():
            return ["constant", expression.value]
        case nodes.CallExpr():
            args, keywords = [], []
            given = zip(expression.args, expression.arg_kinds, expression.arg_names, strict=True)
            for argument, kind, keyword in given:
                value = encode(argument)
                if keyword or kind == nodes.ARG_STAR2:
                    keywords.append([keyword or "**", value])
                else:
                    args.append(["starred", value] if kind == nodes.ARG_STAR else value)
            return ["call", encode(expression.callee), args, keywords]
        case nodes.ListExpr() | nodes.TupleExpr() | nodes.SetExpr() if (
            len(expression.items) <= _LONGEST_DISPLAY
        ):
            return ["items", [encode(item) for item in expression.items]]
        case nodes.StarExpr():
            return ["starred", encode(expression.expr)]
        case nodes.UnaryExpr(op="-", expr=nodes.IntExpr() | nodes.FloatExpr() as number):
            return ["constant", -number.value]
        case nodes.IndexExpr(base=nodes.RefExpr(node=nodes.TypeInfo() as generic), index=index):
            items = index.items if isinstance(index, nodes.TupleExpr) else [index]
            return ["name", generic.fullname, [encode(item) for item in items]]
        case nodes.BytesExpr():
            return ["bytes", expression.value]
        case nodes.EllipsisExpr():
            return ["opaque", "..."]
    return ["opaque", ""]


def _fullname(expression: Expression) -> str:
    if isinstance(expression, nodes.RefExpr) and expression.fullname:
        return expression.fullname
    if isinstance(expression, nodes.MemberExpr) and (owner := _fullname(expression.expr)):
        return f"{owner}.{expression.name}"
    return ""


def harvest(file: MypyFile) -> Outline:
    outline: Outline = {}
    for name, statement, conditional in definitions(file.defs):
        if type(statement) is AssignmentStmt:
            entry = outline.setdefault(name, {})
            if statement.unanalyzed_type:
                entry["qualifiers"] = _qualifiers(statement)
            if type(statement.rvalue) is not nodes.TempNode:
                is_unsure = conditional and "value" in entry
                entry["value"] = ["opaque", ""] if is_unsure else encode(statement.rvalue)
        elif type(statement) is ClassDef:
            entry = outline[name] = {"decorators": [*map(encode, statement.decorators)]}
            if keywords := statement.keywords:
                entry["keywords"] = [[key, encode(value)] for key, value in keywords.items()]
        elif type(statement) is Decorator:
            outline[name] = {"decorators": [*map(encode, statement.original_decorators)]}
    return outline


def _qualifiers(statement: AssignmentStmt) -> list[str]:
    target = statement.lvalues[0]
    if type(target) is nodes.NameExpr and getattr(target.node, "is_classvar", False):
        return ["ClassVar"]
    written = statement.unanalyzed_type
    name = written.name.rpartition(".")[2] if type(written) is types.UnboundType else ""
    return [name] if name in {"Final", "InitVar", "KW_ONLY"} else []
