"""The kinds of bound, and whether one bound follows from others."""

import json

from handloom_codegen.shapes.model import Limit

LOWER = ("gt", "ge", "min_length")
UPPER = ("lt", "le", "max_length", "max_digits", "decimal_places", "whole_digits")
CHOICES = ("in", "allowed_schemes")


def is_implied(limit: Limit, others: tuple[Limit, ...]) -> bool:
    """Whether all that meets `others` meets `limit`."""
    place, kind = _split(limit[0])
    bound = limit[1]
    for other in others:
        other_place, other_kind = _split(other[0])
        is_alike = kind == other_kind or {kind, other_kind} in ({"gt", "ge"}, {"lt", "le"})
        if place != other_place or not is_alike:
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
    place, _, kind = name.rpartition(".")
    return place, kind
