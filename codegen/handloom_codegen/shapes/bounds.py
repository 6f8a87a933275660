"""The kinds of bound, and whether one bound follows from others.

A bound's name is its place and then its kind. In `0.<int>.gt`, the place is the first type
argument, and there the member of a union whose tag is `int`.
"""

import json
import re

from handloom_codegen.shapes.model import Limit

LOWER = ("gt", "ge", "min_length")
UPPER = ("lt", "le", "max_length", "max_digits", "decimal_places", "whole_digits")
CHOICES = ("in", "allowed_schemes")

_MEMBER = re.compile(r"(<.*?>\.)")


def of_member(tag: object) -> str:
    """How the names begin of the bounds that only one member of a union has."""
    return f"<{tag}>."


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
