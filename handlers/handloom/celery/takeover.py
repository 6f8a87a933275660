"""Jobs that were Celery tasks, and stay on the same broker and workers."""

from collections.abc import Mapping
from typing import Any

from celery import Celery
from celery.exceptions import Reject
from kombu.exceptions import OperationalError

from handloom.app import BaseApp
from handloom.celery.engine import CeleryEngine
from handloom.declarations.names import attribute_name


def take_over(app: BaseApp, celery: Celery, tasks: Mapping[str, str]) -> None:
    """Run jobs on Celery in place of the tasks that they were. `handloom adopt` writes this call.

    It differs from `connect` in three ways. A message for a former task, whether it was queued
    earlier or comes from beat, becomes a job. An enqueue inside Django's `atomic()` is sent at
    once, as `delay` was. No job is imported until one is sent or a worker starts, so any module
    can import the app.

    Args:
        tasks: The name of each job, by the name of its former task.
    """
    CeleryEngine.of(app._wiring).take_over(celery, tasks.values())
    for task, job in tasks.items():
        _forward(app, celery, task, job)


def _forward(app: Any, celery: Celery, task: str, job: str) -> None:
    @celery.task(
        name=task, shared=False, ignore_result=True, acks_late=True, reject_on_worker_lost=True
    )
    def forward(*args: object, **kwargs: object) -> None:
        try:
            getattr(app.jobs, attribute_name(job)).enqueue_sync(*args, **kwargs)
        except OperationalError as error:  # Celery would acknowledge a task that has failed.
            raise Reject(repr(error), requeue=True) from error
