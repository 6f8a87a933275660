"""Adds jobs to graphs: batches, continuations and follow-ups."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from handloom.errors import HandloomError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, inserting
from handloom.stores.operations.graphs.edit import Edit, lock, sql
from handloom.stores.operations.graphs.policy import SKIP_REASON, Follow, Node, When, outcome_of
from handloom.stores.records import ClaimedJob, NewJob, State


class ParentGoneError(HandloomError, LookupError):
    """A job or batch named in `after=` is not in the store."""


class Addition(NamedTuple):
    """The jobs of one enqueue, and what they wait for."""

    jobs: Sequence[NewJob]
    parents: Sequence[str] = ()
    """Stored jobs and batches, or jobs of earlier additions to the same write."""
    when: When = "success"
    follow: Follow | None = None
    follows: ClaimedJob | None = None
    """The running job that made this a follow-up."""


def add(
    additions: Sequence[Addition], batch_id: str | None = None, *, may_lock: bool = True
) -> Operation[None]:
    """Store jobs with their edges, and the batch that they make up, if any.

    Without `may_lock` it changes no stored row, and leaves the edges to stored parents loose.
    """
    new = {job.id for addition in additions for job in addition.jobs}
    stored = list({each for addition in additions for each in addition.parents} - new)
    if stored and may_lock:
        yield from lock()
    elif stored:
        yield sql.await_parents()
    seen = yield from require(stored)
    # A write is repeated when the reply to its commit was lost.
    if batch_id and not (yield sql.insert_batch(id=batch_id)):
        return
    if not batch_id and may_lock and (yield sql.nodes(ids=[min(new)])):
        return
    growth = _Growth(seen)
    yield from growth.join(stored if may_lock else [])
    nodes = [node for addition in additions for node in growth.place(addition)]
    if batch_id:
        batch = growth.nodes[batch_id] = Node(batch_id, growth.graph, "batch")
        for node in nodes:
            growth.connect(node, batch)
        batch.outcome = batch.batch_outcome()
    yield from growth.store()


def follow(additions: Sequence[Addition]) -> Operation[list[str]]:
    """Store the follow-ups of attempts that succeeded, before `changed` hears of the successes.

    Return the ids of those that joined a batch which is being cancelled, for the caller to cancel.
    """
    by_job = defaultdict(list)
    for addition in additions:
        by_job[addition.follows and addition.follows.id].append(addition)
    plain: list[NewJob] = []
    unwanted: list[str] = []
    for group in by_job.values():
        awaited = {each for addition in group for each in addition.parents}
        linked = []
        for addition in group:
            alone = not addition.parents and awaited.isdisjoint(job.id for job in addition.jobs)
            if alone and addition.follow == "detached":
                plain += addition.jobs
            else:
                linked.append(addition)
        if linked and (source := linked[0].follows):
            unwanted += yield from _extend(source, linked)
    if plain:
        yield from inserting.insert(plain)
    return unwanted


def _extend(source: ClaimedJob, additions: list[Addition]) -> Operation[list[str]]:
    yield from lock()
    growth = _Growth({})
    attached = any(addition.follow != "detached" for addition in additions)
    yield from growth.join([source.id] if attached else [])
    if attached and growth.is_new(source.id):
        # It was in no graph until now, so `changed` will not hear of its success.
        growth.nodes[source.id].outcome = "succeeded"
    continuations = []
    if any(addition.follow == "before" for addition in additions):
        children = yield from growth.children([source.id])
        continuations = list({c.id: c for _, c in children if c.gate != "batch"}.values())
    if attached and source.batch_id:
        yield from growth.load([source.batch_id])

    members = []
    for addition in additions:
        if addition.follow == "detached":
            growth.place(addition)
            continue
        for job in addition.jobs:
            job.batch_id = source.batch_id
        # The running job has succeeded, so as a parent it changes no decision.
        for node in growth.place(addition._replace(parents=[source.id, *addition.parents])):
            if source.batch_id:
                growth.connect(node, growth.nodes[source.batch_id])
                members.append(node.id)
            if addition.follow == "before":
                node.extends = source.id
                for continuation in continuations:
                    growth.connect(node, continuation)
    yield from growth.store()
    return members if members and (yield sql.is_stopping(id=source.batch_id)) else []


def require(ids: list[str]) -> Operation[dict[str, State | None]]:
    """Return the outcomes so far of these jobs and batches, or raise `ParentGoneError`."""
    states = dict((yield sql.states(ids=ids))) if ids else {}
    for each in ids:
        if each not in states:
            raise ParentGoneError(
                f"after= names {each}, which is not in this store: it belongs to another store, "
                "was deleted, is past its retention, or was never committed; nothing was enqueued"
            )
    return {each: outcome_of(state) for each, state in states.items()}


class _Growth(Edit):
    """An edit that makes jobs. Their parents come before them, so no decision needs spreading."""

    def __init__(self, seen: dict[str, State | None]) -> None:
        super().__init__()
        self._seen = seen
        self._jobs: list[NewJob] = []
        self._loose: list[tuple[str, int, str, State | None]] = []

    def join(self, stored: Sequence[str]) -> Operation[None]:
        self.graph = yield from self.gather(stored)

    def is_new(self, node_id: str) -> bool:
        return node_id not in self._stored

    def place(self, addition: Addition) -> list[Node]:
        extensions = [node.id for node in self.extensions(addition.parents)]
        parents = dict.fromkeys([*addition.parents, *extensions])
        placed = []
        for job in addition.jobs:
            node = self.nodes[job.id] = Node(job.id, self.graph, addition.when)
            for parent in parents:
                if parent in self.nodes:
                    self.connect(self.nodes[parent], node)
                else:
                    self._loose.append((node.id, node.parents, parent, self._seen[parent]))
                    node.count(None)
            node.outcome = self.decide(node)
            self.moves.pop(job.id, None)  # It is inserted in that state.
            job.linked = True
            job.state = "skipped" if node.outcome else None if node.released else "waiting"
            job.error = SKIP_REASON if node.outcome else None
            placed.append(node)
        self._jobs += addition.jobs
        return placed

    def store(self) -> Operation[None]:
        if self._jobs:
            yield from inserting.insert(self._jobs)
        yield from self.save()
        if self._loose:
            yield sql.insert_loose_edges(rows=self._loose)
            yield from common.wake()
