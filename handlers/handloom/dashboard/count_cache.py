"""Keeps exact counts from loading the store: a slow one is reused for a while, with its time."""

import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from handloom.admin import Admin
from handloom.stores.store import Store

QUICK = 0.1
"""A count that takes fewer seconds than this is made anew for every request."""

_REUSE_FACTOR = 20
"""A slower one is reused for this many times as long as it took, whoever asks."""
_LONGEST_REUSE = 60


class _Count(NamedTuple):
    figures: dict[str, Any]
    fresh_until: float


_recent: WeakKeyDictionary[Store, dict[Hashable, _Count]] = WeakKeyDictionary()


async def counted(
    admin: Admin, key: Hashable, count: Callable[[], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """Return what `count` gives or lately gave, and as `counted_at` the store's time of that."""
    # After `forget`, a count that was under way lands in a dict that nobody reads.
    counts, now = _recent.setdefault(admin.store, {}), await admin.now()
    began = time.monotonic()
    for stale in [key for key, each in [*counts.items()] if each.fresh_until <= began]:
        counts.pop(stale, None)
    if known := counts.get(key):
        return known.figures
    figures = await count() | {"counted_at": now}
    if (took := time.monotonic() - began) >= QUICK:
        counts[key] = _Count(figures, began + took + min(took * _REUSE_FACTOR, _LONGEST_REUSE))
    return figures


def forget(admin: Admin) -> None:
    """Whoever has just changed something must see its effect."""
    _recent.pop(admin.store, None)
