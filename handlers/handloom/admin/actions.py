"""The changes that the command line and the dashboard offer, and reports of what they did."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Unpack

from msgspec import Struct

from handloom._util.text import plural
from handloom.admin.changes import cancel, delete, restart, retry, run_now
from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, graphs, transitions
from handloom.stores.operations.actions import once
from handloom.stores.operations.inspecting.filters import JobFilter, Selection
from handloom.stores.operations.inspecting.jobs import canonical_id, matching
from handloom.stores.operations.inspecting.records import JobRecord
from handloom.stores.records import FINISHED, STATES, UNFINISHED, UNSUCCESSFUL, State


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


_FORGETS = "Finished steps run again, and the messages that were received are forgotten."
CHANGES = {
    "retry": Change(retry, "retried", UNSUCCESSFUL, ("failed",)),
    "restart": Change(restart, "restarted", UNSUCCESSFUL, ("failed",), _FORGETS),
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


def combined(action: str, reports: Sequence[Report]) -> Report:
    """Add up the reports of a bulk change's chunks, of which there may be none."""
    outcomes = Counter({CHANGES[action].done: 0})
    for report in reports:
        outcomes.update(report.outcomes)
    return Report([each for report in reports for each in report.changed], outcomes)


def in_words(outcomes: dict[str, int]) -> str:
    """Name the outcomes that some job met with, or else the first."""
    met = [pair for pair in outcomes.items() if pair[1]] or list(outcomes.items())[:1]
    return " ".join(f"{plural(count, 'job')} {outcome}." for outcome, count in met)


CHUNK = 500
"""The most jobs in one transaction of a bulk change, so that other writers get their turn."""


def chunks(ids: list[str]) -> list[Sequence[str]]:
    return list(common.chunks(ids, CHUNK))
