"""Surveying the queued lanes without stepping over the jobs that have left them.

PostgreSQL keeps a job's old index entries until a vacuum, and any long transaction puts that off.
So where there are many, a worker remembers where each lane begins, and looks on from there. A job
can still turn up before that place: it commits late, is handed back, or was due in the past. Each
job therefore names the transaction that queued it, and a survey also reads the jobs of every
transaction that the previous survey could not see.
"""

from time import monotonic
from typing import NamedTuple

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common
from handloom.stores.operations.common import Lane

sql = Queries("cursors")

_WORTH_CURSORS = 2000
"""Dead rows from which on cursors are kept. Fewer add about 0.1 ms to a survey."""
_TRUST_PER_ROW, _LONGEST_TRUST = 2e-4, 300
"""Seconds until the lanes are read from their start again, which takes a thousandth of that.

It finds jobs that were queued without naming their transaction: by hand, or by older workers.
"""
_NO_TRANSACTION = 2**63 - 1


class _Snapshot(NamedTuple):
    """The transactions that a statement could not see: these, and all from that one on."""

    unseen: str = "{}"
    unseen_from: int = _NO_TRANSACTION


class Cursors:
    def __init__(self) -> None:
        self._dead_rows = 0
        self._lanes: list[Lane] = []
        self._snapshot = _Snapshot()
        self._started_at = -float("inf")

    def count_dead_rows(self) -> Operation[None]:
        [(self._dead_rows,)] = (yield sql.dead_rows.alone()) or [(0,)]

    def survey(self, *, advance: bool) -> Operation[list[Lane]]:
        """The pending and scheduled lanes.

        Only `advance` before the transaction has taken jobs out of one, since it may be undone.
        """
        if self._dead_rows < _WORTH_CURSORS:
            return (yield from common.survey("pending", "scheduled"))
        trust = min(self._dead_rows * _TRUST_PER_ROW, _LONGEST_TRUST)
        known = (self._lanes, self._snapshot) if monotonic() < self._started_at + trust else None
        if known is None and not advance:
            return (yield from common.survey("pending", "scheduled"))
        lanes, snapshot, arrivals = yield from self._look_on(*known or ([], _Snapshot()))
        # Past so many arrivals, it is quicker to step over the dead rows.
        if afresh := known is None or arrivals >= self._dead_rows:
            lanes = yield from common.survey("pending", "scheduled")
        if advance:
            self._lanes, self._snapshot = lanes, snapshot
            self._started_at = monotonic() if afresh else self._started_at
        return lanes

    def _look_on(
        self, known: list[Lane], since: _Snapshot
    ) -> Operation[tuple[list[Lane], _Snapshot, int]]:
        cursors = [(*lane[:4], lane.oldest, lane.first_id) for lane in known]
        rows = yield sql.advance.alone(cursors=cursors, most=self._dead_rows, **since._asdict())
        [(snapshot, own, *_)] = [row for row in rows if row[-1] is None]
        _, unseen_from, in_progress = snapshot.split(":")
        unseen = ",".join(filter(None, (in_progress, own)))
        found = [row for row in rows if row[-1] is not None]
        return (
            sorted(Lane(*row[:-1]) for row in found),
            _Snapshot(f"{{{unseen}}}", int(unseen_from)),
            found[0][-1] if found else 0,
        )
