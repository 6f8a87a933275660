"""The state machine: where a job goes when an attempt ends, or when it is cancelled."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from handloom._util.ids import new_id
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, inboxes, steps
from handloom.stores.records import FINISHED, Failure, State, Verdict

sql = Queries("lifecycle")

SUMMARY_CHARACTERS = 1000
"""How much of an error is kept on the job's row. Its history has the whole text."""

_UNSPENT = frozenset({"snoozed", "suspended", "released", "refused", "lost"})
_PUT_OFF = frozenset({"retried", "snoozed", "suspended"})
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
    losses: int
    singled_out: bool
    cancel_requested: bool
    linked: bool
    refused_by: str | None
    trigger_name: str | None


Change: TypeAlias = tuple[Row, State | None]
"""A job as it was, and its new state. `None` stands for deleted."""


class Event(NamedTuple):
    """What happened to a job, which the caller has locked."""

    row: Row
    outcome: Verdict | Literal["lost"]
    failure: Failure | None = None
    delay: int = 0
    result: str | None = None
    contract: str = ""
    """The contract of the worker that refused the job."""

    @property
    def is_unused(self) -> bool:
        """Whether a claim is handed back before its job began."""
        return self.outcome == "released" and self.failure is None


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
    has_started: bool


def lock_rows(ids: Iterable[str]) -> Operation[list[Row]]:
    rows: list[Row] = []
    for chunk in common.chunks(sorted(set(ids))):
        rows += map(Row._make, (yield sql.rows(ids=chunk)))
    return rows


def apply(events: Sequence[Event]) -> Operation[list[Change]]:
    """Move the jobs and write their history. Return those that finished, for `lifecycle`."""
    moves = [_decide(event) for event in events]
    for chunk in common.chunks(moves):
        yield sql.move(moves=chunk)
    if attempts := [_history_row(event) for event in events if _enters_history(event)]:
        yield sql.record_attempts(attempts=attempts)
    if any(move.state not in FINISHED for move in moves):
        yield from common.wake()
    outcomes = zip(events, moves, strict=True)
    return [(event.row, move.state) for event, move in outcomes if move.state in FINISHED]


def erase(ids: Sequence[str]) -> Operation[None]:
    """Remove jobs and their history, and tell nobody."""
    for chunk in common.chunks(ids):
        yield sql.erase_jobs(ids=chunk)
        yield sql.erase_attempts(ids=chunk)
        yield steps.sql.erase(ids=chunk)
        yield inboxes.sql.erase_messages(ids=chunk)
        yield inboxes.sql.erase_waits(ids=chunk)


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
    if outcome in _PUT_OFF:
        # The job left its worker alive, so it is no longer suspected of crashes. One loss stays,
        # because the query `succeed` must know that the job was claimed under another token.
        losses = min(losses, 1)
    return _Move(
        id=row.id,
        state=state,
        # A job that is handed back keeps its place in the line.
        delay=event.delay if outcome in _PUT_OFF and state != "cancelled" else None,
        attempt=row.attempt - (outcome in _UNSPENT and not blamed),
        token=None if outcome == "lost" else row.token,
        losses=losses,
        refused_by=None if state in FINISHED else refused_by,
        result=event.result,
        keeps_error=failure is None and state != "succeeded",
        error_type=failure and failure.type,
        error=failure and failure.summary[:SUMMARY_CHARACTERS],
        has_started=row.state == "running" and outcome != "refused" and not event.is_unused,
    )


def _enters_history(event: Event) -> bool:
    is_ordinary = event.outcome in ("succeeded", "suspended")
    return event.row.state == "running" and not (is_ordinary or event.is_unused)


def _history_row(event: Event) -> tuple[object, ...]:
    row, failure = event.row, event.failure
    error, traceback = (failure.summary, failure.traceback) if failure else (None, None)
    whose = (row.id, new_id(), row.attempt, row.worker, row.started_at)
    return (*whose, event.outcome, error, traceback)
