"""Tells of the attempts whose own process could not: it crashed, froze or had to be ended."""

import asyncio
import logging
from collections.abc import Mapping
from contextvars import Context

from handloom.dispatch.bindings import JobBinding
from handloom.errors import HandloomError
from handloom.jobs.outcome import Outcome
from handloom.jobs.wiring import Wiring
from handloom.stores.errors import StoreError, StoreUnavailableError
from handloom.stores.operations import endings
from handloom.stores.session import Session
from handloom.worker import crowd
from handloom.worker.attempt import RunningAttempt
from handloom.worker.pipeline import Pipeline

log = logging.getLogger("handloom.worker")

POLL = 1.0


class WorkerLost(HandloomError):
    """The worker died or froze while it held the job."""


class UnreportedEndings:
    """The store keeps each such ending until a worker that serves the job has told of it."""

    def __init__(
        self,
        wiring: Wiring,
        bindings: Mapping[str, JobBinding],
        session: Session,
        pipeline: Pipeline,
    ) -> None:
        self._wiring = wiring
        self._bindings = bindings
        self._session = session
        self._pipeline = pipeline
        self._telling = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._keep_telling(), context=Context())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _keep_telling(self) -> None:
        while True:
            await self.tell()
            await asyncio.sleep(crowd.time_to_next_turn(POLL, self._session.chores.peers))

    async def tell(self) -> None:
        store, names = self._wiring.storage.store, list(self._bindings)
        async with self._telling:
            try:
                while await store.read(endings.are_waiting, names):
                    if not (taken := await store.run(endings.take, self._session.served)):
                        break
                    for ending in taken:
                        await asyncio.create_task(self._tell_of(ending), context=Context())
                    await store.run(endings.forget, taken)
            except StoreUnavailableError:
                pass  # The claim loop reports an outage, and the endings keep.
            except StoreError as error:
                log.warning("The endings of lost jobs could not be read: %s", error)

    async def _tell_of(self, ending: endings.Ending) -> None:
        attempt = RunningAttempt(self._wiring, self._bindings[ending.job.name], ending.job)
        await self._pipeline.tell_of(attempt, _outcome_of(ending))


def _outcome_of(ending: endings.Ending) -> Outcome:
    if ending.kind not in ("failed", "retrying"):
        return Outcome(ending.kind, reason=ending.message or None)
    kind = TimeoutError if ending.error_type == "TimeoutError" else WorkerLost
    return Outcome(ending.kind, error=kind(ending.message), delay=ending.delay / 1e6)
