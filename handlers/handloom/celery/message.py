"""A task's one argument, as JSON text: a job, or a list of the jobs of one `enqueue_many`."""

from typing import Self

import msgspec

from handloom.declarations.names import unmarked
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
    expires_at: int | None = None
    """Only until its first attempt."""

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
        del fields["expires_at"]
        return ClaimedJob(token=0, **fields)


decode = msgspec.json.Decoder[Message | list[Message]](Message | list[Message]).decode
