"""A batch's graph, cut down to what can be drawn: its failures in full, and the rest folded."""

from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from handloom.stores.engine.queries import Operation
from handloom.stores.operations import batches
from handloom.stores.operations.inspecting import jobs
from handloom.stores.operations.inspecting.indexes import sql

WHOLE = 100
"""A batch of up to this many jobs is not folded."""
_FAILURES, _BLOCKED, _OUTSIDERS = 10, 30, 10
"""How many failed jobs, jobs after those, and neighbours of the batch get a node of their own."""

_Edges: TypeAlias = set[tuple[str, str]]


class Node(Struct, frozen=True):
    id: str
    """For a fold, that of one of its jobs with a mark in front."""
    kind: Literal["job", "fold", "batch", "deleted"]
    name: str | None
    state: str
    when: str
    batch_id: str | None
    count: int = 1


class Outline(Struct, frozen=True):
    nodes: list[Node]
    edges: list[tuple[str, str]]
    """The ids of each parent and its child. Those between folds are found from a few members."""
    truncated: bool
    """Some jobs are folded."""


class _Kind(NamedTuple):
    """The jobs that share a name, a state and a batch."""

    name: str
    state: str
    batch_id: str | None
    size: int
    first: str
    last: str


def outline(batch_id: str) -> Operation[Outline]:
    """Return a batch's jobs, what they wait for, and the jobs that wait for the whole batch."""
    yield from batches.get(batch_id, cap=0)
    members = [_Kind(*row) for row in (yield sql.members_by_kind(id=batch_id))]
    followers = [_Kind(*row) for row in (yield sql.followers_by_kind(id=batch_id))]
    if sum(kind.size for kind in members) <= WHOLE:
        single = set((yield from jobs.ids(batch=batch_id)))
        edges = yield from _children(single, batch_id, WHOLE**2)
    else:
        single, edges = yield from _failures_and_blocked(batch_id)
    single |= {kind.first for kind in (*members, *followers) if kind.size == 1}
    examples = {each for kind in members for each in (kind.first, kind.last)}
    edges |= set((yield batches.sql.edges_to(ids=[*single, *examples], limit=WHOLE)))
    edges |= {(batch_id, each) for kind in followers for each in (kind.first, kind.last)}

    ids = single | examples | {each for edge in edges for each in edge}
    found = yield from _nodes(ids)
    standing_for = _fold(found, single, [*members, *followers])
    # Other batches, their jobs, and deleted members. Those that hold something up come first.
    outsiders = [node for node in found if node.id not in standing_for]
    outsiders.sort(key=lambda node: (node.id != batch_id, node.state == "succeeded"))
    standing_for |= {node.id: node for node in outsiders[:_OUTSIDERS]}
    edges = {
        (standing_for[parent].id, standing_for[child].id)
        for parent, child in edges
        if parent in standing_for and child in standing_for
    }
    edges = {(parent, child) for parent, child in edges if parent != child}
    nodes = sorted(set(standing_for.values()), key=lambda node: node.id.lstrip("+"))
    if followers:
        inner = {node.id for node in nodes if node.batch_id == batch_id}
        last = inner - {parent for parent, child in edges if child in inner}
        edges |= {(each, batch_id) for each in last}
    return Outline(nodes, sorted(edges), any(node.kind == "fold" for node in nodes))


def _failures_and_blocked(batch_id: str) -> Operation[tuple[set[str], _Edges]]:
    failed = yield from jobs.ids(limit=_FAILURES, oldest_first=True, batch=batch_id, state="failed")
    single, parents = set(failed), set(failed)
    edges: _Edges = set()
    while parents:
        found = yield from _children(parents, batch_id, WHOLE**2)
        room = len(failed) + _BLOCKED - len(single)
        parents = set(sorted({child for _, child in found} - single)[:room])
        single |= parents
        edges |= found
    return single, edges


def _children(parents: set[str], batch_id: str, limit: int) -> Operation[_Edges]:
    return set((yield sql.edges_from(ids=list(parents), batch=batch_id, limit=limit)))


def _nodes(ids: set[str]) -> Operation[list[Node]]:
    return [
        Node(
            id_, "batch" if when == "batch" else "job" if name else "deleted", name, state, when, of
        )
        for id_, when, name, state, of in sorted((yield sql.graph_nodes(ids=list(ids))))
    ]


def _fold(nodes: list[Node], single: set[str], kinds: list[_Kind]) -> dict[str, Node]:
    """Map jobs to the nodes that stand for them: their own, or the fold of their kind."""
    standing_for = {node.id: node for node in nodes if node.id in single}
    for kind in kinds:
        alike = [node for node in nodes if (node.name, node.state, node.batch_id) == kind[:3]]
        folded = [node for node in alike if node.id not in single]
        count = kind.size - (len(alike) - len(folded))
        if count == 1 and folded:
            standing_for[folded[0].id] = folded[0]
        elif count > 0 and alike:
            fold = replace(alike[-1], id=f"+{kind.first}", kind="fold", count=count)
            standing_for |= dict.fromkeys([fold.id, *(node.id for node in folded)], fold)
    return standing_for
