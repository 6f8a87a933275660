"""One job's records: read once as an attempt begins, and written one by one."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar, cast

from handloom.jobs.cancellation import JobInterrupted
from handloom.jobs.steps import StepLimitError
from handloom.stores.engine.queries import Operation
from handloom.stores.errors import ForeignConnectionError, StoreBusyError, StoreUnavailableError
from handloom.stores.operations import inboxes, steps
from handloom.stores.operations.steps import Kind, Recording, StepRecord
from handloom.worker.attempt import RunningAttempt
from handloom.worker.steps.readability import why_unreadable

T = TypeVar("T")

MAX_CALLS = 250_000
MAX_CHARACTERS = 256 * 1024 * 1024
"""Of one job's requests, results and tracebacks. A replay holds all of them in memory."""

_OUTAGE_PAUSE = 0.25


class Journal:
    def __init__(self, attempt: RunningAttempt) -> None:
        self._attempt = attempt
        self._job = attempt.job
        self._storage = attempt.storage
        self._store = attempt.storage.store
        self.records: list[StepRecord] = []
        """Those of earlier runs."""
        self._calls = self._characters = 0

    def now(self) -> int:
        # A worker's idea of the store's time lags a little, but the job was due at its claim.
        return max(self._store.now(), self._job.run_at)

    async def load(self) -> str | None:
        """Read the records, and say what this code would misread in them, if anything."""
        attempt, job = self._attempt, self._job
        binding, known = attempt.binding, attempt.wiring.registry.steps

        def read() -> Operation[tuple[list[StepRecord], set[str]]]:
            return (yield from steps.load(job.id)), (yield from inboxes.filled(job.id))

        records, filled = await self._outlasting(partial(self._storage.read, read, False), False)
        if problem := why_unreadable(binding, known, records, filled):
            return problem
        self.records = records
        self._calls = records[-1].position if records else 0
        self._characters = sum(record.size for record in records)
        restated = binding.stored_name, binding.contract
        if binding.uses_steps and (job.name, job.contract) != restated:
            await self._run(partial(steps.adopt, job, *restated), False)
        return None

    def begin(self, place: str, kind: Kind, name: str, failed: StepRecord | None) -> StepRecord:
        """Return the record for a call that is made afresh, which is not stored yet."""
        if failed:
            place, name, position = failed.place, failed.name, failed.position
        else:
            self._check_room()
            position = self._calls = self._calls + 1
        return StepRecord(place, kind, name, position, started_at=self.now())

    def _check_room(self) -> None:
        if self._calls >= MAX_CALLS:
            limit = f"{MAX_CALLS:,} calls to steps, sleeps and inboxes"
        elif self._characters >= MAX_CHARACTERS:
            limit = f"{MAX_CHARACTERS:,} characters of requests and results"
        else:
            return
        raise StepLimitError(
            f"{self._attempt.binding.name} has reached the limit of {limit} for one job; "
            "do more in each step, pass ids, or enqueue another job for the rest"
        )

    async def write(self, record: StepRecord, blocking: bool) -> StepRecord:
        """Store a record durably, and return the one that stands."""

        async def write() -> StepRecord | None:
            executor, task = self._store.executor, Recording(self._job, record)
            standing = executor.run_sync(task) if blocking else await executor.run(task)
            return cast("StepRecord | None", standing)

        return self._counted(await self._outlasting(write, blocking))

    async def write_within(self, connection: object, record: StepRecord, blocking: bool) -> bool:
        """Write a record in a step's own transaction, and return whether that is on the store."""
        if (connection := await self._storage.joined(connection, blocking)) is None:
            return False
        write = steps.write(self._job, record)
        try:
            self._held(await self._store.borrower.run(connection, write, blocking))
        except ForeignConnectionError:
            return False
        return True

    async def confirm(self, record: StepRecord, blocking: bool) -> StepRecord:
        """After `write_within`, store `record` unless that transaction was committed."""
        find = partial(self._storage.read, partial(steps.find, self._job, record), blocking)
        found = await self._outlasting(find, blocking)
        if found and found.state == "succeeded":
            return self._counted(found)
        return await self.write(record, blocking)

    async def receive(self, call: StepRecord, blocking: bool) -> StepRecord:
        receive = partial(inboxes.receive, self._job, call, self.now())
        return self._counted(await self._run(receive, blocking))

    async def filled_inboxes(self) -> set[str]:
        return await self._store.read(inboxes.filled, self._job.id)

    async def _run(self, operation: Callable[[], Operation[T]], blocking: bool) -> T:
        write = partial(self._storage.write, operation, None, blocking)
        return await self._outlasting(write, blocking)

    async def _outlasting(self, ask: Callable[[], Awaitable[T]], blocking: bool) -> T:
        """Try through an outage for as long as the lease holds, so that no step runs in vain."""
        while True:
            try:
                return await ask()
            except StoreBusyError:
                raise  # The lock may be the job's own, which no waiting would free.
            except StoreUnavailableError:
                self._attempt.cancellation.raise_if_set()
            if blocking:
                time.sleep(_OUTAGE_PAUSE)
            else:
                await asyncio.sleep(_OUTAGE_PAUSE)

    def _counted(self, standing: StepRecord | None) -> StepRecord:
        record = self._held(standing)
        if record.state != "waiting":
            self._characters += record.size
        return record

    def _held(self, standing: StepRecord | None) -> StepRecord:
        if standing is None:
            self._attempt.interrupt("lease lost")
            self._attempt.cancellation.noticed = True
            raise JobInterrupted("lease lost")
        return standing
