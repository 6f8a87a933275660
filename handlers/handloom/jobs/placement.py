"""Checks where an enqueue asks to go in a graph: `after`, `when`, `batch` and `follow`."""

from collections.abc import Iterable
from functools import partial
from typing import Any, get_args

from handloom.declarations.policy import check_choice
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError
from handloom.jobs.batch import Batch
from handloom.jobs.execution import Execution, current_execution
from handloom.jobs.handle import JobHandle
from handloom.jobs.options import EnqueueOptions
from handloom.jobs.steps import IN_STEP
from handloom.jobs.storage import Storage
from handloom.stores.operations import graphs
from handloom.stores.operations.graphs.policy import Follow, When
from handloom.stores.records import NewJob


async def place(
    storage: Storage,
    scope: ScopeState | None,
    jobs: list[NewJob],
    options: EnqueueOptions[Any],
    blocking: bool,
) -> Batch | Execution | None:
    """Store the jobs, or hand them to the batch or attempt that will, and return that."""
    after, batch, follow = options.get("after"), options.get("batch"), options.get("follow")
    when = options.get("when") or "success"
    check_choice("when", when, get_args(When))
    if after is None and when != "success":
        raise ConfigError(f"when={when!r} needs after=, the jobs or batch that it is about")
    if batch is not None and follow is not None:
        raise ConfigError("give either batch= or follow=; a follow-up joins its job's own batch")
    holder = _attempt(storage, follow) if follow is not None else _batch(storage, batch)
    if holder is not None and options.get("connection") is not None:
        raise ConfigError(
            "a follow-up is written with its attempt's outcome, so it takes no connection="
            if follow
            else "a batch is written as one; pass connection= to app.batch(), not to its members"
        )
    parents = _parents(after, holder)
    addition = graphs.Addition(jobs, [parent.id for parent in parents], when)

    if isinstance(holder, Execution):
        holder.follow_ups.append(addition._replace(follow=follow, follows=holder.job))
    elif holder is not None:
        # A parent of another store would otherwise be found out only as the batch is written.
        if foreign := [parent.id for parent in parents if parent.storage is not storage]:
            await storage.read(partial(graphs.require, foreign), blocking)
        holder.add(addition, scope)
    elif jobs:
        connection = storage.connection_for(scope, options.get("connection"))
        await storage.write_graph([addition], None, connection, blocking)
    return holder


def _attempt(storage: Storage, follow: Follow) -> Execution:
    check_choice("follow", follow, get_args(Follow))
    execution = current_execution()
    if execution is None or execution.finished:
        raise ConfigError("follow= works only inside a running job; elsewhere, use after=")
    if step := IN_STEP.get():
        raise ConfigError(f"a replay would lose follow= in the step {step}; use it in the job")
    if not storage.is_shared_with(execution.storage):
        raise ConfigError("follow= cannot add a job to another store than the running job's")
    return execution


def _batch(storage: Storage, batch: Batch | None) -> Batch | None:
    if not isinstance(batch, Batch | None):
        raise ConfigError(f"batch= takes what app.batch() returns, found {batch!r}")
    if batch is not None and not storage.is_shared_with(batch.storage):
        raise ConfigError(f"{batch!r} belongs to another store")
    return batch


def _parents(after: Any, holder: Batch | Execution | None) -> list[JobHandle[object] | Batch]:
    if after is None:
        return []
    is_several = isinstance(after, Iterable) and not isinstance(after, str)
    parents = list(after) if is_several else [after]
    for parent in parents:
        if not isinstance(parent, JobHandle | Batch):
            raise ConfigError(
                f"after= takes job handles and batches, found {parent!r:.80}; "
                "a scheduler's handle(id) makes a handle from an id"
            )
        if isinstance(parent, Batch) and parent.is_open:
            raise ConfigError(
                f"{parent!r} is still open; a job can come after it once its block has ended"
            )
        held_by = parent.held_by if isinstance(parent, JobHandle) else None
        if held_by is not None and held_by is not holder:
            raise ConfigError(
                f"{parent!r} belongs to another open batch, so it is not stored yet"
                if isinstance(held_by, Batch)
                else f"{parent!r} is a follow-up, so only another follow-up can come after it"
            )
        if isinstance(holder, Execution) and held_by is None:
            # A stored job may itself be waiting for the running job, and so for its follow-ups.
            raise ConfigError(
                f"a follow-up can come after only its attempt's other follow-ups, not {parent!r}"
            )
    return parents
