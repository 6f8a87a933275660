"""Reading jobs: one, a page, a list, or how many."""

import re
from collections.abc import Sequence
from typing import Any, Unpack

from handloom._util.micros import to_datetime, to_datetime_or_none
from handloom.declarations.names import unmarked
from handloom.errors import ConfigError, JobNotFoundError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import common, progress, transitions
from handloom.stores.operations.inspecting import indexes
from handloom.stores.operations.inspecting.filters import JobFilter, Selection
from handloom.stores.operations.inspecting.indexes import UNLIMITED, Key, completed, sql
from handloom.stores.operations.inspecting.records import (
    Attempt,
    JobRecord,
    JobSummary,
    Names,
    Page,
    Parent,
    Revival,
)
from handloom.stores.records import STATES

WINDOW = 1000
"""The most jobs that one page looks through for what no index answers, by default."""

REVIVED = "revived"
"""The outcome of a row in a job's history that stands for an operator's retry."""

ABANDONED = (
    "state = 'running' AND worker NOT IN"
    " (SELECT w.id FROM handloom_workers AS w WHERE w.expires_at > :now)"
)
"""The condition that a running job's worker has lost its lease."""

_PARENTS_NAMED = 10

# The SQL for each field of a record.
_SUMMARY = {
    **{name: name for name in ("id", "name", "state", "queue", "priority", "attempt")},
    **{name: name for name in ("max_attempts", "batch_id", "error", "cancel_requested")},
    **{name: name for name in ("created_at", "tick_at", "started_at", "finished_at")},
    "scheduled_at": "run_at",
    "progress": "progress",
    "group": "group_key",
    "trigger": "trigger_name",
    "waiting_for_code": "lane",
    "abandoned": ABANDONED,
    "preview": "substr(@payload, 1, 160)",
}
_RECORD = {
    **_SUMMARY,
    **{name: f"CAST({name} AS text)" for name in ("context", "data", "result")},
    "instance": "instance",
    "unique": "unique_key",
    "expires_at": "coalesce(expires_at,"
    " CASE WHEN state <> 'waiting' THEN run_at + expires_after END)",
    "payload": "@payload",
}
_TIMES = [name for name in _RECORD if name.endswith("_at")]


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
    selection, limit = Selection(filters), checked_limit(limit)
    after = Key.parse(cursor) if cursor else None
    index = yield from indexes.best_for(selection, after)
    stop = None
    if reach is not None and not index.answers_all:
        stop = yield from index.step(checked_limit(reach), after, oldest_first)
    keys = yield from index.keys(limit + 1, after, oldest_first, stop=stop)
    last = keys[limit - 1] if len(keys) > limit else stop
    rows = yield from _rows(_SUMMARY, [key.id for key in keys[:limit]], selection)
    scanned = indexes.share(reach, len(index.runs)) if reach and stop and last is stop else 0
    return Page([JobSummary(**row) for row in rows], str(last) if last else None, scanned)


def ids(
    *, limit: int | None = None, oldest_first: bool = False, **filters: Unpack[JobFilter]
) -> Operation[list[str]]:
    """Return the ids of all the jobs that match, for `retry`, `cancel` or `delete`."""
    wanted = UNLIMITED if limit is None else checked_limit(limit)
    index = yield from indexes.best_for(Selection(filters))
    return [key.id for key in (yield from index.keys(wanted, None, oldest_first))]


def matching(job_ids: Sequence[str], filters: JobFilter) -> Operation[list[str]]:
    """Return those of the jobs that match."""
    selection = Selection(filters)
    query = completed(sql.jobs, columns="id", where=selection.conditions())
    return [id_ for [id_] in (yield query(ids=list(job_ids), **selection.parameters))]


def listing(
    *, limit: int | None = 100, oldest_first: bool = False, **filters: Unpack[JobFilter]
) -> Operation[list[JobRecord]]:
    """Return the latest `limit` jobs that match, or with `limit=None` all of them."""
    found = yield from ids(limit=limit, oldest_first=oldest_first, **filters)
    return (yield from _records(found, Selection(filters)))


def counts(*, cap: int | None = None, **filters: Unpack[JobFilter]) -> Operation[dict[str, int]]:
    """Map every state to its number of jobs. Exact, unless `cap` says where to stop counting."""
    limit = UNLIMITED if cap is None else checked_limit(cap)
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
    return Names(sorted({unmarked(x.name) for x in lanes}), sorted({x.queue for x in lanes}))


def history(job_id: str) -> Operation[tuple[list[Attempt], list[Revival]]]:
    """Return a job's attempts and the retries by an operator, both oldest first."""
    attempts: list[Attempt] = []
    revivals = []
    for number, worker, start, end, *ending in (yield transitions.sql.history.alone(id=job_id)):
        entry = Attempt(number, worker, to_datetime(start), to_datetime_or_none(end), *ending)
        if entry.outcome == REVIVED:
            revivals.append(Revival(entry.started_at, len(attempts)))
        else:
            attempts.append(entry)
    return attempts, revivals


def _skipped_by(job_id: str) -> Operation[list[Parent]]:
    rows = yield sql.blockers(id=job_id, limit=_PARENTS_NAMED)
    return [
        Parent(id_, name and unmarked(name), state, bool(is_batch))
        for id_, name, state, is_batch in rows
    ]


def _rows(
    columns: dict[str, str], job_ids: list[str], selection: Selection
) -> Operation[list[dict[str, Any]]]:
    """Read jobs in the order of their ids, less any that stopped matching a moment ago."""
    query = completed(sql.jobs, columns=", ".join(columns.values()), where=selection.conditions())
    found = {}
    for row in (yield query(ids=job_ids, **selection.parameters)):
        job = dict(zip(columns, row, strict=True))
        job["name"] = unmarked(job["name"])
        job["waiting_for_code"] = bool(common.refused_by(job["waiting_for_code"]))
        job["progress"] = progress.decode(job["progress"])
        for name in ("cancel_requested", "abandoned"):
            job[name] = bool(job[name])
        for name in filter(job.__contains__, _TIMES):
            job[name] = to_datetime_or_none(job[name])
        found[job["id"]] = job
    return [found[id_] for id_ in job_ids if id_ in found]


def _records(job_ids: list[str], selection: Selection) -> Operation[list[JobRecord]]:
    records = []
    for row in (yield from _rows(_RECORD, job_ids, selection)):
        row["attempts"], row["revivals"] = yield from history(row["id"])
        row["errors"] = [attempt.error for attempt in row["attempts"] if attempt.error]
        row["skipped_by"] = (yield from _skipped_by(row["id"])) if row["state"] == "skipped" else []
        records.append(JobRecord(**row))
    return records


def checked_limit(limit: int) -> int:
    if not isinstance(limit, int) or limit < 1:
        raise ConfigError(f"a limit should be a whole number from 1 up, found {limit!r}")
    return min(limit, UNLIMITED)
