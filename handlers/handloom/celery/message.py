"""A task's one argument, as JSON text: a job, or a list of the jobs of one `enqueue_many`."""

from typing import Self

import msgspec

from handloom.declarations.names import unmarked
from handloom.jobs.outcome import Outcome, OutcomeKind
from handloom.stores.records import ClaimedJob, NewJob
from handloom.worker.unreported import WorkerLost


class Killing(msgspec.Struct, forbid_unknown_fields=True):
    """The outcome of an attempt whose process was killed."""

    kind: OutcomeKind
    delay: float
    cause: float | str
    """The seconds of the hard time limit, or else what Celery said of the process's death."""

    def outcome(self) -> Outcome:
        if self.kind == "released":
            return Outcome(self.kind, reason="its process died")
        if isinstance(self.cause, str):
            return Outcome(self.kind, error=WorkerLost(self.cause), delay=self.delay)
        late = TimeoutError(f"it passed Celery's hard time limit of {self.cause:g}s")
        return Outcome(self.kind, error=late, delay=self.delay)


class Message(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A stored format. A worker leaves one with a field that it does not know for newer code."""

    id: str
    name: str
    queue: str
    contract: str
    attempt: int
    created_at: int
    run_at: int
    payload: str | None = None
    context: str | None = None
    data: str | None = None
    trace: str | None = None
    losses: int = 0
    """How many processes have died, or given it back, while they held it."""
    expires_at: int | None = None
    """Only until its first attempt."""
    killing: Killing | None = None
    """With this, the message is only a report for the job's listeners."""

    @classmethod
    def of(cls, row: NewJob, now: int) -> Self:
        run_at = now + row.delay if row.run_at is None else row.run_at
        carried = row.payload, row.context, row.data, row.trace
        message = cls(row.id, unmarked(row.name), row.queue, row.contract, 1, now, run_at, *carried)
        after = row.expires_after
        message.expires_at = row.expires_at if after is None else run_at + after
        return message

    def claimed(self) -> ClaimedJob:
        fields = msgspec.structs.asdict(self)
        del fields["expires_at"], fields["killing"]
        return ClaimedJob(token=0, **fields)


decode = msgspec.json.Decoder[Message | list[Message]](Message | list[Message]).decode
