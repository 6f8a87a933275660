"""A worker's one lease over all its jobs, and what happens to them when it ends."""

from collections.abc import Callable, Container, Sequence

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import graphs, lifecycle, transitions
from handloom.stores.operations.transitions import Event, Row
from handloom.stores.records import ClaimedJob, Failure, Renewal

sql = Queries("leases")


def check(held: Sequence[ClaimedJob]) -> Operation[Renewal]:
    """Which of a worker's jobs have been taken from it, and which it should cancel."""
    rows = (
        (yield sql.lost_or_cancelled.alone(held=[(job.id, job.token) for job in held]))
        if held
        else []
    )
    return Renewal([id for id, ours in rows if not ours], [id for id, ours in rows if ours])


def hand_back(worker: str, tokens: Container[int] | None = None) -> Operation[None]:
    """Queue the worker's jobs again, unspent: all of them, or those of some claims."""
    yield sql.await_claims(worker=worker)
    rows = yield from _held_by([worker])
    yield from lifecycle.apply(
        [Event(row, "released") for row in rows if tokens is None or row.token in tokens]
    )


def reap(own_id: str, has_backup_lease: Callable[[str], bool]) -> Operation[list[str]]:
    """Remove the other workers whose lease has run out, and queue their jobs again."""
    expired = [id for (id,) in (yield sql.expired.alone(worker=own_id))]
    if not expired:
        return []
    dead = [id for (id,) in (yield sql.lock_expired(workers=expired)) if not has_backup_lease(id)]
    rows = yield from _held_by(dead)
    problem = Failure("WorkerLost", "the worker died or froze while it held the job")
    yield from lifecycle.apply([Event(row, "lost", problem) for row in rows])
    yield sql.remove(workers=dead)
    return dead


def _held_by(workers: list[str]) -> Operation[list[Row]]:
    tokens = dict((yield sql.held(workers=workers)))
    if tokens:
        yield from graphs.lock()
    rows = yield from transitions.lock_rows(tokens)
    return [row for row in rows if row.state == "running" and row.token == tokens[row.id]]
