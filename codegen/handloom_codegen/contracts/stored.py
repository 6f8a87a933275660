"""Reads the unfinished jobs and the triggers of a real store with today's code, running none."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from handloom.app import BaseApp
from handloom.declarations.names import is_marked, unmarked
from handloom.dispatch import envelope
from handloom.dispatch.bindings import JobBinding
from handloom.errors import HandloomError, UnknownJobError
from handloom.jobs.data.attempt import AttemptData
from handloom.jobs.data.injection import inject
from handloom.stores.engine.queries import filled, single
from handloom.stores.operations import inboxes, job_data, steps, triggers
from handloom.stores.operations.common import chunks
from handloom.stores.operations.inspecting import jobs
from handloom.stores.operations.inspecting.indexes import sql
from handloom.stores.records import UNFINISHED, ClaimedJob, ServedJob
from handloom.stores.store import Store
from handloom.worker.steps.readability import why_unreadable

_PAGE = 200
"""How many rows are read at once. They fit in memory even if every job has the largest size."""


@dataclass(frozen=True, slots=True)
class ReadResult:
    subject: str
    error: str | None
    """Why it would fail, if it would."""


_Page: TypeAlias = dict[str, ClaimedJob]
"""Rows as a worker would receive them, each under its name in the report."""


def try_reading(app: BaseApp, store: Store) -> Iterator[ReadResult]:
    bindings = {name: job for job in app._wiring.registry.jobs() for name in job.stored_names}
    served = {name: ServedJob(job.name, job.contract, job.policy) for name, job in bindings.items()}
    for page in chain(_jobs(store), _triggers(store)):
        known = [row for row in page.values() if row.name in bindings]
        store.read_sync(job_data.attach, known, served)
        for subject, row in page.items():
            try:
                _read(app, bindings.get(row.name), row)
                # A worker marks a job before its first step, and a store of 0.1.0 has no records.
                if row.id and is_marked(row.name):
                    _read_run(app, store, bindings[row.name], row.id)
            except HandloomError as error:
                yield ReadResult(subject, str(error))
            else:
                yield ReadResult(subject, None)


def _read(app: BaseApp, job: JobBinding | None, row: ClaimedJob) -> None:
    if job is None:
        raise UnknownJobError("no job has this name, or has it as an alias")
    envelope.read(job, row.context)
    attempt = AttemptData(app._wiring.storage, job, row)
    if job.payload:
        job.payload.loads(attempt.input())
    elif row.payload is not None:
        raise HandloomError("it has a payload, but the job no longer takes one")
    inject(job, attempt.merged)


def _read_run(app: BaseApp, store: Store, job: JobBinding, job_id: str) -> None:
    records, waiting = store.read_sync(steps.load, job_id), store.read_sync(inboxes.filled, job_id)
    if problem := why_unreadable(job, app._wiring.registry.steps, records, waiting):
        raise HandloomError(problem)
    for inbox in sorted(waiting):
        place = 0
        while messages := store.read_sync(inboxes.unreceived, job_id, inbox, place, _PAGE):
            for body in messages.values():
                job.inboxes[inbox].loads(body, f"inboxes.{inbox}")
            place = max(messages)


def _row(job_id: str, name: str, *stored: str | None) -> ClaimedJob:
    payload, context, data, instance, trigger = stored
    return ClaimedJob(
        id=job_id,
        token=0,
        name=name,
        queue="",
        contract="",
        attempt=1,
        created_at=0,
        run_at=0,
        payload=payload,
        context=context,
        data=data,
        instance=instance,
        trigger_name=trigger,
    )


def _jobs(store: Store) -> Iterator[_Page]:
    columns = "id, name, @payload, context, data, instance, trigger_name"
    select = filled(sql.jobs, columns=columns, where="true")
    ids = store.read_sync(lambda: jobs.ids(state=UNFINISHED, oldest_first=True))
    for chunk in chunks(ids, _PAGE):
        rows = store.read_sync(single, select(ids=chunk))
        yield {f"job {id_} ({unmarked(name)})": _row(id_, name, *rest) for id_, name, *rest in rows}


def _triggers(store: Store) -> Iterator[_Page]:
    last = ("", "")
    while page := [
        trigger
        for trigger, _ in store.read_sync(triggers.page, *last, _PAGE)
        if (trigger.job, trigger.name) != last
    ]:
        yield {
            f"trigger {x.name} ({x.job})": _row(
                "", x.job, x.payload, x.context, x.data, x.instance, x.name
            )
            for x in page
        }
        last = (page[-1].job, page[-1].name)
