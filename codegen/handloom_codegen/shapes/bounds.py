"""The kinds of bound, and whether one bound follows from others.

A bound's name is its place and then its kind. In `0.<int>.gt`, the place is the first type
argument, and there the member of a union whose tag is `int`. Members that are stored alike are
numbered, as in `<0>.gt` and `<1>.lt`, and a value must meet the bounds of one of them.
"""

import json
import re
from collections.abc import Sequence

from handloom_codegen.shapes.model import Limit, Member, Union

LOWER = ("gt", "ge", "min_length")
UPPER = ("lt", "le", "max_length", "max_digits", "decimal_places", "whole_digits")
CHOICES = ("in", "allowed_schemes")
LITERAL = "is"
"""The bound of a `Literal` that is stored like a bounded member of its union."""

_MEMBER = re.compile(r"(<.*?>\.)")
_NUMBERED = re.compile(r"<\d+>\.")


def of_member(tag: object) -> str:
    """How the names begin of the bounds that only one member of a union has."""
    return f"<{tag}>."


def below(bounds: Sequence[Limit], start: str) -> tuple[Limit, ...]:
    """The bounds whose names begin so, as they are named from there."""
    return tuple((name.removeprefix(start), x) for name, x in bounds if name.startswith(start))


def outside(bounds: Sequence[Limit], *starts: str) -> tuple[Limit, ...]:
    return tuple(each for each in bounds if not each[0].startswith(starts))


def on_member(bounds: Sequence[Limit], union: Union, member: Member) -> tuple[Limit, ...]:
    """A member's own bounds, and those of the whole union."""
    shared = outside(bounds, *(of_member(each.tag) for each in union.members))
    return shared + below(bounds, of_member(member.tag))


def alternatives(bounds: Sequence[Limit]) -> list[tuple[Limit, ...]]:
    """The bounds of each of the members that are stored alike, or else all, as the only one."""
    starts = dict.fromkeys(found[0] for name, _ in bounds if (found := _NUMBERED.match(name)))
    shared = outside(bounds, *starts)
    return [shared + below(bounds, start) for start in starts] or [shared]


def met_by(value: str | float) -> tuple[Limit, ...]:
    """The tightest bounds that one value meets."""
    if isinstance(value, str):
        return (LITERAL, value), ("min_length", len(value)), ("max_length", len(value))
    return (LITERAL, value), ("ge", value), ("le", value)


def is_implied(limit: Limit, others: tuple[Limit, ...]) -> bool:
    """Whether all that meets `others` meets `limit`."""
    place, kind = _split(limit[0])
    bound = limit[1]
    for other in others:
        other_place, other_kind = _split(other[0])
        is_alike = kind == other_kind or {kind, other_kind} in ({"gt", "ge"}, {"lt", "le"})
        if not (is_alike and _is_within(place, other_place)):
            continue
        if bound == other[1] and (kind == other_kind or kind in ("ge", "le")):
            return True
        if isinstance(bound, str) or isinstance(other[1], str):
            is_listed = kind in CHOICES and f"{bound}"[0] == f"{other[1]}"[0] == "["
            if is_listed and set(json.loads(f"{other[1]}")) <= set(json.loads(f"{bound}")):
                return True
        elif (kind in LOWER and bound < other[1]) or (kind in UPPER and bound > other[1]):
            return True
    return False


def _split(name: str) -> tuple[str, str]:
    place, dot, kind = name.rpartition(".")
    return place + dot, kind


def _is_within(place: str, other: str) -> bool:
    """A bound that names no member holds for all of them."""
    for part in _MEMBER.split(place):
        if not (other.startswith(part) or _MEMBER.fullmatch(part)):
            return False
        other = other.removeprefix(part)
    return not other
