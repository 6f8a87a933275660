"""libcst's expressions, reduced to the forms that can name a type or a constant."""

import ast
import unicodedata
from collections.abc import Sequence

import libcst as cst

from handloom_codegen.read import summary as s
from handloom_codegen.read.walk import descendants


def identifier(node: cst.Name) -> str:
    # Python normalises identifiers as it parses them; libcst keeps them as typed.
    return node.value if node.value.isascii() else unicodedata.normalize("NFKC", node.value)


def dotted(node: cst.BaseExpression) -> s.Dotted | None:
    parts = []
    while type(node) is cst.Attribute:
        parts.append(identifier(node.attr))
        node = node.value
    return s.Dotted((identifier(node), *reversed(parts))) if type(node) is cst.Name else None


def expression(node: cst.BaseExpression) -> s.Expression:
    match node:
        case cst.Name(value="None" | "True" | "False") | cst.Integer() | cst.Float():
            return s.Literal(node.value)
        case cst.Name() | cst.Attribute():
            return dotted(node) or s.Other()
        case cst.SimpleString() | cst.ConcatenatedString():
            value = node.evaluated_value
            return s.Other() if value is None else s.Literal(ascii(value))
        case cst.Subscript():
            return s.Subscript(expression(node.value), tuple(map(_index, node.slice)))
        case cst.Call():
            return s.Call(expression(node.func), *arguments(node.args))
        case cst.BinaryOperation(operator=cst.BitOr()):
            return _alternatives(node)
        case cst.Tuple() | cst.List() | cst.Set():
            return s.Display(tuple(map(_element, node.elements)))
        case cst.Dict():
            return s.Mapping(tuple(map(_entry, node.elements)))
        case cst.UnaryOperation(cst.Minus(), cst.Integer(digits) | cst.Float(digits)):
            return s.Literal(f"-{digits}")
        case cst.Ellipsis():
            return s.ELLIPSIS
        case cst.Lambda() | cst.IfExp() | cst.BooleanOperation():
            inner = descendants(node, into_scopes=True)
            names = (each for each in inner if isinstance(each, cst.Name | cst.Attribute))
            return s.Other(mentions=tuple(dict.fromkeys(filter(None, map(dotted, names)))))
    return s.Other()


def arguments(
    args: Sequence[cst.Arg],
) -> tuple[tuple[s.Expression, ...], tuple[tuple[str, s.Expression], ...]]:
    """Split the arguments of a call or a class statement into positional ones and keywords."""
    positional: list[s.Expression] = []
    keywords = []
    for arg in args:
        value = expression(arg.value)
        if arg.keyword or arg.star == "**":
            keywords.append((identifier(arg.keyword) if arg.keyword else "**", value))
        else:
            positional.append(s.Starred(value) if arg.star else value)
    return tuple(positional), tuple(keywords)


def strings(value: s.Expression) -> tuple[str, ...] | None:
    """The items of a display of string literals, or the one that stands alone."""
    items = value.items if isinstance(value, s.Display) else (value,)
    found = [ast.literal_eval(item.source) for item in items if isinstance(item, s.Literal)]
    texts = tuple(each for each in found if isinstance(each, str))
    return texts if len(texts) == len(items) else None


def targets(node: cst.Assign | cst.AnnAssign | cst.AugAssign) -> list[cst.BaseExpression]:
    return [each.target for each in node.targets] if isinstance(node, cst.Assign) else [node.target]


def _alternatives(node: cst.BaseExpression) -> s.Alternatives:
    items = []
    while isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.BitOr):
        items.append(expression(node.right))
        node = node.left
    return s.Alternatives((expression(node), *reversed(items)))


def _index(element: cst.SubscriptElement) -> s.Expression:
    if not isinstance(element.slice, cst.Index):
        return s.Other()
    value = expression(element.slice.value)
    return s.Starred(value) if element.slice.star else value


def _element(element: cst.BaseElement) -> s.Expression:
    value = expression(element.value)
    return s.Starred(value) if isinstance(element, cst.StarredElement) else value


def _entry(element: cst.BaseDictElement) -> tuple[s.Expression, s.Expression]:
    key = expression(element.key) if isinstance(element, cst.DictElement) else s.Other()
    return key, expression(element.value)
