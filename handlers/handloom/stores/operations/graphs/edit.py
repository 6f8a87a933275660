"""A change to stored graphs, worked out in memory and then saved in a few statements."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import astuple

from handloom._util.ids import new_id
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.operations import common
from handloom.stores.operations.graphs.policy import SKIP_REASON, Decision, Node, outcome_of
from handloom.stores.records import State

sql = Queries("graphs")

Outcomes: TypeAlias = Mapping[str, State | None]


class _Totals(NamedTuple):
    """A graph's size and counts, or what to add to them."""

    graph: str
    size: int
    unsettled: int
    succeeded: int


def lock() -> Operation[None]:
    """Wait for the right to change stored graphs, which lasts until the transaction ends."""
    yield from common.lock("graphs")


class Edit:
    """The nodes that one operation has read or made, and what it has decided about them."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.moves: dict[str, Decision] = {}
        """The jobs whose state is to change."""
        self._stored: dict[str, Node] = {}
        self._extensions: dict[str, list[Node]] = defaultdict(list)
        self._edges: list[tuple[str, int, str]] = []
        self._merged: list[tuple[str, int, int, int]] = []

    def load(self, ids: Iterable[str]) -> Operation[None]:
        if missing := [each for each in ids if each not in self.nodes]:
            for row in (yield sql.nodes(ids=missing)):
                self._keep(row)

    def children(self, ids: Iterable[str]) -> Operation[list[tuple[str, Node]]]:
        """Return the stored edges from these nodes, each as its parent's id and its child."""
        rows = yield sql.children(ids=list(ids))
        return [(parent, self._keep(child)) for parent, *child in rows]

    def _keep(self, row: Sequence[Any]) -> Node:
        node = Node(*row)
        if node.id not in self.nodes:
            self.nodes[node.id], self._stored[node.id] = node, Node(*row)
        return self.nodes[node.id]

    def gather(self, ids: Sequence[str]) -> Operation[str]:
        """Bring stored jobs and batches into one graph, and return its id.

        Afterwards `nodes` has them all, but for a job that is gone or whose row is locked.
        """
        yield from self.load(ids)
        graph = yield from self._merge({node.graph for node in self.nodes.values()})
        extended = list(self.nodes)
        while extended:
            found = [self._keep(row) for row in sorted((yield sql.extensions(ids=extended)))]
            for node in found:
                self._extensions[node.extends or ""].append(node)
            extended = [node.id for node in found if node.id not in self._extensions]
        if plain := [each for each in ids if each not in self.nodes]:
            for job_id, state in (yield sql.link_jobs(ids=plain)):
                self.nodes[job_id] = Node(job_id, graph, released=True, outcome=outcome_of(state))
        return graph

    def _merge(self, graphs: set[str]) -> Operation[str]:
        if len(graphs) < 2:
            return graphs.pop() if graphs else new_id()
        # The largest keeps its id, so no node is moved more than log n times.
        totals = map(_Totals._make, (yield sql.graphs(ids=list(graphs))))
        *others, largest = sorted(totals, key=lambda each: each.size)
        graph, ids = largest.graph, [each.graph for each in others]
        yield sql.move_nodes(graph=graph, ids=ids)
        yield sql.delete_graphs(ids=ids)
        self._merged += [each._replace(graph=graph) for each in others]
        for node in (*self.nodes.values(), *self._stored.values()):
            node.graph = graph
        return graph

    def extensions(self, ids: Iterable[str]) -> list[Node]:
        """Return the jobs that these gathered ones added before their continuations, in depth."""
        found = [node for each in ids for node in self._extensions.get(each, ())]
        for node in found:
            found += self._extensions.get(node.id, ())
        return found

    def connect(self, parent: Node, child: Node) -> None:
        self._edges.append((child.id, child.parents, parent.id))
        child.count(parent.outcome)

    def tie(self, parent: Node, child: Node, place: int) -> None:
        """Connect by an edge that was loose, which the child has counted as unsettled."""
        self._edges.append((child.id, place, parent.id))
        child.recount(None, parent.outcome)

    def decide(self, node: Node) -> State | None:
        """Release or skip a waiting job if its parents say so. Return the outcome it now has."""
        if node.gate == "batch":
            return node.batch_outcome()
        if node.released or node.outcome or (decision := node.decision()) == "wait":
            return node.outcome
        self.moves[node.id] = decision
        node.released = decision == "run"
        return None if node.released else "skipped"

    def revive(self, node: Node) -> State | None:
        """Let a skipped job wait again if it may yet run. Return the outcome it now has."""
        if node.gate == "batch":
            return None if node.unsettled else node.outcome
        if node.released or node.outcome != "skipped" or node.decision() == "skip":
            return node.outcome
        self.moves[node.id] = "wait"
        return None

    def spread(self, outcomes: Outcomes, review: Callable[[Node], State | None]) -> Operation[None]:
        """Give nodes new outcomes, and review their descendants, one generation a statement."""
        while changes := {
            each: (self.nodes[each].outcome, outcome)
            for each, outcome in outcomes.items()
            if outcome != self.nodes[each].outcome
        }:
            for each, (_, outcome) in changes.items():
                self.nodes[each].outcome = outcome
            affected = {}
            for parent, child in (yield from self.children(changes)):
                child.recount(*changes[parent])
                affected[child.id] = child
            outcomes = {each: review(child) for each, child in affected.items()}

    def save_edges(self) -> Operation[None]:
        if self._edges:
            yield sql.insert_edges(rows=self._edges)
            self._edges = []

    def save(self) -> Operation[None]:
        yield from self.save_edges()
        if nodes := [node for node in self.nodes.values() if node != self._stored.get(node.id)]:
            yield sql.save_nodes(rows=[astuple(node) for node in nodes])
        if totals := self._graph_totals(nodes):
            yield sql.add_to_graphs(rows=totals)
        yield from self._save_batches([node for node in nodes if node.gate == "batch"])
        yield from self._move_jobs()

    def _graph_totals(self, nodes: list[Node]) -> list[tuple[Any, ...]]:
        """What to add to each graph's size and counts."""
        amounts = list(self._merged)
        for node in nodes:
            amounts.append((node.graph, 1, node.outcome is None, node.outcome == "succeeded"))
            if old := self._stored.get(node.id):
                amounts.append((old.graph, -1, -(not old.outcome), -(old.outcome == "succeeded")))
        by_graph = defaultdict(list)
        for graph, *amount in amounts:
            by_graph[graph].append(amount)
        return [(graph, *map(sum, zip(*rows, strict=True))) for graph, rows in by_graph.items()]

    def _save_batches(self, batches: list[Node]) -> Operation[None]:
        if finished := [node.id for node in batches if node.outcome]:
            yield sql.finish_batches(ids=finished)
        was_finished = [node for node in batches if self._stored.get(node.id, node).outcome]
        if reopened := [node.id for node in was_finished if not node.outcome]:
            yield sql.reopen_batches(ids=reopened)

    def _move_jobs(self) -> Operation[None]:
        moved = defaultdict(list)
        for job_id, decision in self.moves.items():
            moved[decision].append(job_id)
        if "wait" in moved:
            yield sql.hold_jobs(ids=moved["wait"])
        if "skip" in moved:
            yield sql.skip_jobs(ids=moved["skip"], reason=SKIP_REASON)
        if "run" in moved:
            yield sql.release_jobs(ids=moved["run"])
            yield from common.wake()
