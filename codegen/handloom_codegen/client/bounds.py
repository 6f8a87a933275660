"""The bounds in a service's contracts that a client can check as the service would."""

import re
import warnings
from collections.abc import Iterable, Iterator

from handloom_codegen.emit.source import Module
from handloom_codegen.emit.text import bracketed, literal
from handloom_codegen.model import types as t
from handloom_codegen.model.refs import Ref
from handloom_codegen.shapes import model as sh

_NUMBERS = (sh.INT, sh.FLOAT, sh.Scalar("Decimal"))
_HAS_ZONE = {"AwareDatetime": True, "NaiveDatetime": False}


def bounded(module: Module, shape: sh.Shape, type_: t.Type, limits: Iterable[sh.Limit]) -> str:
    """Spell a type with `msgspec.Meta` on it and on its parts, whose limits are numbered."""
    bounds = dict(limits)
    members = [each.shape for each in shape.members] if isinstance(shape, sh.Union) else [shape]
    shape, *others = [each for each in members if each != sh.NULL] or members
    if others or not bounds:
        return module.expression(type_)
    type_, *absences = t.members_of(type_)
    spelt = module.expression(type_)
    if parts := sh.parts_of(shape):
        assert isinstance(type_, t.Instance | t.TupleType)
        arguments = type_.args if isinstance(type_, t.Instance) else type_.items
        inner = [
            bounded(module, part, argument, _below(bounds, f"{index}."))
            for index, (part, argument) in enumerate(zip(parts, arguments, strict=True))
        ]
        is_open = isinstance(shape, sh.Collection) and shape.kind == "tuple"
        spelt = f"{spelt.partition('[')[0]}[{', '.join(inner + ['...'] * is_open)}]"
    if options := [f"{kind}={literal(bound)}" for kind, bound in _checkable(shape, bounds)]:
        metas = [f"{module.use(Ref('msgspec', 'Meta'))}({each})" for each in options]
        spelt = bracketed(f"{module.use(Ref('typing', 'Annotated'))}[", [spelt, *metas], "]")
    return " | ".join([spelt, *map(module.expression, absences)])


def _below(bounds: dict[str, str | float], start: str) -> list[sh.Limit]:
    return [(kind.removeprefix(start), x) for kind, x in bounds.items() if kind.startswith(start)]


def _checkable(
    shape: sh.Shape, bounds: dict[str, str | float]
) -> Iterator[tuple[str, str | float]]:
    has_length = shape in (sh.STR, sh.Scalar("bytes")) or bool(sh.parts_of(shape))
    for kind, bound in bounds.items():
        match kind, bound:
            case "min_length" | "max_length", int() if has_length:
                yield kind, bound
            case "gt" | "ge" | "lt" | "le" | "multiple_of", int() | float() if shape in _NUMBERS:
                yield kind, bound
            case "pattern", str(pattern) if shape == sh.STR and _is_plain_pattern(pattern):
                yield kind, bound
            case "format", str(name) if name in _HAS_ZONE:
                yield "tz", _HAS_ZONE[name]


def _is_plain_pattern(pattern: str) -> bool:
    """pydantic's engine has syntax that Python's lacks, or warns of reading in another way."""
    with warnings.catch_warnings(action="error"):
        try:
            re.compile(pattern)
        except (re.error, Warning):
            return False
    return True
