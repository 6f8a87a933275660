"""Hooks for the standard library's types."""

from collections import Counter, OrderedDict, deque
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import cattrs

converter = cattrs.Converter()


@converter.register_unstructure_hook
def fraction_to_text(value: Fraction) -> str:
    return str(value)


@converter.register_structure_hook
def text_to_fraction(text: str, _: type) -> Fraction:
    # `Fraction(text)` also reads "1e999999999", and would work that out.
    numerator, _slash, denominator = text.partition("/")
    return Fraction(int(numerator), int(denominator or 1))


@converter.register_unstructure_hook
def zone_to_key(zone: ZoneInfo) -> str:
    if zone.key is None:
        raise ValueError("a zone that was read from a file has no name to store")
    return zone.key


@converter.register_structure_hook
def key_to_zone(key: str, _: type) -> ZoneInfo:
    return ZoneInfo(key)


def deque_to_list(value: deque[Any]) -> list[Any]:
    if value.maxlen is not None:
        raise ValueError("a deque's maxlen would be lost; store it in a field of its own")
    return list(value)


converter.register_unstructure_hook_func(lambda cls: cls is deque, deque_to_list)
converter.register_unstructure_hook_func(lambda cls: cls in (Counter, OrderedDict), dict)
converter.register_structure_hook_func(
    lambda cls: cls in (deque, Counter, OrderedDict), lambda data, cls: cls(data)
)
