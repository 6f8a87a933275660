"""Changing jobs. Each takes one id or many, is one transaction, and returns the ids it changed."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from handloom.errors import ConfigError, JobNotFoundError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, lifecycle
from handloom.stores.operations.inspecting.filters import JobFilter, Selection
from handloom.stores.operations.inspecting.jobs import canonical_id
from handloom.stores.operations.inspecting.records import JobSummary
from handloom.stores.records import FINISHED, STATES, UNFINISHED, State


def retry(ids: str | Collection[str]) -> Operation[list[str]]:
    """Give failed, cancelled or skipped jobs fresh attempts. Return the ids that changed."""
    return _apply(lifecycle.retry, ids)


def run_now(ids: str | Collection[str]) -> Operation[list[str]]:
    """Make scheduled jobs due at once. Return the ids that changed."""
    return _apply(lifecycle.run_now, ids)


def cancel(ids: str | Collection[str]) -> Operation[list[str]]:
    """Cancel unfinished jobs; a running one is told to stop. Return the ids that changed."""
    return _apply(lifecycle.cancel, ids)


def delete(ids: str | Collection[str]) -> Operation[list[str]]:
    """Delete finished jobs and their history. Return the ids that are gone."""
    return _apply(lifecycle.delete, ids)


def _apply(
    change: Callable[[list[str]], Operation[list[str]]], ids: str | Collection[str]
) -> Operation[list[str]]:
    if not isinstance(ids, str):
        # The store may run this again, and an iterator would then be empty.
        if not isinstance(ids, Collection):
            raise TypeError(f"give an id or a list of ids, not a {type(ids).__name__}")
        return (yield from change([canonical_id(each) for each in ids]))
    one = [canonical_id(ids)]
    changed = yield from change(one)
    if not changed and not (yield from lifecycle.outcomes(one)):
        raise JobNotFoundError(ids)
    return changed


class Change(NamedTuple):
    """What the command line and the dashboard need to know to offer a change."""

    method: str
    """Its name on `app.admin`."""
    done: str
    states: tuple[State, ...]
    """The states of the jobs that it changes."""
    usual_states: tuple[State, ...] = ()
    """Those that a filter with no state means, where that is not all of them."""

    def narrow(self, filters: JobFilter) -> JobFilter:
        """Limit a filter to the jobs that this would change."""
        if filters.get("state") is None:
            return {**filters, "state": self.usual_states or self.states}
        for state in Selection(filters).states:
            if state not in self.states:
                raise ConfigError(self._refusal(f"a job that is {state}"))
        return filters

    def explain(self, job: JobSummary) -> str:
        """Say why this left a job as it was."""
        return self._refusal(f"job {job.id} is {job.state}, so it")

    def _refusal(self, subject: str) -> str:
        *others, last = self.states
        allowed = f"{', '.join(others)} or {last}" if others else last
        return f"{subject} cannot be {self.done}; only one that is {allowed} can"


CHANGES = {
    "retry": Change("retry", "retried", ("failed", "cancelled", "skipped"), ("failed",)),
    "run": Change("run_now", "made due", ("scheduled",)),
    "cancel": Change("cancel", "cancelled", UNFINISHED),
    "delete": Change("delete", "deleted", tuple(s for s in STATES if s in FINISHED)),
}

CHUNK = 500
"""The most jobs in one transaction of a bulk change, so that other writers get their turn."""


def chunks(ids: list[str]) -> list[Sequence[str]]:
    return list(common.chunks(ids, CHUNK))
