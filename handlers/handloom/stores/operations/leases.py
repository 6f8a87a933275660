"""A worker's one lease over all its jobs, and what happens to them when it ends."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.errors import StoreUnavailableError
from handloom.stores.operations import common, endings, graphs, lifecycle, transitions
from handloom.stores.operations.transitions import Event
from handloom.stores.records import ClaimedJob, Failure, Renewal

sql = Queries("leases")

_WORKER_LOST = Failure("WorkerLost", "the worker died or froze while it held the job")


class Watch(NamedTuple):
    """What a worker can say of the store's recent past."""

    length: int = 2**62
    """Microseconds for which the store has answered it without a break."""
    follows_outage: bool = False
    """Whether that began with the end of an outage, and not with the worker's own start."""


class _Held(NamedTuple):
    id: str
    token: int
    worker: str


def check(held: Sequence[ClaimedJob]) -> Operation[Renewal]:
    """Which of a worker's jobs have been taken from it, and which it should cancel."""
    rows = (
        (yield sql.lost_or_cancelled.alone(held=[(job.id, job.token) for job in held]))
        if held
        else []
    )
    return Renewal([id for id, ours in rows if not ours], [id for id, ours in rows if ours])


def hand_back(
    worker: str, tokens: Container[int] | None = None, *, crashed: bool = False
) -> Operation[set[int]]:
    """Queue the worker's jobs again, unspent: all of them, or those of some claims.

    Return the tokens of those that must wait, because another transaction has locked them.
    """
    yield sql.await_claims(worker=worker)
    held = [job for job in (yield from _held_by([worker])) if tokens is None or job.token in tokens]
    return {job.token for job in (yield from _take_away(held, lost=crashed))}


def take_over(worker: str, token: int, jobs: Sequence[ClaimedJob]) -> Operation[list[ClaimedJob]]:
    """Move claims that still hold to this worker. The new token shuts their old holder out."""
    taken = []
    for job in sorted(jobs, key=lambda job: job.id):
        if (yield sql.take_over(id=job.id, old=job.token, token=token, worker=worker)) == [(1,)]:
            taken.append(replace(job, token=token))
    return taken


def reap(
    own_id: str, watch: Callable[[], Watch], has_backup_lease: Callable[[str], bool]
) -> Operation[list[str]]:
    """Remove the other workers whose lease has run out, and queue their jobs again.

    Time that the store was away counts against nobody, so a worker is dead only once it was silent
    for a whole lease while the store answered others.
    """
    expired = yield sql.expired.alone(worker=own_id)
    watched, follows_outage = watch()
    overdue, unproven, ahead = [], [], []
    for id, lease, missed_for, is_ahead in expired:
        if is_ahead:
            ahead.append(id)
        elif watched >= lease or (not follows_outage and (missed_for or 0) >= lease):
            overdue.append(id)
        elif missed_for is None or (follows_outage and missed_for > watched + lease // 10):
            unproven.append(id)
    if ahead:
        yield sql.restart_leases(workers=ahead)
    if unproven:  # On record, so that workers which each live for less than a lease add up.
        yield sql.note_missed(workers=unproven, watched=watched)
    if not overdue:
        return []
    dead = [id for (id,) in (yield sql.lock_expired(workers=overdue)) if not has_backup_lease(id)]
    left = yield from _take_away((yield from _held_by(dead)), lost=True)
    gone = list(set(dead) - {job.worker for job in left})
    yield sql.remove(workers=gone)
    return gone


def _held_by(workers: list[str]) -> Operation[list[_Held]]:
    return list(map(_Held._make, (yield sql.held(workers=workers))))


def _take_away(held: list[_Held], *, lost: bool) -> Operation[list[_Held]]:
    """End these claims, and return those that could not be ended for now."""

    def end(jobs: Sequence[_Held]) -> Operation[None]:
        tokens = {job.id: job.token for job in jobs}
        rows = yield from transitions.lock_rows(tokens)
        ours = [row for row in rows if row.state == "running" and row.token == tokens[row.id]]
        if not lost:
            yield from lifecycle.apply([Event(row, "released") for row in ours])
            return
        yield from lifecycle.apply([Event(row, "lost", _WORKER_LOST) for row in ours])
        attempts = [(r.id, r.attempt, "retrying" if r.singled_out else "released") for r in ours]
        yield from endings.record(attempts, _WORKER_LOST)

    if not held:
        return []
    yield from graphs.lock()
    failures = yield from common.apart(held, end)
    if len(failures) == len(held) and not isinstance(failures[0][1], StoreUnavailableError):
        raise failures[0][1]
    return [job for job, _ in failures]
