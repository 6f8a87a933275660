"""The state machine: where a job goes when an attempt ends, and who is told."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from handloom._util.ids import new_id
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common
from handloom.stores.records import FINISHED, Failure, State, Verdict

sql = Queries("lifecycle")

SUMMARY_CHARACTERS = 1000
"""Of an error, on the job's row. Its attempt has the whole text."""

_UNSPENT = frozenset({"snoozed", "released", "refused", "lost"})
_ENDINGS: dict[str, State] = {state: state for state in FINISHED}


class Row(NamedTuple):
    """What the state machine reads of a job."""

    id: str
    state: State
    name: str
    token: int | None
    attempt: int
    max_attempts: int
    worker: str | None
    started_at: int | None
    finished_at: int | None
    losses: int
    singled_out: bool
    cancel_requested: bool
    linked: bool
    refused_by: str | None
    trigger_name: str | None


class Event(NamedTuple):
    """What happened to a job, which the caller has locked."""

    row: Row
    outcome: Verdict | Literal["lost"]
    failure: Failure | None = None
    delay: int = 0
    result: str | None = None
    contract: str = ""
    """Of the worker that refused it."""


class _Move(NamedTuple):
    id: str
    state: State
    delay: int | None
    attempt: int
    token: int | None
    losses: int
    refused_by: str | None
    result: str | None
    keeps_error: bool
    error_type: str | None
    error: str | None


def lock_rows(ids: Iterable[str]) -> Operation[list[Row]]:
    rows: list[Row] = []
    for chunk in common.chunks(sorted(set(ids))):
        rows += map(Row._make, (yield sql.rows(ids=chunk)))
    return rows


def apply(events: Sequence[Event]) -> Operation[None]:
    moves = [_decide(event) for event in events]
    for chunk in common.chunks(moves):
        yield sql.move(moves=chunk)
    if attempts := [_attempt(event) for event in events if _enters_history(event)]:
        yield sql.record_attempts(attempts=attempts)
    if any(move.state not in FINISHED for move in moves):
        yield from common.wake()
    outcomes = zip(events, moves, strict=True)
    yield from announce([(event.row, to.state) for event, to in outcomes if to.state in FINISHED])


def announce(changes: Sequence[tuple[Row, State | None]]) -> Operation[None]:
    """Tell triggers and graphs that their jobs finished, were revived or were deleted (None)."""
    if fired := [
        (row.name, row.trigger_name)
        for row, state in changes
        if row.trigger_name is not None and state in FINISHED
    ]:
        from handloom.stores.operations import triggers

        yield from triggers.on_finished(fired)
    if linked := {row.id: state for row, state in changes if row.linked}:
        from handloom.stores.operations import graphs

        yield from graphs.changed(linked)


def _decide(event: Event) -> _Move:
    row, outcome, failure = event.row, event.outcome, event.failure
    # Any job of a dead worker may be the cause, so only one that ran by itself pays for it.
    blamed = outcome == "lost" and row.singled_out
    state: State
    if outcome in _ENDINGS:
        state = _ENDINGS[outcome]
    elif row.cancel_requested:
        state = "cancelled"
    elif blamed and row.attempt >= row.max_attempts:
        state = "failed"
    else:
        state = "scheduled" if event.delay else "pending"
    refused_by = row.refused_by if outcome in _UNSPENT else None
    if outcome == "refused":
        refused_by = f"{refused_by or ''}{event.contract} "
    losses = row.losses + (outcome == "lost")
    if outcome in ("retried", "snoozed"):
        # It left its worker alive, so it is no suspect. One loss stays, as `succeed` must know.
        losses = min(losses, 1)
    return _Move(
        id=row.id,
        state=state,
        # A job that is handed back keeps its place in the line.
        delay=event.delay if outcome in ("retried", "snoozed") and state != "cancelled" else None,
        attempt=row.attempt - (outcome in _UNSPENT and not blamed),
        token=None if outcome == "lost" else row.token,
        losses=losses,
        refused_by=None if state in FINISHED else refused_by,
        result=event.result,
        keeps_error=failure is None and state != "succeeded",
        error_type=failure and failure.type,
        error=failure and _describe(failure)[:SUMMARY_CHARACTERS],
    )


def _enters_history(event: Event) -> bool:
    uneventful = event.outcome == "released" and event.failure is None
    return event.row.state == "running" and event.outcome != "succeeded" and not uneventful


def _attempt(event: Event) -> tuple[object, ...]:
    row, failure = event.row, event.failure
    error, traceback = (_describe(failure), failure.traceback) if failure else (None, None)
    whose = (row.id, new_id(), row.attempt, row.worker, row.started_at)
    return (*whose, event.outcome, error, traceback)


def _describe(failure: Failure) -> str:
    return ": ".join(filter(None, (failure.type, failure.message)))
