"""Refuses a value that is small in memory, but would be vast with its shared parts written out."""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable
from typing import Any

from handloom.errors import PayloadError

FIELD_NAMES: dict[type, tuple[str, ...] | None] = dict.fromkeys(
    (list, tuple, set, frozenset, deque, dict, OrderedDict, Counter)
)
"""The classes whose values hold others. `StoredClass` adds each record, with its fields."""


def check_sharing(whole: Any, limit: int, name: str) -> None:
    """JSON repeats a part wherever it is used, so forty levels of `[x, x]` would never end.

    Each part is measured once, and never as more bytes than it would take.
    """
    sizes: dict[int, tuple[int, Any]] = {}  # Each part is kept, so that its id stays its own.
    repeated = 0

    def measure(value: Any) -> int:
        nonlocal repeated
        if known := sizes.get(id(value)):
            repeated += known[0]
            if repeated > limit:
                raise PayloadError(
                    f"is too large: with its shared parts written out it would store more than "
                    f"the limit of {limit:,} bytes; store each part once, and refer to it by an id",
                    name,
                )
            return known[0]
        sizes[id(value)] = 0, value  # A cycle ends here, and the writer refuses it.
        size = 1
        for part in _parts(value):
            if type(part) is str:
                size += len(part) + 2
            else:
                size += measure(part) + 1 if type(part) in FIELD_NAMES else 2
        sizes[id(value)] = size, value
        return size

    if type(whole) in FIELD_NAMES:
        measure(whole)


def _parts(value: Any) -> Iterable[Any]:
    if (names := FIELD_NAMES[type(value)]) is None:
        return value.values() if isinstance(value, dict) else value
    fields = [getattr(value, name, None) for name in names]
    return [*fields, getattr(type(value), "model_extra", None) and value.model_extra]
