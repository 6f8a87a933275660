"""Puts jobs on the broker of a Celery app, as messages for their tasks."""

import math
import time
from typing import Any

import msgspec
from celery import Celery
from kombu import Queue
from msgspec.structs import replace

from handloom._util.micros import micros, to_datetime
from handloom.celery.limits import CeleryUnsupportedError
from handloom.celery.message import Killing, Message

TASK_PREFIX = "handloom."

HIDDEN_ARGUMENTS = "(...)"
"""What Celery's logs and events show in place of the payload and the context."""

LONGEST_HOLD = 600
"""Seconds. A worker holds a delayed message unacknowledged, and a broker that loses patience
(Redis in an hour, RabbitMQ in half) delivers it twice. So a longer delay is made of several."""

LARGEST_PARCEL = 10 * 1024 * 1024
"""Bytes of one `enqueue_many`. RabbitMQ drops a message of over 16 MiB, and may not say so."""

FAN_OUT = 100
"""The most messages that one parcel is split into, so that no time limit ends the splitting."""


def task_name(job_name: str) -> str:
    return TASK_PREFIX + job_name


def now() -> int:
    return micros(time.time())


class Broker:
    def __init__(self, celery: Celery) -> None:
        self.celery = celery

    def publish(self, message: Message) -> None:
        options: dict[str, Any] = {"task_id": message.id}
        if message.run_at > now():
            transport = self.celery.conf.broker_transport_options
            hold = min(LONGEST_HOLD, transport.get("visibility_timeout", float("inf")) / 2)
            options["eta"] = to_datetime(min(message.run_at, now() + micros(hold)))
        self._apply(message, msgspec.json.encode(message), options)

    def report(self, message: Message, killing: Killing) -> None:
        """Send word of an attempt under a task id of its own, so that it is not taken for one."""
        self._apply(message, msgspec.json.encode(replace(message, killing=killing)), {})

    def set_aside(self, message: Message, queue: str) -> None:
        """Put a job in a queue that no worker serves unless it is told to."""
        # Given only by name, it would join the queues that a worker serves by default.
        options = {"task_id": message.id, "queue": Queue(queue)}
        self._apply(message, msgspec.json.encode(message), options)

    def delete_queue(self, queue: str) -> None:
        with self.celery.connection_for_write() as connection:
            bound = Queue(queue, channel=connection.default_channel)
            bound.purge()  # On Redis, `delete` passes over a queue that has no exchange.
            bound.delete()

    def unpack(self, parcel: list[Message]) -> None:
        size = math.ceil(len(parcel) / FAN_OUT)
        for start in range(0, len(parcel), size):
            self.publish_together(parcel[start : start + size])

    def publish_together(self, messages: list[Message]) -> None:
        """Send all or none. Brokers share no transactions, so many go as one parcel to unpack."""
        first = messages[0]
        if len(messages) == 1:
            self.publish(first)
        elif len(parcel := msgspec.json.encode(messages)) <= LARGEST_PARCEL:
            self._apply(first, parcel, {})
        else:
            raise CeleryUnsupportedError(
                f"enqueue_many of {len(parcel):,} bytes for {first.name}",
                f"it is sent as one message, of at most {LARGEST_PARCEL:,}; make several calls",
            )

    def _apply(self, job: Message, body: bytes, options: dict[str, Any]) -> None:
        if job.queue != "default":
            options.setdefault("queue", job.queue)
        options["argsrepr"] = HIDDEN_ARGUMENTS
        self.celery.tasks[task_name(job.name)].apply_async((body.decode(),), **options)
