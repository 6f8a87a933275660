"""The record of each call that a job has made to a step, to `sleep` or to an inbox."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, groupby, starmap
from typing import Literal, Self, TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from handloom.stores.engine.queries import Operation, Queries, Statement
from handloom.stores.engine.tasks import Task
from handloom.stores.operations import common
from handloom.stores.records import ClaimedJob

sql = Queries("steps")

Kind: TypeAlias = Literal["step", "sleep", "receive"]


class StepRecord(Struct, gc=False):
    """A row of `handloom_steps`, whose migration says what each column means."""

    place: str
    kind: Kind
    name: str
    """Of the step or the inbox."""
    position: int
    state: Literal["waiting", "succeeded", "failed"] = "waiting"
    """A sleep stays `waiting`, and is over once `wakes_at` has passed."""
    attempts: int = 0
    started_at: int = 0
    finished_at: int | None = None
    wakes_at: int | None = None
    resumes_here: bool = False
    contract: str = ""
    error_type: str | None = None
    error: str | None = None
    traceback: str | None = None
    request: str | None = None
    result: str | None = None

    @property
    def size(self) -> int:
        return len(self.request or "") + len(self.result or "") + len(self.traceback or "")


class Recording(Task):
    """A `write` on the store's own connection. Those that wait together share one commit."""

    shares_commit = True

    def __init__(self, job: ClaimedJob, record: StepRecord) -> None:
        super().__init__(partial(write, job, record, alone=True))
        self.entry = job, record

    @classmethod
    def start_together(cls, tasks: Sequence[Self]) -> Operation[list[StepRecord | None]]:
        entries = [task.entry for task in tasks]
        sizes = accumulate(record.size for _, record in entries)
        standing: list[StepRecord | None] = []
        for _, part in groupby(entries, lambda _: next(sizes) // common.MOST_CHARACTERS):
            standing += yield from _write(list(part), alone=True)
        return standing


def load(job_id: str) -> Operation[list[StepRecord]]:
    """Return a job's records, in the order in which their calls were first made."""
    return list(starmap(StepRecord, (yield sql.load.alone(id=job_id))))


def write(
    job: ClaimedJob, record: StepRecord, *, alone: bool = False
) -> Operation[StepRecord | None]:
    """Return the record that now stands, or None if the claim is lost. A finished one stays."""
    [standing] = yield from _write([(job, record)], alone=alone)
    return standing


def _write(
    entries: Sequence[tuple[ClaimedJob, StepRecord]], *, alone: bool
) -> Operation[list[StepRecord | None]]:
    rows = [(job.id, job.token, *astuple(record)) for job, record in entries]
    # The application's connections give no count, and so always look.
    if (yield Statement(sql.write, {"records": rows}, alone)) == [(len(rows),)]:
        return [record for _, record in entries]
    standing = []
    for job, record in entries:
        standing.append((yield from find(job, record)))
    return standing


def find(job: ClaimedJob, call: StepRecord) -> Operation[StepRecord | None]:
    """Return what is stored of a call, as long as the claim holds."""
    rows = yield sql.find.alone(id=job.id, token=job.token, position=call.position)
    return StepRecord(*rows[0]) if rows else None


def adopt(job: ClaimedJob, name: str, contract: str) -> Operation[None]:
    """Restate a job that other code enqueued, so that such code does not take it for its own."""
    yield sql.adopt.alone(id=job.id, token=job.token, name=name, contract=contract)


def resume_at(job_id: str, calls: Sequence[StepRecord]) -> Operation[None]:
    for call in calls:
        yield sql.resume_at(id=job_id, position=call.position)
