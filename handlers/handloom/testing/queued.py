"""What is in the store, as a test compares it and as a failed assertion shows it."""

from datetime import datetime, timedelta
from typing import NamedTuple

from handloom.app import BaseApp
from handloom.dispatch import envelope
from handloom.dispatch.bindings import JobBinding
from handloom.stores.operations.inspecting.records import JobRecord
from handloom.stores.records import FINISHED, UNFINISHED

_SHOWN = 30


class Queued(NamedTuple):
    job: JobBinding
    state: str
    payload: object
    delay: timedelta
    """From now until it is due."""
    context: dict[str, object]

    def __str__(self) -> str:
        facts = [self.state, *([f"due in {self.delay}"] if self.delay else [])]
        facts += [f"context {self.context!r}"] if self.context else []
        payload = repr(self.payload) if self.job.payload else ""
        return f"{self.job.handler.__name__}({payload})  [{', '.join(facts)}]"


def read(app: BaseApp, now: datetime, job: JobBinding | None, finished: bool) -> list[Queued]:
    """Return jobs in the order of their enqueueing, decoded as a worker would decode them."""
    states = None if finished else UNFINISHED
    records = app.admin.list_sync(name=job.name if job else None, state=states, limit=None)
    return [_decoded(app, now, record) for record in sorted(records, key=lambda each: each.id)]


def _decoded(app: BaseApp, now: datetime, record: JobRecord) -> Queued:
    job = app._wiring.registry.job(record.name)
    payload = job.payload.loads(record.payload) if job.payload and record.payload else None
    snapshots = envelope.read(job, record.context) if record.context else []
    delay = timedelta() if record.state in FINISHED else max(record.scheduled_at - now, timedelta())
    return Queued(job, record.state, payload, delay, {each.key: value for each, value in snapshots})


def listing(jobs: list[Queued]) -> str:
    lines = [*map(str, jobs[:_SHOWN])]
    lines += [f"and {len(jobs) - _SHOWN} more"] if len(jobs) > _SHOWN else []
    return "\n  ".join(["The store holds:", *lines]) if jobs else "The store is empty."
