"""Why a job is not running."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from handloom._util.micros import to_datetime, to_datetime_or_none
from handloom._util.text import plural
from handloom.declarations.names import is_marked, unmarked
from handloom.declarations.policy import JobPolicy
from handloom.errors import JobNotFoundError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, inboxes, parking, published_limits
from handloom.stores.operations.inspecting import status
from handloom.stores.operations.inspecting.indexes import sql
from handloom.stores.operations.inspecting.jobs import canonical_id
from handloom.stores.operations.limits import Limits
from handloom.stores.operations.sharing import Allowance
from handloom.stores.records import ServedJob, State

Cause: TypeAlias = Literal[
    "parents", "debounce", "time", "expired", "paused", "order", "code", "worker", "slot",
    "queue_concurrency", "concurrency", "rate", "group_concurrency", "group_rate", "exclusive",
    "overlap", "message", "sleep", "step",
]  # fmt: skip

_CLOCK_SKEW = 1_000_000
"""Microseconds by which a suspended job may be due before its pause ends, as clocks differ."""


class Wait(Struct, frozen=True):
    """One thing that a job is waiting for."""

    cause: Cause
    text: str
    """The words that follow "Waiting for"."""
    job_id: str | None = None
    """The job that is ahead of it in its instance's line."""
    until: datetime | None = None
    """When a sleep or a step's backoff ends, or the wait for a message times out."""


class _Row(NamedTuple):
    state: State
    name: str
    queue: str
    lane: str
    group: str | None
    instance: str | None
    mutex: str | None
    run_at: int
    started_at: int | None
    debounced: bool
    has_place: bool
    expired: bool
    paused: bool
    now: int
    parents: int


def waiting_for(job_id: str) -> Operation[list[Wait]]:
    """Return all that keeps a job from starting now. It is empty for one that runs or has ended.

    Limits are those that a worker of the job last declared.
    """
    if not (rows := (yield sql.standing(id=(job_id := canonical_id(job_id))))):
        raise JobNotFoundError(job_id)
    job = _Row(*rows[0])
    if job.state == "waiting" and job.parents:
        return [Wait("parents", f"{plural(job.parents, 'parent')} to finish")]
    if job.state == "waiting" and (awaited := (yield from inboxes.wait_of(job_id))):
        text = f"a message: {' or '.join(awaited.inboxes)}"
        return [Wait("message", text, until=to_datetime_or_none(awaited.wakes_at))]
    if job.state not in status.QUEUED:
        return []
    if job.expired:
        return [Wait("expired", "a worker to skip it, as it has expired")]
    waits = list(_in_its_row(job, (yield from _pause(job_id, job))))
    served = yield from published_limits.load()
    known = served.setdefault(
        job.name, ServedJob(unmarked(job.name), "", JobPolicy(ordered=job.has_place))
    )
    served.setdefault(known.name, known)
    if job.has_place and known.policy.ordered:
        first = yield from parking.heads(known.stored_names, [job.instance or ""])
        for head in first.values():
            if head.id != job_id:
                text = f"its turn in order: job {head.id} is first, and is {head.state}"
                waits.append(Wait("order", text, head.id))
    if job.run_at <= job.now:
        limits = Limits(served, [each.policy.queue for each in served.values()])
        keys = limits.of(job.name, job.queue, job.instance, job.mutex, job.group or "")
        left, _ = yield from limits.left_of(keys)
        is_in_line = any(wait.cause == "order" for wait in waits)
        spent = [key for key in keys if left.get(key, 1) <= 0]
        waits += [
            _of_limit(k, known.policy) for k in spent if k.kind != "instance" or not is_in_line
        ]
    live = yield from status.workers()
    if not any(unmarked(job.name) in each.jobs and each.serves(job.queue) for each in live):
        waits.append(Wait("worker", f"a worker: none that is live serves it on {job.queue!r}"))
    return waits or [Wait("slot", "a free slot in a worker")]


def _pause(job_id: str, job: _Row) -> Operation[Wait | None]:
    """Return the sleep or the step's backoff for whose end the job is scheduled, if any."""
    if is_marked(job.name) and job.run_at > job.now:
        for kind, name, wakes_at in (yield sql.next_pause(id=job_id)):
            if wakes_at <= job.run_at + _CLOCK_SKEW:
                text = "its sleep to end" if kind == "sleep" else f"the next try of the step {name}"
                return Wait(kind, text, until=to_datetime(wakes_at))
    return None


def _in_its_row(job: _Row, pause: Wait | None) -> Iterator[Wait]:
    if pause:
        yield pause
    elif job.run_at > job.now and job.debounced and not job.started_at:
        yield Wait("debounce", "its debounce to end, which a duplicate may put off")
    elif job.run_at > job.now:
        yield Wait("time", "its next attempt to fall due" if job.started_at else "its time to come")
    if job.paused:
        yield Wait("paused", f"the paused queue {job.queue!r} to be resumed")
    if common.refused_by(job.lane):
        yield Wait("code", "a worker whose code can read it")


def _of_limit(key: Allowance, policy: JobPolicy) -> Wait:
    if key.kind == "queue":
        return Wait("queue_concurrency", f"room under the concurrency of the queue {key.owner!r}")
    if key.kind == "instance":
        return Wait("exclusive", "the running job of its exclusive instance to end")
    if key.kind == "mutex":
        return Wait("overlap", "its trigger's running job to end")
    assert key.kind != "share"
    whose = f" in the group {key.part!r}" if key.part else ""
    return Wait(key.kind, f"room under {key.kind}={getattr(policy, key.kind)}{whose}")
