"""Changing jobs. Each takes one id or many, is one transaction, and returns the ids it changed."""

from collections.abc import Callable, Collection

from handloom._util.ids import new_id
from handloom.errors import JobNotFoundError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, inboxes, lifecycle, steps, transitions
from handloom.stores.operations.inspecting.jobs import REVIVED, canonical_id
from handloom.stores.records import FINISHED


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
