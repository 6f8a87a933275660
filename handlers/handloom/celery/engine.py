"""Which of an app's jobs go through which Celery app, and what an enqueue of one does."""

import asyncio
import logging
from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any, NoReturn, Self

from celery import Celery, signals

from handloom._util.durations import Duration
from handloom.celery.broker import Broker, now
from handloom.celery.limits import CeleryUnsupportedError, check_options
from handloom.celery.message import Message
from handloom.celery.tasks import Tasks
from handloom.dispatch.bindings import JobBinding
from handloom.jobs.handle import JobHandle
from handloom.jobs.wiring import Wiring
from handloom.stores.records import NewJob

log = logging.getLogger("handloom.worker")


class CeleryEngine:
    """An app has one, to which every call of `connect` and `take_over` adds its jobs."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._tasks = Tasks(wiring)
        self._brokers: dict[str, Broker] = {}
        """Where each job is sent, by its name."""
        self._taken_over: set[str] = set()
        # Celery 5.5 takes the same method of two objects for one receiver, unless they are named.
        signals.worker_init.connect(self._prepare_worker, dispatch_uid=str(id(self)))

    @classmethod
    def of(cls, wiring: Wiring) -> Self:
        return wiring.engine if isinstance(wiring.engine, cls) else cls(wiring)

    @property
    def job_names(self) -> Set[str]:
        return self._brokers.keys()

    def connect(self, celery: Celery, names: Collection[str]) -> None:
        self._tasks.register(Broker(celery), names)
        self._carry(celery, names)

    def take_over(self, celery: Celery, names: Collection[str]) -> None:
        """Leave each job unimported until it is sent, or a worker starts."""
        self._taken_over.update(names)
        self._carry(celery, names)

    def _carry(self, celery: Celery, names: Collection[str]) -> None:
        self._brokers |= dict.fromkeys(names, Broker(celery))
        self._wiring.engine = self
        self._wiring.storage.before_opening = self._check_store_is_of_use

    def _prepare_worker(self, sender: Any, **_signal: object) -> None:
        # A proxy such as `current_app` equals its app, but is not the same object.
        names = [name for name, broker in self._brokers.items() if broker.celery == sender.app]
        try:
            if names:
                self._tasks.register(Broker(sender.app), names)
        except Exception:
            # Celery would log an `Exception` and start anyway, and then discard the jobs' messages.
            log.exception("The worker cannot run the jobs that were taken over")
            raise SystemExit(1) from None

    async def send(
        self, job: JobBinding, rows: Sequence[NewJob], options: Mapping[str, object], blocking: bool
    ) -> list[JobHandle[Any]]:
        broker, storage = self._brokers[job.name], self._wiring.storage
        if job.name in self._taken_over:
            if not self._tasks.has(broker.celery, job.name):
                self._tasks.register(broker, [job.name])
            if (given := options.get("connection")) is not None:
                # Only the transaction that was found for the caller is passed over.
                found = await storage.joined(storage.connection_for(None, None), blocking)
                options = {**options, "connection": None if given is found else given}
        check_options(job, options)
        messages = [Message.of(row, now()) for row in rows]
        if messages and blocking:
            broker.publish_together(messages)
        elif messages:
            await asyncio.to_thread(broker.publish_together, messages)
        return [_SentJob(row.id, storage, job) for row in rows]

    def _check_store_is_of_use(self) -> None:
        """Raise if the store would hold no jobs, so that nothing reads or waits on it in vain."""
        if self.job_names >= set(self._wiring.registry.job_names):
            raise CeleryUnsupportedError(
                "job state (app.admin, app.worker(), a handle's result() and cancel()), graphs "
                "(batches, parent_results) or triggers (remove_trigger)",
                "these need a store, and all of this app's jobs go through Celery",
            )

    def check_not_carried(self, job: JobBinding, feature: str) -> None:
        if job.name in self.job_names:
            raise CeleryUnsupportedError(f"{feature} for {job.name}")


class _SentJob(JobHandle[Any]):
    __slots__ = ()

    async def _result(self, timeout: Duration | None, blocking: bool) -> NoReturn:
        raise CeleryUnsupportedError(f"result() for {self._job.name}")

    async def _progress(self, blocking: bool) -> None:
        """A report is only a hint, so one that has nowhere to go is dropped."""

    def _stored_id(self) -> NoReturn:
        raise CeleryUnsupportedError(f"cancel() for {self._job.name}")
