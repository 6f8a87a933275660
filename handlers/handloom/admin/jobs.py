"""Reading jobs: one, a page, a list, or how many."""

import re
from collections.abc import Sequence
from typing import Any, Unpack

from handloom._util.micros import to_datetime, to_datetime_or_none
from handloom.admin import indexes
from handloom.admin.filters import JobFilter, Selection
from handloom.admin.indexes import UNLIMITED, Key
from handloom.admin.records import Attempt, JobRecord, JobSummary, Names, Page
from handloom.admin.sql import filled, sql
from handloom.errors import ConfigError, JobNotFoundError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, lifecycle
from handloom.stores.records import STATES
from handloom.stores.records import Attempt as StoredAttempt

WINDOW = 1000
"""The most jobs that one page looks through for what no index answers, by default."""

# Both are in the order of their record's fields.
_SUMMARY = (
    "id, name, state, queue, priority, attempt, max_attempts, group_key, batch_id, trigger_name, "
    "error, lane LIKE 'refused %', cancel_requested, substr(@payload, 1, 160), "
    "created_at, run_at, tick_at, started_at, finished_at"
)
_RECORD = (
    f"{_SUMMARY}, instance, unique_key, @payload, "
    "CAST(context AS text), CAST(data AS text), CAST(result AS text)"
)


def canonical_id(job_id: str) -> str:
    """Ids are UUIDs, which other tools print with hyphens or in capitals."""
    digits = str(job_id).strip().replace("-", "").lower()
    if not re.fullmatch("[0-9a-f]{32}", digits):
        raise JobNotFoundError(job_id)
    return digits


def get(job_id: str) -> Operation[JobRecord]:
    """Return all that is stored about a job, or raise `JobNotFoundError`."""
    for record in (yield from _records([canonical_id(job_id)], Selection({}))):
        return record
    raise JobNotFoundError(job_id)


def page(
    *,
    limit: int = 50,
    cursor: str | None = None,
    oldest_first: bool = False,
    reach: int | None = WINDOW,
    **filters: Unpack[JobFilter],
) -> Operation[Page]:
    """Return up to `limit` summaries and a cursor, in a time that does not grow with the store.

    For what no index answers it looks through at most `reach` jobs, so a page may be short, or
    empty, and yet have a `next`. With `reach=None` it looks until the page is full.
    """
    selection, limit = Selection(filters), _checked(limit)
    after = Key.parse(cursor) if cursor else None
    index = yield from indexes.best_for(selection, after)
    stop = None
    if reach is not None and not index.answers_all:
        stop = yield from index.step(_checked(reach), after, oldest_first)
    keys = yield from index.keys(limit + 1, after, oldest_first, stop=stop)
    last = keys[limit - 1] if len(keys) > limit else stop
    rows = yield from _rows(_SUMMARY, [key.id for key in keys[:limit]], selection)
    return Page([JobSummary(*row) for row in rows], str(last) if last else None)


def ids(
    *, limit: int | None = None, oldest_first: bool = False, **filters: Unpack[JobFilter]
) -> Operation[list[str]]:
    """Return the ids of all the jobs that match, for `retry`, `cancel` or `delete`."""
    wanted = UNLIMITED if limit is None else _checked(limit)
    index = yield from indexes.best_for(Selection(filters))
    return [key.id for key in (yield from index.keys(wanted, None, oldest_first))]


def listing(
    *, limit: int | None = 100, oldest_first: bool = False, **filters: Unpack[JobFilter]
) -> Operation[list[JobRecord]]:
    """Return the latest `limit` jobs that match, or with `limit=None` all of them."""
    found = yield from ids(limit=limit, oldest_first=oldest_first, **filters)
    return (yield from _records(found, Selection(filters)))


def counts(*, cap: int | None = None, **filters: Unpack[JobFilter]) -> Operation[dict[str, int]]:
    """Map every state to its number of jobs. Exact, unless `cap` says where to stop counting."""
    limit = UNLIMITED if cap is None else _checked(cap)
    selection = Selection(filters)
    found: dict[str, int] = dict.fromkeys(STATES, 0)
    if not selection.values:
        rows = yield sql.counts(states=[[state] for state in STATES], limit=limit)
        return found | dict(rows)
    for state in selection.states:
        index = yield from indexes.best_for(Selection({**filters, "state": state}))
        found[state] = yield from index.count(limit)
    return found


def names() -> Operation[Names]:
    """Return the job names and the queues that stored jobs have."""
    lanes = yield from common.survey(*STATES)
    return Names(sorted({lane.name for lane in lanes}), sorted({lane.queue for lane in lanes}))


def _rows(columns: str, job_ids: list[str], selection: Selection) -> Operation[list[list[Any]]]:
    """Read jobs in the order of their ids, less any that stopped matching a moment ago."""
    query = filled(sql.jobs, columns=columns, where=selection.conditions())
    rows = {row[0]: row for row in (yield query(ids=job_ids, **selection.values))}
    return [_converted(rows[id_]) for id_ in job_ids if id_ in rows]


def _converted(row: Sequence[Any]) -> list[Any]:
    flags, times = map(bool, row[11:13]), map(to_datetime_or_none, row[14:19])
    return [*row[:11], *flags, row[13], *times, *row[19:]]


def _records(job_ids: list[str], selection: Selection) -> Operation[list[JobRecord]]:
    records = []
    for row in (yield from _rows(_RECORD, job_ids, selection)):
        attempts = [_attempt(each) for each in (yield from lifecycle.history(row[0]))]
        row += [attempts, [attempt.error for attempt in attempts if attempt.error]]
        records.append(JobRecord(*row))
    return records


def _attempt(stored: StoredAttempt) -> Attempt:
    number, worker, started, finished, outcome, error, traceback = stored
    times = to_datetime(started), to_datetime_or_none(finished)
    return Attempt(number, worker, *times, outcome, error, traceback)


def _checked(limit: int) -> int:
    if not isinstance(limit, int) or limit < 1:
        raise ConfigError(f"a limit should be a whole number from 1 up, found {limit!r}")
    return min(limit, UNLIMITED)
