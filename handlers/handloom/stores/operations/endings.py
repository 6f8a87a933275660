"""Expiries, and attempts whose process could not report them, kept for a worker of the job."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from handloom._util.ids import new_id
from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import job_data
from handloom.stores.records import ClaimedJob, Failure, ServedJob

sql = Queries("endings")

_AT_ONCE = 100
_TIME_TO_TELL = micros(30)
"""After this, the worker that took an ending is taken for dead, and another tells of it."""


class Ending(NamedTuple):
    id: str
    kind: Literal["succeeded", "failed", "retrying", "cancelled", "released", "skipped"]
    error_type: str | None
    message: str
    delay: int
    job: ClaimedJob


def record(
    attempts: Sequence[tuple[str, int, str]], failure: Failure, delay: int = 0
) -> Operation[None]:
    """Keep each job id, attempt and kind. A job that has failed or is cancelled has that kind."""
    rows = [(new_id(), *attempt) for attempt in attempts]
    yield sql.record(endings=rows, error_type=failure.type, message=failure.message, delay=delay)


def are_waiting(names: list[str]) -> Operation[bool]:
    return bool((yield sql.any_due.alone(names=names)))


def take(served: Mapping[str, ServedJob]) -> Operation[list[Ending]]:
    """Return some, which other workers then leave alone. Call `forget` once they are told."""
    yield sql.forget_orphans()
    ids = [id for (id,) in (yield sql.due(names=list(served), limit=_AT_ONCE))]
    yield sql.put_off(ids=ids, delay=_TIME_TO_TELL)
    rows = yield sql.with_jobs(ids=ids)
    taken = [Ending._make((*row[:5], ClaimedJob(*row[5:]))) for row in rows]
    # Newer code may have given a job its own name for it since.
    taken = [ending for ending in taken if ending.job.name in served]
    yield from job_data.attach([ending.job for ending in taken], served)
    return taken


def forget(endings: Sequence[Ending]) -> Operation[None]:
    yield sql.forget(ids=[ending.id for ending in endings])
