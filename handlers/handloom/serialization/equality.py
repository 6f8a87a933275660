"""Whether a value that was rebuilt is what it was."""

from copy import deepcopy
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

_IMMUTABLE = {NoneType, bool, int, float, str, bytes, Decimal, UUID, date, datetime, timedelta}


def copied(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields that code can be shown without changing the originals."""
    return {name: x if type(x) in _IMMUTABLE else deepcopy(x) for name, x in fields.items()}


def strictly_equal(left: Any, right: Any) -> bool:
    """Whether two values are equal and of the same types throughout, as `1` and `1.0` are not."""
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    if isinstance(left, dict):
        keys = {key: key for key in right}
        return len(left) == len(right) and all(
            key in keys and strictly_equal((key, item), (keys[key], right[key]))
            for key, item in left.items()
        )
    if isinstance(left, set | frozenset):
        return strictly_equal(dict.fromkeys(left), dict.fromkeys(right))
    if isinstance(left, list | tuple):
        return len(left) == len(right) and all(map(strictly_equal, left, right))
    # Two specialisations of one generic record differ only inside.
    return repr(left) == repr(right) and not differs(left, right)


def differs(left: Any, right: Any) -> bool:
    """Whether two values are of two classes, or unequal as far as their class can tell."""
    if type(left) is not type(right):
        return True
    compares = any("__eq__" in vars(base) for base in type(left).__mro__[:-1])
    # Arrays compare item by item, and give no plain answer.
    return compares and left is not right and (left == right) is False
