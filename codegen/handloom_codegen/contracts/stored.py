"""Reads the unfinished jobs and the triggers of a real store with today's code, running none."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from handloom.admin import jobs
from handloom.admin.sql import filled, sql
from handloom.app import BaseApp
from handloom.data.attempt import AttemptData
from handloom.data.injection import inject
from handloom.dispatch import envelope
from handloom.dispatch.bindings import JobBinding
from handloom.errors import HandloomError, UnknownJobError
from handloom.stores import job_data, triggers
from handloom.stores.queries import Operation
from handloom.stores.records import FINISHED, STATES, ClaimedJob
from handloom.stores.store import Store

_PAGE = 200
"""Rows to a read: few enough to hold in memory though each were as large as a job may be."""

_UNFINISHED = [state for state in STATES if state not in FINISHED]


@dataclass(frozen=True, slots=True)
class Verdict:
    subject: str
    error: str | None
    """Why it would fail, if it would."""


@dataclass(frozen=True, slots=True)
class _Row:
    subject: str
    name: str
    payload: str | None
    context: str | None
    data: str | None
    instance: str | None
    trigger: str | None


def try_reading(app: BaseApp, store: Store) -> Iterator[Verdict]:
    bindings = {name: job for job in app.registry.jobs() for name in job.names}

    @lru_cache(maxsize=_PAGE)
    def configured(job: JobBinding, instance: str | None) -> job_data.StoredData | None:
        key = (job.name, instance)
        return store.read_sync(job_data.load, {key: job.names}).get(key)

    def read(row: _Row) -> None:
        if (job := bindings.get(row.name)) is None:
            raise UnknownJobError("no job has this name, or has it as an alias")
        envelope.read(job, row.context)
        claimed = ClaimedJob("", 0, row.name, "", "", 1, 0, 0, row.payload, row.context)
        claimed.data, claimed.instance, claimed.trigger_name = row.data, row.instance, row.trigger
        attempt = AttemptData(app, job, claimed, configured(job, row.instance))
        if job.payload:
            job.payload.loads(attempt.input()[0])
        elif row.payload is not None:
            raise HandloomError("it has a payload, but the job no longer takes one")
        inject(job, attempt.merged)

    for row in chain(_jobs(store), _triggers(store)):
        try:
            read(row)
        except HandloomError as error:
            yield Verdict(row.subject, str(error))
        else:
            yield Verdict(row.subject, None)


def _jobs(store: Store) -> Iterator[_Row]:
    ids = store.read_sync(lambda: jobs.ids(state=_UNFINISHED, oldest_first=True))
    for start in range(0, len(ids), _PAGE):
        yield from store.read_sync(_job_rows, ids[start : start + _PAGE])


def _job_rows(ids: list[str]) -> Operation[list[_Row]]:
    columns = "id, name, payload, context, data, instance, trigger_name"
    rows = yield filled(sql.jobs, columns=columns, where="true")(ids=ids)
    return [_Row(f"job {id_} ({name})", name, *rest) for id_, name, *rest in rows]


def _triggers(store: Store) -> Iterator[_Row]:
    last = ("", "")
    while page := [
        trigger
        for trigger, _ in store.read_sync(triggers.page, *last, _PAGE)
        if (trigger.job, trigger.name) != last
    ]:
        for x in page:
            subject = f"trigger {x.name} ({x.job})"
            yield _Row(subject, x.job, x.payload, x.context, x.data, x.instance, x.name)
        last = (page[-1].job, page[-1].name)
