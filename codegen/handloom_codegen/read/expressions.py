"""libcst's expressions, reduced to the forms that can name a type or a constant."""

import ast
import unicodedata
from collections.abc import Iterator, Sequence

import libcst as cst

from handloom_codegen.read import summary as s
from handloom_codegen.read.walk import descendants

_OPERATIONS = (cst.BinaryOperation, cst.BooleanOperation)
_RENDERER = cst.Module(())


def code(node: cst.CSTNode) -> str:
    return _RENDERER.code_for_node(node)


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
            return dotted(node) or _other(node)
        case cst.SimpleString() | cst.ConcatenatedString():
            value = node.evaluated_value
            return _other(node) if value is None else s.Literal(ascii(value))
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
            return _other(node, tuple(dict.fromkeys(filter(None, map(dotted, names)))))
    return _other(node)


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


def _other(node: cst.BaseExpression, mentions: tuple[s.Dotted, ...] = ()) -> s.Other:
    return s.Other(mentions=mentions, parts=tuple(_parts(node)))


def _parts(node: cst.BaseExpression) -> Iterator[str | s.Expression]:
    match node:
        case cst.Attribute():
            yield from (*_operand(node.value), f".{identifier(node.attr)}")
        case cst.FormattedString() | cst.ConcatenatedString():
            yield from ("f'", *_inside_quotes(node), "'")
        case cst.UnaryOperation():
            yield from (_symbol(node.operator), *_operand(node.expression))
        case cst.BinaryOperation() | cst.BooleanOperation():
            chain = [node]  # A loop, since a long sum nests deeply to the left.
            while isinstance(left := chain[-1].left, _OPERATIONS) and not left.lpar:
                chain.append(left)
            yield from _operand(left)
            for each in reversed(chain):
                yield from (_symbol(each.operator), *_operand(each.right))
        case cst.Comparison():
            yield from _operand(node.left)
            for target in node.comparisons:
                yield from (_symbol(target.operator), *_operand(target.comparator))
        case cst.IfExp(test, body, orelse):
            yield from (*_operand(body), " if ", *_operand(test), " else ", *_operand(orelse))


def _operand(node: cst.BaseExpression) -> tuple[str | s.Expression, ...]:
    is_bracketed = node.lpar and isinstance(node, (*_OPERATIONS, cst.IfExp))
    return ("(", expression(node), ")") if is_bracketed else (expression(node),)


def _symbol(operator: cst.CSTNode) -> str:
    """A new node of the same kind has the usual spaces, and no comment."""
    return code(type(operator)())


def _inside_quotes(node: cst.BaseString) -> Iterator[str | s.Expression]:
    match node:
        case cst.ConcatenatedString():
            yield from (*_inside_quotes(node.left), *_inside_quotes(node.right))
        case cst.SimpleString():
            yield node.raw_value
        case cst.FormattedString():
            for part in node.parts:
                if isinstance(part, cst.FormattedStringExpression):
                    yield from ("{", expression(part.expression), "}")
                else:
                    yield code(part)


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
