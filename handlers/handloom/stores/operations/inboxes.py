"""Messages to jobs, and the jobs that wait for them.

A sender and the worker that parks a job both lock its row first. So either the worker sees the
message, or the sender sees the wait.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common, steps
from handloom.stores.operations.steps import StepRecord
from handloom.stores.records import FINISHED, ClaimedJob, State, Wait

sql = Queries("inboxes")

MAX_UNRECEIVED = 100_000
"""The most messages that one inbox holds at a time."""


class Message(NamedTuple):
    id: str
    inbox: str
    contract: str
    body: str


def send(
    job_id: str, names: Collection[str], message: Message
) -> Operation[Literal["sent", "missing", "full"] | State]:
    """Keep a message for a job with one of these names. A finished job's answer is its state."""
    found = yield sql.lock_job(id=job_id)
    if not found or found[0][0] not in names:
        return "missing"
    if (yield sql.was_sent(id=job_id, message=message.id)):
        return "sent"
    state: State = found[0][1]
    if state in FINISHED:
        return state
    [(first, last)] = yield sql.ends(id=job_id, inbox=message.inbox)
    if last - first + 1 >= MAX_UNRECEIVED:
        return "full"
    columns = {"inbox": message.inbox, "contract": message.contract, "body": message.body}
    yield sql.insert(id=job_id, message=message.id, place=last + 1, **columns)
    wait = (yield from wait_of(job_id)) if state == "waiting" else None
    if wait and message.inbox in wait.inboxes:
        yield from _wake([job_id])
        yield sql.erase_waits(ids=[job_id])
    return "sent"


def receive(job: ClaimedJob, call: StepRecord, now: int) -> Operation[StepRecord | None]:
    """Give a call the next message, or its timeout, or else record that it waits.

    Return None if the claim is lost.
    """
    standing = yield from steps.write(job, call)
    if standing is None or standing.state != "waiting":
        return standing
    for message, contract, body in (yield sql.first(id=job.id, inbox=call.name)):
        yield sql.take(id=job.id, message=message)
        ended = replace(call, state="succeeded", contract=contract, result=body, finished_at=now)
        return (yield from steps.write(job, ended))
    if call.wakes_at is not None and call.wakes_at <= now:
        ended = replace(call, state="failed", error_type="TimeoutError", finished_at=now)
        return (yield from steps.write(job, ended))
    return standing


def filled(job_id: str) -> Operation[set[str]]:
    """Name the inboxes of a job that have a message."""
    return {inbox for (inbox,) in (yield sql.filled.alone(id=job_id))}


def unreceived(job_id: str, inbox: str, after: int, limit: int) -> Operation[dict[int, str]]:
    """Return the messages that follow a place in an inbox, by their places."""
    return dict((yield sql.unreceived.alone(id=job_id, inbox=inbox, after=after, limit=limit)))


def park(job_id: str, wait: Wait) -> Operation[None]:
    """Make a job wait that has just been put back, unless a message has come in the meantime."""
    if (yield from filled(job_id)).intersection(wait.inboxes):
        yield from _wake([job_id])
    else:
        yield sql.park(id=job_id)
        yield sql.note_wait(id=job_id, inboxes=wait.inboxes, wakes_at=wait.wakes_at)


def wait_of(job_id: str) -> Operation[Wait | None]:
    """Return what a job waits for, if that is a message."""
    for inboxes, wakes_at in (yield sql.wait_of.alone(id=job_id)):
        return Wait(msgspec.json.decode(inboxes), wakes_at)
    return None


def wake_due(limit: int) -> Operation[float]:
    """Queue the waiting jobs whose time has come. Return the seconds until more may be due."""
    soon = yield sql.due.alone(limit=limit)
    pause: float = next((left / 1e6 for _, left in soon if left > 0), math.inf)
    if not (due := [id for id, left in soon if left <= 0]):
        return pause
    free = [id for (id,) in (yield sql.lock_free(ids=due))]
    yield from _wake([id for (id,) in (yield sql.still_due(ids=free))])
    yield sql.forget_due(ids=due, locked=free)
    return 0 if len(free) == limit else pause


def _wake(ids: Sequence[str]) -> Operation[None]:
    yield sql.wake(ids=ids)
    yield from common.wake()
