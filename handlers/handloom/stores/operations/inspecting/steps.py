"""The calls that a job has made to steps, to `sleep` and to its inboxes."""

from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from handloom._util.micros import to_datetime, to_datetime_or_none
from handloom.errors import JobNotFoundError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations.inspecting.indexes import sql
from handloom.stores.operations.inspecting.jobs import canonical_id, checked_limit
from handloom.stores.operations.steps import Kind, StepRecord
from handloom.stores.records import Failure

CallState: TypeAlias = Literal["waiting", "succeeded", "failed", "timed out", "unfinished"]

_WHOLE = 10**9
"""More characters than either database keeps in one value."""


class Call(Struct, frozen=True):
    """A step is listed once its first try has ended, and a sleep or a `receive` as it begins."""

    position: int
    """Its place among the job's calls, from 1."""
    kind: Kind
    name: str
    """Of the step or the inbox. Empty for a sleep."""
    state: CallState
    """A step is `waiting` between its tries. A call is `unfinished` if its job ended first."""
    attempts: int
    started_at: datetime
    finished_at: datetime | None
    wakes_at: datetime | None
    """While it waits: when the sleep or the backoff ends, or the `receive` times out."""
    request: str | None
    result: str | None
    """What the step returned, or the message that was received."""
    error: str | None
    traceback: str | None


class StepPage(Struct, frozen=True):
    calls: list[Call]
    total: int
    """The position of the job's latest call."""
    earlier: int | None
    """The `start` of the page before, if there is one."""
    later: int | None
    last_failed: int | None
    """The position of the latest step that failed, on this page or another."""


def page(
    job_id: str, *, start: int | None = None, limit: int = 50, characters: int | None = None
) -> Operation[StepPage]:
    """Return `limit` of a job's calls in order, from the position `start`, or else the latest.

    A request or result of more than `characters` is cut there, and ends in an ellipsis.
    """
    limit, longest = checked_limit(limit), checked_limit(characters or _WHOLE)
    if not (rows := (yield sql.call_counts(id=(job_id := canonical_id(job_id))))):
        raise JobNotFoundError(job_id)
    [(has_ended, until, total, last_failed)] = rows
    start = max(total - limit + 1, 1) if start is None else min(checked_limit(start), total + 1)
    end = min(start + limit, total + 1)
    rows = yield sql.calls(id=job_id, start=start, end=end, characters=min(longest, _WHOLE) + 1)
    calls = [_call(StepRecord(*row), bool(has_ended), until, longest) for row in rows]
    earlier = max(start - limit, 1) if start > 1 else None
    return StepPage(calls, total, earlier, end if end <= total else None, last_failed)


def _call(record: StepRecord, job_has_ended: bool, until: int, characters: int) -> Call:
    state: CallState = record.state
    finished_at = record.finished_at
    if record.kind == "sleep" and (record.wakes_at or 0) <= until:
        state, finished_at = "succeeded", record.wakes_at
    elif record.kind == "receive" and state == "failed":
        state = "timed out"
    elif state == "waiting" and job_has_ended:
        state = "unfinished"

    def cut(text: str | None) -> str | None:
        return f"{text[:characters]}…" if text and len(text) > characters else text

    error = Failure(record.error_type, record.error or "").summary
    has_error = record.kind == "step" and state != "succeeded"
    return Call(
        position=record.position,
        kind=record.kind,
        name=record.name,
        state=state,
        attempts=record.attempts,
        started_at=to_datetime(record.started_at),
        finished_at=to_datetime_or_none(finished_at),
        wakes_at=to_datetime_or_none(record.wakes_at if state == "waiting" else None),
        request=cut(record.request) if record.kind == "step" else None,
        result=cut(record.result),
        error=error if has_error else None,
        traceback=record.traceback if has_error else None,
    )
