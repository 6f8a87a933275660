"""Changing the state of stored jobs, and telling their triggers and graphs.

`cancel`, `retry`, `run_now` and `delete` each return the ids that they changed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from handloom.declarations.names import is_marked, unmarked
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, graphs, reminders, steps, transitions, triggers
from handloom.stores.operations.transitions import Change, Event, Row, sql
from handloom.stores.records import FINISHED, State


class Standing(NamedTuple):
    state: State
    result: str | None
    error: str | None


def apply(events: Sequence[Event], *, remind: bool = True) -> Operation[None]:
    """Take locked jobs through the state machine, with all that follows from it.

    Others may be parked behind any marked job. A caller that knows better leaves its own reminders.
    """
    if remind:
        yield from reminders.about_jobs([e.row.id for e in events if is_marked(e.row.name)])
    yield from _announce((yield from transitions.apply(events)))


def cancel(ids: Sequence[str], *, may_lock: bool = True) -> Operation[list[str]]:
    """End jobs that have not started, and ask the workers of running ones to stop them.

    Without `may_lock` it leaves their graphs for a worker to change.
    """
    locked = yield from (_lock if may_lock else transitions.lock_rows)(ids)
    rows = [row for row in locked if row.state not in FINISHED]
    if running := [row.id for row in rows if row.state == "running"]:
        yield sql.request_cancel(ids=running)
    ending = [row for row in rows if row.state != "running"]
    if not may_lock and (linked := [row.id for row in ending if row.linked]):
        yield from graphs.cancelled_loosely(linked)
        ending = [row._replace(linked=False) for row in ending]
    yield from apply([Event(row, "cancelled") for row in ending])
    return [row.id for row in rows]


def retry(ids: Sequence[str]) -> Operation[list[str]]:
    """Queue jobs that finished without success again, with all their attempts."""
    rows = [row for row in (yield from _lock(ids)) if row.state in FINISHED - {"succeeded"}]
    revived = [row.id for row in rows]
    yield sql.revive(ids=revived)
    yield from _announce([(row, "pending") for row in rows])
    yield from common.wake()
    return revived


def run_now(ids: Sequence[str]) -> Operation[list[str]]:
    early = [row.id for row in (yield from transitions.lock_rows(ids)) if row.state == "scheduled"]
    yield sql.run_now(ids=early)
    yield steps.sql.end_pauses(ids=early)
    yield from common.wake()
    return early


def delete(ids: Sequence[str]) -> Operation[list[str]]:
    """Remove finished jobs."""
    rows = [row for row in (yield from _lock(ids)) if row.state in FINISHED]
    deleted = [row.id for row in rows]
    yield from transitions.erase(deleted)
    yield from _announce([(row, None) for row in rows])
    return deleted


def outcomes(ids: Sequence[str]) -> Operation[dict[str, Standing]]:
    """The state, result and last error of each job that exists."""
    rows = yield sql.outcomes.alone(ids=list(ids))
    return {id: Standing(*columns) for id, *columns in rows}


def pause_queue(name: str) -> Operation[None]:
    yield sql.pause_queue(queue=name)


def resume_queue(name: str) -> Operation[None]:
    yield sql.resume_queue(queue=name)
    yield from common.wake()


def _announce(changes: Sequence[Change]) -> Operation[None]:
    """Tell triggers and graphs that their jobs finished, were revived or were deleted."""
    if fired := [
        (unmarked(row.name), row.trigger_name)
        for row, state in changes
        if row.trigger_name is not None and state in FINISHED
    ]:
        yield from triggers.on_finished(fired)
    if linked := {row.id: state for row, state in changes if row.linked}:
        yield from graphs.changed(linked)


def _lock(ids: Sequence[str]) -> Operation[list[Row]]:
    yield from graphs.lock()
    return (yield from transitions.lock_rows(ids))
