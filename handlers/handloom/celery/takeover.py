"""Jobs that were Celery tasks, and stay on the same broker and workers."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from celery import Celery, signals

from handloom.app import BaseApp
from handloom.celery.engine import CeleryEngine
from handloom.celery.tasks import register_tasks
from handloom.declarations.names import attribute_name
from handloom.dispatch.bindings import JobBinding
from handloom.jobs.handle import JobHandle
from handloom.jobs.wiring import Wiring
from handloom.stores.records import NewJob


def take_over(app: BaseApp, celery: Celery, tasks: Mapping[str, str]) -> None:
    """Run jobs on Celery in place of the tasks that they were. `handloom adopt` writes this call.

    It differs from `connect` in three ways. A message for a former task, whether it was queued
    earlier or comes from beat, becomes a job. An enqueue inside Django's `atomic()` is sent at
    once, as `delay` was. No job is imported until one is sent or a worker starts, so any module
    can import the app.

    Args:
        tasks: The name of each job, by the name of its former task.
    """
    engine = _TakingOver(app._wiring, celery, frozenset(tasks.values()))
    engine.install()
    signals.worker_init.connect(engine.register)
    for task, job in tasks.items():
        _forward(app, celery, task, job)


def _forward(app: Any, celery: Celery, task: str, job: str) -> None:
    @celery.task(name=task, shared=False, ignore_result=True, acks_late=True)
    def forward(*args: object, **kwargs: object) -> None:
        getattr(app.jobs, attribute_name(job)).enqueue_sync(*args, **kwargs)


class _TakingOver(CeleryEngine):
    def __init__(self, wiring: Wiring, celery: Celery, former: frozenset[str]) -> None:
        earlier = wiring.engine
        connected = earlier.job_names if isinstance(earlier, CeleryEngine) else frozenset()
        super().__init__(wiring, celery, former | connected)
        self._former: frozenset[str] = former
        self._unregistered: list[str] = sorted(former - connected)
        if isinstance(earlier, _TakingOver):
            self._former |= earlier._former
            self._unregistered += earlier._unregistered
        self._registering = threading.RLock()

    def register(self, **_signal: object) -> None:
        with self._registering:
            if bindings := [self.wiring.registry.job(name) for name in self._unregistered]:
                register_tasks(self, bindings)
                self._unregistered = []

    async def send(
        self, job: JobBinding, rows: Sequence[NewJob], options: Mapping[str, object], blocking: bool
    ) -> list[JobHandle[Any]]:
        self.register()
        storage = self.wiring.storage
        if job.name in self._former and (given := options.get("connection")) is not None:
            # Only the transaction that was found for the caller is passed over, not one it named.
            found = await storage.joined(storage.connection_for(None, None), blocking)
            options = {**options, "connection": None if given is found else given}
        return await super().send(job, rows, options, blocking)
