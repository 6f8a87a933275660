"""The bounds in a service's contracts that a client can check as the service would."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence

from handloom_codegen.emit.source import Module
from handloom_codegen.emit.text import bracketed, literal
from handloom_codegen.model import types as t
from handloom_codegen.model.refs import Ref
from handloom_codegen.shapes import model as sh
from handloom_codegen.shapes.bounds import below, on_member

_DECIMAL = sh.Scalar("Decimal")
_NUMBERS = (sh.INT, sh.FLOAT, _DECIMAL)
_HAS_ZONE = {"AwareDatetime": True, "NaiveDatetime": False}


def bounded(
    module: Module,
    shape: sh.Shape,
    type_of: Callable[[sh.Shape], t.Type],
    bounds: Sequence[sh.Limit],
) -> str:
    """Spell a type with `msgspec.Meta` on it and on its parts, whose limits are numbered."""
    spelt = module.expression(type_of(shape))
    if not bounds:
        return spelt
    if isinstance(shape, sh.Union):
        members = sorted(shape.members, key=lambda member: member.shape == sh.NULL)
        return " | ".join(
            bounded(module, x.shape, type_of, on_member(bounds, shape, x)) for x in members
        )
    if parts := sh.parts_of(shape):
        inner = [bounded(module, x, type_of, below(bounds, f"{n}.")) for n, x in enumerate(parts)]
        is_open = isinstance(shape, sh.Collection) and shape.kind == "tuple"
        spelt = f"{spelt.partition('[')[0]}[{', '.join(inner + ['...'] * is_open)}]"
    if options := [f"{kind}={literal(bound)}" for kind, bound in _checkable(shape, bounds)]:
        metas = [f"{module.use(Ref('msgspec', 'Meta'))}({each})" for each in options]
        spelt = bracketed(f"{module.use(Ref('typing', 'Annotated'))}[", [spelt, *metas], "]")
    return spelt


def _checkable(shape: sh.Shape, bounds: Sequence[sh.Limit]) -> Iterator[sh.Limit]:
    has_length = shape in (sh.STR, sh.Scalar("bytes")) or bool(sh.parts_of(shape))
    has_zone = shape in (sh.Scalar("datetime"), sh.Scalar("time"))
    if shape == _DECIMAL:
        yield from _digits(dict(bounds))
    for kind, bound in bounds:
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


def _digits(bounds: dict[str, str | float]) -> Iterator[sh.Limit]:
    """Turn limits on a Decimal's digits into a range and a step."""
    whole = bounds.get("whole_digits", bounds.get("max_digits"))
    if isinstance(whole, int):
        yield from [("gt", -(10**whole)), ("lt", 10**whole)]
    places = bounds.get("decimal_places", bounds.get("max_digits"))
    if isinstance(places, int):
        yield "multiple_of", float(f"1e-{places}")


def _is_plain_pattern(pattern: str) -> bool:
    """pydantic's engine has syntax that Python's lacks, or warns of reading in another way."""
    with warnings.catch_warnings(action="error"):
        try:
            re.compile(pattern)
        except (re.error, Warning):
            return False
    return True
