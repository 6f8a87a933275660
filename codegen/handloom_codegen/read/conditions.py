"""Decide the `if` tests that type checkers decide: the Python version and the platform."""

import ast
import operator
import sys
from collections.abc import Callable
from typing import Any

import libcst as cst

from handloom_codegen.read.expressions import dotted

_COMPARISONS: dict[type[cst.BaseCompOp], Callable[[Any, Any], Any]] = {
    cst.Equal: operator.eq,
    cst.NotEqual: operator.ne,
    cst.LessThan: operator.lt,
    cst.LessThanEqual: operator.le,
    cst.GreaterThan: operator.gt,
    cst.GreaterThanEqual: operator.ge,
}

_FACTS = {
    "version_info": tuple(sys.version_info),
    "major": sys.version_info.major,
    "minor": sys.version_info.minor,
    "platform": sys.platform,
}


def decide(test: cst.BaseExpression, *, type_checking: bool) -> bool | None:
    """The truth of a test on this interpreter, or None if only running the code would tell."""
    match test:
        case cst.UnaryOperation(cst.Not(), inner):
            truth = decide(inner, type_checking=type_checking)
            return None if truth is None else not truth
        case cst.BooleanOperation(left, joint, right):
            decisive = isinstance(joint, cst.Or)
            sides = [decide(side, type_checking=type_checking) for side in (left, right)]
            return decisive if decisive in sides else None if None in sides else not decisive
        case cst.Comparison(left, [cst.ComparisonTarget(comparison, right)]):
            try:
                return bool(_COMPARISONS[type(comparison)](_value(left), _value(right)))
            except (LookupError, TypeError, ValueError):
                return None
        case cst.Name("TYPE_CHECKING") | cst.Attribute(attr=cst.Name("TYPE_CHECKING")):
            return type_checking
    return None


def _value(node: cst.BaseExpression | None) -> Any:
    match node:
        case None:
            return None
        case cst.Integer(source) | cst.SimpleString(source):
            return ast.literal_eval(source)
        case cst.Tuple(elements):
            return tuple(_value(element.value) for element in elements)
        case cst.Subscript(value, [cst.SubscriptElement(cst.Index(index))]):
            return _value(value)[_value(index)]
        case cst.Subscript(value, [cst.SubscriptElement(cst.Slice(lower, upper, None))]):
            return _value(value)[_value(lower) : _value(upper)]
    name = dotted(node)
    if name is None or name.parts[0].lstrip("_") not in ("sys", "version_info"):
        raise LookupError
    return _FACTS[name.parts[-1]]
