"""The bounds in a service's contracts that a client can check as the service would."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from decimal import DefaultContext
from typing import TypeAlias

from handloom_codegen.emit.source import Module
from handloom_codegen.emit.text import bracketed, literal
from handloom_codegen.model import types as t
from handloom_codegen.model.refs import Ref
from handloom_codegen.shapes import model as sh

_Bounds: TypeAlias = dict[str, str | float]

_DECIMAL = sh.Scalar("Decimal")
_NUMBERS = (sh.INT, sh.FLOAT, _DECIMAL)
_HAS_ZONE = {"AwareDatetime": True, "NaiveDatetime": False}
_LONGEST_AMOUNT = 20
"""The digits before the point that a number is taken to have, where nothing limits them."""


def bounded(
    module: Module,
    shape: sh.Shape,
    type_of: Callable[[sh.Shape], t.Type],
    limits: Iterable[sh.Limit],
) -> str:
    """Spell a type with `msgspec.Meta` on it and on its parts, whose limits are numbered."""
    bounds, spelt = dict(limits), module.expression(type_of(shape))
    if not bounds:
        return spelt
    parts = sh.parts_of(shape)
    if isinstance(shape, sh.Union):
        members = sorted(parts, key=lambda member: member == sh.NULL)
        shares = [(each, _share_of(each, members, bounds)) for each in members]
        return " | ".join(bounded(module, each, type_of, share) for each, share in shares)
    if parts:
        inner = [bounded(module, x, type_of, _below(bounds, at)) for at, x in enumerate(parts)]
        is_open = isinstance(shape, sh.Collection) and shape.kind == "tuple"
        spelt = f"{spelt.partition('[')[0]}[{', '.join(inner + ['...'] * is_open)}]"
    if options := [f"{kind}={literal(bound)}" for kind, bound in _checkable(shape, bounds)]:
        metas = [f"{module.use(Ref('msgspec', 'Meta'))}({each})" for each in options]
        spelt = bracketed(f"{module.use(Ref('typing', 'Annotated'))}[", [spelt, *metas], "]")
    return spelt


def _below(bounds: _Bounds, index: int) -> list[sh.Limit]:
    start = f"{index}."
    return [(kind.removeprefix(start), x) for kind, x in bounds.items() if kind.startswith(start)]


def _share_of(member: sh.Shape, members: list[sh.Shape], bounds: _Bounds) -> list[sh.Limit]:
    """A contract does not say whose a union's bound is, so take those that only one could have."""
    return [
        (kind, bound)
        for kind, bound in bounds.items()
        if [each for each in members if _could_have(each, kind, bound)] == [member]
    ]


def _could_have(shape: sh.Shape, kind: str, bound: str | float) -> bool:
    if isinstance(shape, sh.Named | sh.Literals) or shape == sh.JSON:
        return True
    if kind[0].isdigit():
        return bool(sh.parts_of(shape))
    return any(_checkable(shape, {kind: bound}))


def _checkable(shape: sh.Shape, bounds: _Bounds) -> Iterator[sh.Limit]:
    has_length = shape in (sh.STR, sh.Scalar("bytes")) or bool(sh.parts_of(shape))
    has_zone = shape in (sh.Scalar("datetime"), sh.Scalar("time"))
    if shape == _DECIMAL:
        yield from _digits(bounds)
    for kind, bound in bounds.items():
        match kind, bound:
            case "min_length" | "max_length", int() if has_length:
                yield kind, bound
            case "gt" | "ge" | "lt" | "le" | "multiple_of", int() | float() if shape in _NUMBERS:
                yield kind, bound
            case "pattern", str(pattern) if shape == sh.STR and _is_plain_pattern(pattern):
                yield kind, bound
            case "tz", bool() if has_zone:
                yield kind, bound
            case "format", str(name) if has_zone and name in _HAS_ZONE:
                yield "tz", _HAS_ZONE[name]


def _digits(bounds: _Bounds) -> Iterator[sh.Limit]:
    """Turn limits on a Decimal's digits into a range and a step."""
    whole = bounds.get("whole_digits", bounds.get("max_digits"))
    if isinstance(whole, int):
        yield from [("gt", -(10**whole)), ("lt", 10**whole)]
    else:
        whole = _LONGEST_AMOUNT
    places = bounds.get("decimal_places", bounds.get("max_digits"))
    # Past its precision, Decimal refuses to work out a remainder.
    if isinstance(places, int) and whole + places <= DefaultContext.prec:
        yield "multiple_of", float(f"1e-{places}")


def _is_plain_pattern(pattern: str) -> bool:
    """pydantic's engine has syntax that Python's lacks, or warns of reading in another way."""
    with warnings.catch_warnings(action="error"):
        try:
            re.compile(pattern)
        except (re.error, Warning):
            return False
    return True
