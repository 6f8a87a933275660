"""What an application or an operator does to stored jobs. Each returns the ids that it changed."""

from collections.abc import Sequence

from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, transitions
from handloom.stores.operations.transitions import Event, Row, sql
from handloom.stores.records import FINISHED, Attempt, State


def cancel(ids: Sequence[str]) -> Operation[list[str]]:
    """End jobs that have not started, and ask the workers of running ones to stop them."""
    rows = [row for row in (yield from _lock(ids)) if row.state not in FINISHED]
    if running := [row.id for row in rows if row.state == "running"]:
        yield sql.request_cancel(ids=running)
    yield from transitions.apply([Event(r, "cancelled") for r in rows if r.state != "running"])
    return [row.id for row in rows]


def retry(ids: Sequence[str]) -> Operation[list[str]]:
    """Queue jobs that finished without success again, with all their attempts."""
    rows = [row for row in (yield from _lock(ids)) if row.state in FINISHED - {"succeeded"}]
    revived = [row.id for row in rows]
    yield sql.revive(ids=revived)
    yield from transitions.announce([(row, "pending") for row in rows])
    yield from common.wake()
    return revived


def run_now(ids: Sequence[str]) -> Operation[list[str]]:
    early = [row.id for row in (yield from transitions.lock_rows(ids)) if row.state == "scheduled"]
    yield sql.run_now(ids=early)
    yield from common.wake()
    return early


def delete(ids: Sequence[str]) -> Operation[list[str]]:
    """Remove finished jobs."""
    rows = [row for row in (yield from _lock(ids)) if row.state in FINISHED]
    deleted = [row.id for row in rows]
    yield from erase(deleted)
    yield from transitions.announce([(row, None) for row in rows])
    return deleted


def erase(ids: Sequence[str]) -> Operation[None]:
    """Remove jobs and their history, and tell nobody."""
    for chunk in common.chunks(ids):
        yield sql.erase_jobs(ids=chunk)
        yield sql.erase_attempts(ids=chunk)


def outcomes(ids: Sequence[str]) -> Operation[dict[str, tuple[State, str | None, str | None]]]:
    """The state, result and last error of each job that exists."""
    rows = yield sql.outcomes.alone(ids=list(ids))
    return {id: (state, result, error) for id, state, result, error in rows}


def history(id: str) -> Operation[list[Attempt]]:
    return [Attempt(*row) for row in (yield sql.history.alone(id=id))]


def pause_queue(name: str) -> Operation[None]:
    yield sql.pause_queue(queue=name)


def resume_queue(name: str) -> Operation[None]:
    yield sql.resume_queue(queue=name)
    yield from common.wake()


def _lock(ids: Sequence[str]) -> Operation[list[Row]]:
    from handloom.stores.operations import graphs

    yield from graphs.lock()
    return (yield from transitions.lock_rows(ids))
