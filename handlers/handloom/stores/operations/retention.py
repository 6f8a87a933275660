"""Removing finished jobs once they are old enough, a little at a time."""

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, graphs, transitions
from handloom.stores.records import FINISHED, Retention

sql = Queries("retention")

_THROUGHPUT_KEPT = micros(8 * 86_400)


def prune(retention: Retention, room: int) -> Operation[bool]:
    """Remove up to `room` jobs, and return whether there may be more."""
    now = yield from common.now()
    succeeded_before, others_before = (now - micros(seconds) for seconds in retention)
    for lane in (yield from common.survey(*FINISHED)):
        before = succeeded_before if lane.state == "succeeded" else others_before
        if room and not lane.lane and lane.oldest <= before:
            rows = yield sql.expired(**lane._asdict(), before=before, limit=room)
            yield from transitions.erase([id for (id,) in rows])
            room -= len(rows)
    if room:
        room -= yield from graphs.purge(succeeded_before, others_before, room)
    if (yield sql.has_old_throughput.alone(before=now - _THROUGHPUT_KEPT)):
        yield sql.forget_throughput(before=now - _THROUGHPUT_KEPT)
    return room <= 0
