"""Notes that say when a group or an instance may have room again, for `parking` to act on.

A reminder is only ever added, in the transaction that makes the room. So it waits for nobody, and
is not missed by a claim that is parking jobs at the same moment.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.records import ClaimedJob, ServedJob

sql = Queries("reminders")


class Reminder(NamedTuple):
    name: str
    """With no mark."""
    group: str
    instance: str


def add(reminders: Collection[Reminder]) -> Operation[None]:
    if reminders:
        yield sql.add(keys=list(reminders))


def about_jobs(ids: Sequence[str], delay: int = 0) -> Operation[None]:
    if ids:
        yield sql.add_for_jobs(ids=ids, delay=delay)


def awaited(jobs: Sequence[ClaimedJob], served: Mapping[str, ServedJob]) -> dict[str, str]:
    """Map to its job each stored name among these whose end others can be parked for."""
    return {
        name: served[name].name
        for name in {job.name for job in jobs} & served.keys()
        if served[name].policy.ordered or served[name].policy.group_concurrency
    }


def earliest(names: Sequence[str], since: int) -> Operation[tuple[int, dict[str, int]]]:
    """Return the time, and when the first reminder of each of these jobs is due."""
    rows = yield sql.earliest.alone(names=[(name,) for name in names], since=since)
    return rows[0][0], {name: due_at for _, name, due_at in rows if due_at is not None}


def take(name: str, since: int, limit: int) -> Operation[list[Reminder]]:
    return [Reminder(name, *row) for row in (yield sql.take(name=name, since=since, limit=limit))]
