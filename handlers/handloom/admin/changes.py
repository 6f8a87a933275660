"""Changing jobs. Each takes one id or many, is one transaction, and returns the ids it changed."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Unpack

from msgspec import Struct

from handloom._util.ids import new_id
from handloom._util.text import plural
from handloom.errors import ConfigError, JobNotFoundError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, graphs, inboxes, lifecycle, steps, transitions
from handloom.stores.operations.actions import once
from handloom.stores.operations.inspecting.filters import JobFilter, Selection
from handloom.stores.operations.inspecting.jobs import REVIVED, canonical_id, matching
from handloom.stores.operations.inspecting.records import JobRecord
from handloom.stores.records import FINISHED, STATES, UNFINISHED, State


def retry(ids: str | Collection[str]) -> Operation[list[str]]:
    """Give failed, cancelled or skipped jobs fresh attempts. Return the ids that changed.

    One that uses steps resumes at the step that failed. A job whose parents still keep it from
    running stays skipped, and is not among them.
    """
    return _apply(_retry, ids)


def _retry(ids: list[str]) -> Operation[list[str]]:
    tried = yield from lifecycle.retry(ids)
    standings = yield from lifecycle.outcomes(tried)
    revived = [each for each in tried if standings[each].state not in FINISHED]
    now = yield from common.now()
    entries = [(each, new_id(), 0, "", now, REVIVED, None, None) for each in revived]
    yield transitions.sql.record_attempts(attempts=entries)
    return revived


def restart(ids: str | Collection[str]) -> Operation[list[str]]:
    """As `retry`, but from the beginning: forget the jobs' steps and the messages they received."""
    return _apply(_restart, ids)


def _restart(ids: list[str]) -> Operation[list[str]]:
    revived = yield from _retry(ids)
    yield steps.sql.erase(ids=revived)
    yield steps.sql.erase_progress(ids=revived)
    yield inboxes.sql.erase_received(ids=revived)
    return revived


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

    operation: Callable[[Collection[str]], Operation[list[str]]]
    done: str
    states: tuple[State, ...]
    """The states of the jobs that it changes."""
    usual_states: tuple[State, ...] = ()
    """Those that a filter with no state means, where that is not all of them."""
    warning: str = ""
    """What a confirmation adds to its question."""

    def narrow(self, filters: JobFilter) -> JobFilter:
        """Limit a filter to the jobs that this would change."""
        if filters.get("state") is None:
            return {**filters, "state": self.usual_states or self.states}
        for state in Selection(filters).states:
            if state not in self.states:
                raise ConfigError(self._refusal(f"a job that is {state}"))
        return filters

    def explain(self, job: JobRecord) -> str:
        """Say why this left a job as it was."""
        if job.state in self.states and job.skipped_by:
            parent = job.skipped_by[0]
            kind = "batch" if parent.is_batch else parent.name or "deleted job"
            return f"job {job.id} stays skipped: its parent, {kind} {parent.id}, is {parent.state}"
        return self._refusal(f"job {job.id} is {job.state}, so it")

    def _refusal(self, subject: str) -> str:
        *others, last = self.states
        allowed = f"{', '.join(others)} or {last}" if others else last
        return f"{subject} cannot be {self.done}; only one that is {allowed} can"


_REVIVABLE: tuple[State, ...] = ("failed", "cancelled", "skipped")
_FORGETS = "Finished steps run again, and the messages that were received are forgotten."
CHANGES = {
    "retry": Change(retry, "retried", _REVIVABLE, ("failed",)),
    "restart": Change(restart, "restarted", _REVIVABLE, ("failed",), _FORGETS),
    "run": Change(run_now, "made due", ("scheduled",)),
    "cancel": Change(cancel, "cancelled", UNFINISHED),
    "delete": Change(delete, "deleted", tuple(s for s in STATES if s in FINISHED)),
}

STOPPING = "told to stop, and still running"


class Report(Struct, frozen=True):
    changed: list[str]
    outcomes: dict[str, int]
    """How many of the jobs met with each outcome, by the words that follow "3 jobs"."""


def change(
    action: str, ids: Sequence[str], *, key: str | None = None, **filters: Unpack[JobFilter]
) -> Operation[Report]:
    """Apply one of `CHANGES` to those of the jobs that match the filters, and say what happened.

    A repeat with the same `key` within an hour changes nothing, and gives the first report.
    """
    if action not in CHANGES:
        raise ConfigError(f"there is no action {action!r}; there are {', '.join(CHANGES)}")
    return once(key, _change(CHANGES[action], {canonical_id(i) for i in ids}, filters), Report)


def _change(how: Change, ids: set[str], filters: JobFilter) -> Operation[Report]:
    # The locks keep a job from changing between the look at it and the change.
    yield from graphs.lock()
    states = {row.id: row.state for row in (yield from transitions.lock_rows(ids))}
    fitting = yield from matching([i for i in states if states[i] in how.states], filters)
    changed = yield from how.operation(fitting)
    stopping = sum(states[each] == "running" for each in changed)
    outcomes = {
        how.done: len(changed) - stopping,
        STOPPING: stopping,
        "still skipped because of a parent": len(fitting) - len(changed),
        "left unchanged": len(ids) - len(fitting),
    }
    return Report(changed, outcomes)


def in_words(outcomes: dict[str, int]) -> str:
    """Name the outcomes that some job met with, or else the first."""
    met = [pair for pair in outcomes.items() if pair[1]] or list(outcomes.items())[:1]
    return " ".join(f"{plural(count, 'job')} {outcome}." for outcome, count in met)


CHUNK = 500
"""The most jobs in one transaction of a bulk change, so that other writers get their turn."""


def chunks(ids: list[str]) -> list[Sequence[str]]:
    return list(common.chunks(ids, CHUNK))
