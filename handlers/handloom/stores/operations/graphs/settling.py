"""Tells a graph that its jobs have finished, been retried or been deleted."""

from collections.abc import Mapping, Sequence

from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common
from handloom.stores.operations.graphs.edit import Edit, lock, sql
from handloom.stores.operations.graphs.policy import outcome_of
from handloom.stores.records import State


def cancelled_loosely(ids: Sequence[str]) -> Operation[None]:
    """Leave it to a worker to tell the graphs of these jobs, which takes no lock."""
    yield sql.insert_loose_endings(ids=ids)
    yield from common.wake()


def changed(states: Mapping[str, State | None]) -> Operation[None]:
    """Release, skip or revive what depends on these linked jobs. `None` stands for deleted.

    It belongs in the transaction that changed their states. Telling it twice changes nothing.
    """
    yield from lock()
    edit = Edit()
    yield from edit.load(states)
    settled: dict[str, State | None] = {}
    retried = []
    for node in edit.nodes.values():
        state = states[node.id]
        if state is None:
            node.released = True  # There is no job left to revive.
            settled[node.id] = node.outcome or "cancelled"
        elif outcome_of(state):
            settled[node.id] = state
        else:
            retried.append(node)

    # All revival comes first: on counts that are half updated, a job could be released wrongly.
    yield from edit.spread({node.id: None for node in retried}, edit.revive)
    for node in retried:
        if not node.released:
            edit.moves[node.id] = "wait"
            settled[node.id] = edit.decide(node)
    yield from edit.spread(settled, edit.decide)
    yield from edit.save()
