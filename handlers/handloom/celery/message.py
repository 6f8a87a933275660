"""A job on the broker: the one argument of its task, as JSON text."""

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

    @classmethod
    def of(cls, row: NewJob, now: int) -> Self:
        run_at = now + row.delay if row.run_at is None else row.run_at
        carried = row.payload, row.context, row.data, row.trace
        return cls(row.id, row.name, row.queue, row.contract, 1, now, run_at, *carried)

    def claimed(self) -> ClaimedJob:
        return ClaimedJob(token=0, **msgspec.structs.asdict(self))
