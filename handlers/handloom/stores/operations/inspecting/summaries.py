"""Batches as an operator tells them apart: by their jobs, and by what is left of those."""

from msgspec.structs import asdict, replace

from handloom.declarations.names import unmarked
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import batches
from handloom.stores.operations.batches import BatchRecord
from handloom.stores.operations.inspecting import jobs
from handloom.stores.operations.inspecting.indexes import sql
from handloom.stores.records import UNSUCCESSFUL, State

_NAMED = 100


class BatchSummary(BatchRecord, frozen=True):
    names: list[str]
    """The job names of its first and last hundred members."""
    deleted: dict[State, int]
    """Members that ended without success and were then deleted. `counts` leaves them out."""


def get(batch_id: str, *, cap: int | None = None) -> Operation[BatchSummary]:
    """Return a batch's state and counts, or raise `BatchNotFoundError`.

    Counting unfinished members takes time, so for a running batch of more than `cap` members,
    `counts` has only the four finished states. Default: no cap.
    """
    return (yield from _summary((yield from batches.get(batch_id, cap=cap))))


def latest(
    limit: int = 50, before: str | None = None, *, cap: int | None = None
) -> Operation[list[BatchSummary]]:
    """Return batches, the newest first. For the next page, give the last one's id as `before`."""
    found = []
    for batch in (yield from batches.latest(limit, before, cap=cap)):
        found.append((yield from _summary(batch)))
    return found


def search(
    limit: int, before: str | None, *, reach: int, state: str | None, name: str | None
) -> Operation[tuple[list[BatchSummary], str | None]]:
    """Look through `reach` batches for those in a state and with a job of a name.

    Return up to `limit` of them, and the `before` that goes on from there.
    """
    candidates = yield from batches.latest(reach + 1, before, cap=0)
    found: list[BatchSummary] = []
    for at, batch in enumerate(candidates):
        if at == reach or len(found) == limit:
            return found, candidates[at - 1].id
        if state in (None, batch.state) and (
            name is None or (yield from jobs.ids(limit=1, batch=batch.id, name=name))
        ):
            found.append((yield from _summary(batch)))
    return found, None


def _summary(batch: BatchRecord) -> Operation[BatchSummary]:
    names = sorted(
        {unmarked(name) for [name] in (yield sql.batch_names(id=batch.id, limit=_NAMED))}
    )
    counts, deleted = dict(batch.counts), {}
    for state in filter(counts.get, UNSUCCESSFUL):
        stored = (yield from jobs.counts(cap=counts[state], batch=batch.id, state=state))[state]
        if stored < counts[state]:
            counts[state], deleted[state] = stored, counts[state] - stored
    return BatchSummary(**asdict(replace(batch, counts=counts)), names=names, deleted=deleted)
