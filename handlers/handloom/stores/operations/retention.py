"""Removing finished jobs once they are old enough, a little at a time."""

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, graphs, transitions
from handloom.stores.operations.lookback import BEGINNING
from handloom.stores.records import FINISHED, Retention

sql = Queries("retention")

_THROUGHPUT_KEPT = micros(8 * 86_400)
_LATEST_COMMIT = micros(60)
"""A job that finished so recently may not have been committed yet."""
_START_OVER = micros(3600)
"""How often the lanes are read from their start, for jobs that were locked or committed later."""
_ORPHAN_ROWS = 10_000
"""How many rows of steps, and of messages, one call looks through."""


class Pruner:
    """Remembers how far it has come in each lane, so as not to step over the deleted jobs again."""

    def __init__(self) -> None:
        self._reached: dict[tuple[str, ...], int] = {}
        self._started_at = 0
        self._looked_to = {sql.owners_of_steps: "", sql.owners_of_messages: ""}

    def prune(self, retention: Retention, room: int) -> Operation[bool]:
        """Remove up to `room` jobs, and return whether there may be more."""
        now = yield from common.now()
        if abs(now - self._started_at) > _START_OVER:
            self._reached, self._started_at = {}, now
        latest = yield from graphs.awaited_since(now)
        succeeded_before, others_before = (min(now - micros(age), latest) for age in retention)
        lanes = yield sql.lanes.alone(states=sorted(FINISHED))
        cursors = [(*lane, self._reached.get(tuple(lane), BEGINNING)) for lane in lanes]
        old = []
        for state, name, queue, oldest in (yield sql.oldest.alone(cursors=cursors)):
            # Not past what this call removes, since its transaction may yet be undone.
            self._reached[state, name, queue] = min(oldest, now - _LATEST_COMMIT)
            before = succeeded_before if state == "succeeded" else others_before
            if oldest <= before:
                old.append((state, name, queue, oldest, before))
        if old:
            rows = yield sql.expired(lanes=old, limit=room)
            yield from transitions.erase([id for (id,) in rows])
            room -= len(rows)
        if room:
            room -= yield from graphs.purge(succeeded_before, others_before, room)
            yield from self._erase_orphans()
        if (yield sql.has_old_throughput.alone(before=now - _THROUGHPUT_KEPT)):
            yield sql.forget_throughput(before=now - _THROUGHPUT_KEPT)
        return room <= 0

    def _erase_orphans(self) -> Operation[None]:
        """A worker of 0.1.0 removes a job without its steps and messages."""
        for owners, after in self._looked_to.items():
            rows = yield owners.alone(after=after, limit=_ORPHAN_ROWS)
            self._looked_to[owners] = rows[-1][0] if rows else ""
            yield from transitions.erase([id for id, is_gone in rows if is_gone])
