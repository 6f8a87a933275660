"""Small questions about libcst's nodes."""

import ast
import json
from collections.abc import Iterator

import libcst as cst

from handloom_codegen.read.expressions import code as code
from handloom_codegen.read.walk import children

UNKNOWN = object()
"""The value of an expression that only running it would show."""


def operand(node: cst.BaseExpression) -> str:
    """The code of an expression, in brackets if an operator beside it could split it."""
    is_whole = node.lpar or isinstance(node, cst.Name | cst.Attribute | cst.Call | cst.Subscript)
    return code(node) if is_whole else f"({code(node)})"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def literal(node: cst.CSTNode | None) -> object:
    try:
        return ast.literal_eval(f"({code(node)}\n)") if node else UNKNOWN
    except (ValueError, SyntaxError, TypeError):
        return UNKNOWN


def below(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += reversed(list(children(each)))


def last_name(node: cst.CSTNode | None) -> str:
    """`c` for `c`, `a.b.c` and `a.b.c()`, and "" for anything else."""
    if isinstance(node, cst.Call):
        return last_name(node.func)
    if isinstance(node, cst.Attribute):
        return node.attr.value
    return node.value if isinstance(node, cst.Name) else ""


def keywords(call: cst.CSTNode, *positional: str) -> dict[str, cst.BaseExpression]:
    """A call's keywords. Its first arguments count as such if `positional` names them."""
    args = call.args if isinstance(call, cst.Call) else ()
    values = (each.value for each in args if not each.keyword)
    given = dict(zip(positional, values, strict=False))
    return given | {each.keyword.value: each.value for each in args if each.keyword}


def target_of(statement: cst.CSTNode) -> cst.BaseExpression | None:
    """What a statement assigns to, if it has one target and no annotation."""
    if isinstance(statement, cst.Assign) and len(statement.targets) == 1:
        return statement.targets[0].target
    return None


def entries(node: cst.CSTNode | None) -> dict[str, cst.BaseExpression] | None:
    """A dict display or `dict(...)` by its keys, or None unless all are written as strings."""
    if isinstance(node, cst.Call) and code(node.func) == "dict":
        return keywords(node) if all(each.keyword for each in node.args) else None
    if not isinstance(node, cst.Dict):
        return None
    found = {}
    for each in node.elements:
        key = literal(each.key) if isinstance(each, cst.DictElement) else None
        if not isinstance(key, str):
            return None
        found[key] = each.value
    return found


def parameters(function: cst.FunctionDef) -> list[cst.Param]:
    given = function.params
    return [*given.posonly_params, *given.params, *given.kwonly_params]
