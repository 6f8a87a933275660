"""Reading an index of times without stepping over all the dead rows at its start each time."""

from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from handloom.stores.engine.queries import Operation

T = TypeVar("T")

BEGINNING = -(2**62)

_QUICK = 0.003
"""Seconds. A read from the beginning that takes less is simply made every time."""
_PAUSE = 50
"""After a slower one, this many times as long passes until the next."""
_LATE_COMMIT = 100_000
"""Microseconds by which a row is usually committed after the time that it holds."""


class Lookback:
    """Where reading all is slow, it reads on from the last place, and only now and then all."""

    def __init__(self) -> None:
        self._reached = BEGINNING
        self._start_over_at = 0.0

    def read(self, query: Callable[[int], Operation[T]]) -> Operation[T]:
        """Run a query, given the earliest time that it need look at."""
        if (began := monotonic()) < self._start_over_at:
            return (yield from query(self._reached))
        self._reached = BEGINNING
        found = yield from query(BEGINNING)
        took = monotonic() - began
        self._start_over_at = began + took * _PAUSE if took > _QUICK else 0
        return found

    def reach(self, moment: int) -> None:
        """Note that no row before this time was left."""
        self._reached = moment - _LATE_COMMIT
