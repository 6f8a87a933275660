"""Skipping the jobs that did not start in time.

No claim takes such a job, so it does not matter how late a worker comes to end it.
"""

from handloom.stores.engine.queries import Operation, Queries, single
from handloom.stores.operations import endings, graphs, lifecycle, transitions
from handloom.stores.operations.lookback import Lookback
from handloom.stores.operations.transitions import Event
from handloom.stores.records import EXPIRED, Failure

sql = Queries("expiry")

_EXPIRED = Failure(None, EXPIRED)


class Expirer:
    def __init__(self) -> None:
        self._lookback = Lookback()

    def expire(self, limit: int) -> Operation[bool]:
        """End up to `limit` expired jobs, and return whether there were any."""
        [(now, first)] = yield from self._lookback.read(
            lambda since: single(sql.earliest.alone(since=since))
        )
        self._lookback.reach(now if first is None else min(now, first))
        if first is None or first > now:
            return False
        yield from graphs.lock()
        ids = [id for (id,) in (yield sql.expired(since=first, limit=limit))]
        rows = yield from transitions.lock_rows(ids)
        yield from lifecycle.apply([Event(row, "skipped", _EXPIRED) for row in rows])
        yield from endings.record([(id, 0, "skipped") for id in ids], _EXPIRED)
        return bool(ids)
