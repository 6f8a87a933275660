"""The depth and age of queues, read from the store each time that metrics are collected."""

from collections.abc import Iterator
from functools import cache
from weakref import WeakSet

from opentelemetry import metrics
from opentelemetry.metrics import CallbackOptions, Observation

from handloom.admin import Admin
from handloom.jobs.wiring import Wiring
from handloom.stores.operations.inspecting.records import QueueRecord
from handloom.telemetry.observer import queue_attributes


class QueueGauges:
    def __init__(self, meter: metrics.Meter) -> None:
        self.apps: WeakSet[Wiring] = WeakSet()
        meter.create_observable_gauge(
            "handloom.queue.depth", [self._depths], "{job}", "Jobs that are due and not started."
        )
        meter.create_observable_gauge(
            "handloom.queue.age", [self._ages], "s", "How long the oldest due job has waited."
        )

    def _depths(self, _: CallbackOptions) -> Iterator[Observation]:
        for _admin, queue in self._queues(cap=None):
            yield Observation(queue.depth, queue_attributes(queue.name))

    def _ages(self, _: CallbackOptions) -> Iterator[Observation]:
        for admin, queue in self._queues(cap=1):
            yield Observation(queue.longest_wait(admin.now_sync()), queue_attributes(queue.name))

    def _queues(self, cap: int | None) -> Iterator[tuple[Admin, QueueRecord]]:
        for app in list(self.apps):
            if app.storage.is_open:  # Collecting must not create a store, or reopen one.
                admin = Admin(app.storage.store)
                yield from ((admin, queue) for queue in admin.queues.list_sync(cap=cap))


@cache
def gauges_of(provider: metrics.MeterProvider | None) -> QueueGauges:
    """Apps share them, because a meter ignores the callbacks of a gauge that it has already."""
    return QueueGauges(metrics.get_meter("handloom", meter_provider=provider))
