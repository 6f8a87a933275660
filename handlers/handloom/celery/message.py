"""A task's one argument, as JSON text: a job, or a list of the jobs of one `enqueue_many`."""

from typing import Self

import msgspec

from handloom.stores.records import ClaimedJob, NewJob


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

    @classmethod
    def of(cls, row: NewJob, now: int) -> Self:
        run_at = now + row.delay if row.run_at is None else row.run_at
        carried = row.payload, row.context, row.data, row.trace
        return cls(row.id, row.name, row.queue, row.contract, 1, now, run_at, *carried)

    def claimed(self) -> ClaimedJob:
        return ClaimedJob(token=0, **msgspec.structs.asdict(self))


decode = msgspec.json.Decoder[Message | list[Message]](Message | list[Message]).decode
