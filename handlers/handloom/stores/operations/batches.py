"""Stored batches, as an operator sees and stops them."""

from datetime import datetime
from itertools import starmap
from typing import Literal

from msgspec import Struct

from handloom._util.micros import to_datetime, to_datetime_or_none
from handloom.errors import HandloomError
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import lifecycle
from handloom.stores.operations.graphs.edit import lock
from handloom.stores.operations.graphs.policy import When
from handloom.stores.records import STATES, State

sql = Queries("batches")

_PAST_EVERY_ID = "~"


class BatchNotFoundError(HandloomError, LookupError):
    def __str__(self) -> str:
        return f"there is no batch with the id {self.args[0]!r}"


class BatchRecord(Struct, frozen=True):
    id: str
    state: Literal["running", "succeeded", "failed", "cancelled"]
    """`running` until every member has finished."""
    counts: dict[State, int]
    """How many members are in each of the states."""
    total: int
    created_at: datetime
    finished_at: datetime | None


class GraphNode(Struct, frozen=True):
    id: str
    name: str
    state: State
    when: When


class BatchGraph(Struct, frozen=True):
    nodes: list[GraphNode]
    """The members, in the order in which they were enqueued."""
    edges: list[tuple[str, str]]
    """The ids of each parent and its child, where both are in `nodes`."""
    truncated: bool


def get(batch_id: str, *, cap: int | None = None) -> Operation[BatchRecord]:
    """Return a batch's state and counts, or raise `BatchNotFoundError`.

    Counting unfinished members takes time, so for a running batch of more than `cap` members,
    `counts` has only the four finished states. Default: no cap.
    """
    if isinstance(batch_id, str) and batch_id.isalnum():
        for record in (yield from _records(batch_id, f"{batch_id} ", 1, cap)):
            return record
    raise BatchNotFoundError(batch_id)


def latest(
    limit: int = 50, before: str | None = None, *, cap: int | None = None
) -> Operation[list[BatchRecord]]:
    """Return batches, the newest first. For the next page, give the last one's id as `before`."""
    return (yield from _records("", before or _PAST_EVERY_ID, limit, cap))


def _records(first: str, before: str, limit: int, cap: int | None) -> Operation[list[BatchRecord]]:
    records, to_count = {}, []
    for row in (yield sql.page(first=first, before=before, limit=max(limit, 0))):
        batch_id, created_at, finished_at, outcome, unsettled, *settled = row
        total = unsettled + sum(settled)
        is_capped = unsettled and cap is not None and total > cap
        counts = {} if is_capped else dict.fromkeys(STATES, 0)
        if unsettled and not is_capped:
            to_count.append(batch_id)
        counts["succeeded"], counts["failed"], counts["cancelled"], counts["skipped"] = settled
        finished = to_datetime_or_none(finished_at)
        records[batch_id] = BatchRecord(
            batch_id, outcome or "running", counts, total, to_datetime(created_at), finished
        )
    if to_count:
        for batch_id, state, count in (yield sql.unfinished_counts(ids=to_count)):
            records[batch_id].counts[state] = count
    return list(records.values())


def graph(batch_id: str, limit: int = 500) -> Operation[BatchGraph]:
    """Return a batch's first `limit` members, and the edges between them."""
    yield from get(batch_id, cap=0)
    rows = yield sql.members(id=batch_id, limit=limit + 1)
    nodes = {node.id: node for node in starmap(GraphNode, rows[:limit])}
    edges = yield sql.edges_to(ids=list(nodes), limit=limit)
    among = {(parent, child) for parent, child in edges if parent in nodes}
    return BatchGraph(list(nodes.values()), sorted(among), truncated=len(rows) > limit)


def cancel(batch_id: str) -> Operation[int]:
    """Cancel a batch's unfinished members, running ones too, and return how many those were."""
    yield from lock()
    yield from get(batch_id, cap=0)
    yield sql.stop(id=batch_id)
    members = [id for (id,) in (yield sql.unfinished_members(id=batch_id))]
    return len((yield from lifecycle.cancel(members)))
