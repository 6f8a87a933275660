"""What workers do for graphs between jobs: tie loose edges, and apply retention."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from handloom._util.micros import micros
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, transitions
from handloom.stores.operations.graphs.edit import Edit, lock, sql
from handloom.stores.operations.graphs.policy import Node
from handloom.stores.operations.graphs.settling import changed
from handloom.stores.records import State

_COMMIT_TIME = micros(30)
"""A job's ending can be seen by others within this time of its `finished_at`."""
_GRAPHS_A_SWEEP = 50
"""This keeps one sweep, and with it the graph lock, to a fraction of a second."""


class _LooseEdge(NamedTuple):
    child: str
    place: int
    parent: str
    seen: State | None


def needs_sweep() -> Operation[bool]:
    return bool((yield sql.any_loose_edge.alone()))


def sweep(limit: int) -> Operation[bool]:
    """Tie some loose edges and tell of some loose endings. Return whether there were any."""
    if not (yield from needs_sweep()):
        return False
    yield from lock()
    if ended := [id for (id,) in (yield sql.take_loose_endings(limit=limit))]:
        states = yield sql.states(ids=ended)
        yield from changed({id: state for id, state in states if state == "cancelled"})
    by_graph = defaultdict(list)
    for graph, *edge in (yield sql.loose_edges(limit=limit)):
        by_graph[graph].append(_LooseEdge(*edge))
    tied: list[int] = []

    def tie(graphs: Sequence[list[_LooseEdge]]) -> Operation[None]:
        counts = []
        for edges in graphs:
            counts.append((yield from _tie(edges)))
        tied.extend(counts)

    failures = yield from common.apart(list(by_graph.values())[:_GRAPHS_A_SWEEP], tie)
    if failures and not (ended or any(tied)):
        raise failures[0][1]
    return bool(ended) or any(tied)


def _tie(edges: list[_LooseEdge]) -> Operation[int]:
    edit = Edit()
    ends = list({each for edge in edges for each in (edge.child, edge.parent)})
    graph = yield from edit.gather(ends)
    missing = [each for each in ends if each not in edit.nodes]
    locked = dict((yield sql.states(ids=missing))) if missing else {}
    # The edges were read in key order, so these children have no unread edge before the last one.
    children = list({edge.child for edge in edges})
    yield sql.delete_loose_edges(ids=children, child=edges[-1].child, place=edges[-1].place)
    if for_later := [edge for edge in edges if edge.parent in locked]:
        yield sql.insert_loose_edges(rows=for_later)
    edges = [edge for edge in edges if edge.parent not in locked]
    for child, place, parent, seen in edges:
        if parent not in edit.nodes:
            # Deleted since the child was written.
            edit.nodes[parent] = Node(parent, graph, released=True, outcome=seen or "cancelled")
        edit.tie(edit.nodes[parent], edit.nodes[child], place)
        for extension in edit.extensions([parent]):
            edit.connect(extension, edit.nodes[child])
    yield from edit.save_edges()
    outcomes = {each: edit.decide(edit.nodes[each]) for each in children}
    yield from edit.spread(outcomes, edit.decide)
    yield from edit.save()
    return len(edges)


def awaited_since(now: int) -> Operation[int]:
    """Return the time from which on a finished job may be the parent of an edge yet to be tied.

    Retention must leave those, or the child would never learn how its parent ended.
    """
    # In this order, because a transaction's edges can be seen before its lock is released.
    rows = yield sql.awaited_in_transactions.alone()
    rows += yield sql.awaited_by_loose_edges.alone()
    return min([now, *(since - _COMMIT_TIME for (since,) in rows if since is not None)])


def purge(succeeded_before: int, others_before: int, limit: int) -> Operation[int]:
    """Delete up to `limit` nodes, and as many edges, of graphs that settled before these times.

    Return how much of the limit that used. A larger graph goes over several calls.
    """
    if not (yield from _expired(succeeded_before, others_before, 1)):
        return 0
    yield from lock()
    graphs = yield from _expired(succeeded_before, others_before, limit)
    ids = [id for (id,) in (yield sql.nodes_of(graphs=graphs, limit=limit))]
    if (yield sql.delete_edges(ids=ids, limit=limit)) == [(limit,)]:
        return limit
    deleted = yield sql.delete_nodes(ids=ids)
    sizes = Counter(graph for graph, _ in deleted)
    successes = Counter(graph for graph, outcome in deleted if outcome == "succeeded")
    yield sql.shrink_graphs(rows=[(graph, size, successes[graph]) for graph, size in sizes.items()])
    yield sql.delete_empty_graphs(ids=graphs)
    yield sql.delete_loose_edges_of(ids=ids)
    yield sql.delete_batches(ids=ids)
    yield from transitions.erase(ids)
    return len(ids)


def _expired(succeeded_before: int, others_before: int, nodes: int) -> Operation[list[str]]:
    graphs = []
    for all_succeeded, before in ((True, succeeded_before), (False, others_before)):
        rows = yield sql.expired_graphs(all_succeeded=all_succeeded, before=before, limit=nodes)
        for graph, size in rows:
            graphs.append(graph)
            if (nodes := nodes - size) <= 0:
                return graphs
    return graphs
