"""The producer's side: enqueues become messages on the broker."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import msgspec
from celery import Celery

from handloom.app import BaseApp
from handloom.celery.limits import CeleryUnsupportedError, check_options
from handloom.celery.message import Message
from handloom.dispatch.bindings import JobBinding
from handloom.durations import Duration
from handloom.jobs.handle import JobHandle
from handloom.stores.records import NewJob
from handloom.stores.times import micros, to_datetime

LONGEST_HOLD = 600
"""Seconds. A worker holds a delayed message unacknowledged, and a broker that loses patience
(Redis in an hour, RabbitMQ in half) delivers it twice. So a longer delay is made of several."""


def task_name(job_name: str) -> str:
    return f"handloom.{job_name}"


def now() -> int:
    return micros(time.time())


class CeleryEngine:
    def __init__(self, app: BaseApp, celery: Celery, job_names: frozenset[str]) -> None:
        self.app = app
        self.celery = celery
        self.job_names = job_names

    async def send(
        self, job: JobBinding, rows: Sequence[NewJob], options: Mapping[str, object], blocking: bool
    ) -> list[JobHandle[Any]]:
        check_options(job, options)
        messages = [Message.of(row, now()) for row in rows]
        if blocking:
            self._publish_all(messages)
        else:
            await asyncio.to_thread(self._publish_all, messages)
        return [_SentJob(row.id, self.app, job) for row in rows]

    def check_store_is_of_use(self) -> None:
        if self.job_names.issuperset(self.app.registry.job_names):
            raise CeleryUnsupportedError(
                "job state (app.admin, app.worker(), a handle's result() and cancel()), graphs "
                "(batches, parent_results) or triggers (add_trigger, remove_trigger, configure)",
                "these need a store, and all of this app's jobs go through Celery",
            )

    def _publish_all(self, messages: Sequence[Message]) -> None:
        for sent, message in enumerate(messages):
            try:
                self.publish(message)
            except Exception as error:
                if sent:
                    error.add_note(f"The first {sent} of {len(messages)} jobs had been sent.")
                raise

    def publish(self, message: Message) -> None:
        # Celery would put the payload and the context in its logs and events.
        options: dict[str, Any] = {"task_id": message.id, "argsrepr": "(...)"}
        if message.queue != "default":
            options["queue"] = message.queue
        if message.run_at > now():
            transport = self.celery.conf.broker_transport_options
            hold = min(LONGEST_HOLD, transport.get("visibility_timeout", float("inf")) / 2)
            options["eta"] = to_datetime(min(message.run_at, now() + micros(hold)))
        task = self.celery.tasks[task_name(message.name)]
        task.apply_async((msgspec.json.encode(message).decode(),), **options)


class _SentJob(JobHandle[Any]):
    __slots__ = ()

    async def _result(self, timeout: Duration | None, blocking: bool) -> NoReturn:
        raise CeleryUnsupportedError(f"result() for {self._job.name}")

    def _stored_id(self) -> NoReturn:
        raise CeleryUnsupportedError(f"cancel() for {self._job.name}")
