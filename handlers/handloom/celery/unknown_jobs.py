"""Keeps the messages of jobs that only newer code knows, which Celery would discard."""

from typing import Any

from celery import Celery, bootsteps

from handloom.celery.broker import TASK_PREFIX

STAND_IN = "handloom:unknown-job"
"""The task that takes such messages. No job's task has a colon in its name."""


def route_to_stand_in(celery: Celery) -> None:
    celery.steps["consumer"].add(_Routing)


class _Routing(bootsteps.Step):
    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        consumer.strategies = _Strategies(consumer.strategies)


class _Strategies(dict[str, Any]):
    """What a worker does with a message, by the name of its task."""

    def __missing__(self, name: str) -> Any:
        if not name.startswith(TASK_PREFIX):
            raise KeyError(name)

        def to_stand_in(message: Any, *args: Any, **kwargs: Any) -> Any:
            # The pool looks the task up by the first of these, and logs show the second.
            message.headers.update(task=STAND_IN, shadow=name)
            return self[STAND_IN](message, *args, **kwargs)

        return to_stand_in
