"""The worker's side: a task for each job, which makes one attempt and acts on its outcome."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
from celery import exceptions, signals

from handloom.celery.engine import CeleryEngine, now, task_name
from handloom.celery.message import Message
from handloom.celery.runner import Runner
from handloom.dispatch.bindings import JobBinding
from handloom.stores.times import micros

log = logging.getLogger("handloom.worker")

OTHER_CODE_WAIT = 10
"""Seconds until a message that this code would misread is offered to the workers again."""


def register_tasks(engine: CeleryEngine, jobs: Sequence[JobBinding]) -> None:
    runner = Runner(engine.app)
    for signal in (signals.worker_process_shutdown, signals.worker_shutdown):
        signal.connect(runner.close)
    for job in jobs:
        for name in job.names:
            engine.celery.task(
                name=task_name(name),
                bind=True,
                lazy=False,
                shared=False,
                serializer="json",
                ignore_result=True,
                acks_late=True,
                reject_on_worker_lost=True,
                acks_on_failure_or_timeout=True,
            )(_task_body(engine, runner, job))


def _task_body(engine: CeleryEngine, runner: Runner, job: JobBinding) -> Callable[[Any, str], None]:
    def run_job(task: Any, text: str) -> None:
        try:
            message = msgspec.json.decode(text, type=Message)
        except msgspec.ValidationError as error:
            log.warning("%s %s is left for other code: %s", job.name, task.request.id, error)
            again = task.signature_from_request(countdown=OTHER_CODE_WAIT)
            raise _sent_again(again.apply_async, error) from None
        # In eager mode Celery ignores delays, so that tests need not wait.
        if message.run_at > now() and not task.request.is_eager:
            raise _sent_again(partial(engine.publish, message), None)

        outcome = runner.attempt(job, message.claimed())
        if outcome.kind == "failed":
            raise _as_exception(outcome.error)
        if outcome.kind in ("retrying", "snoozed", "released", "refused"):
            message.attempt += outcome.kind == "retrying"
            delay = OTHER_CODE_WAIT if outcome.kind == "refused" else outcome.delay
            message.run_at = now() + micros(delay)
            raise _sent_again(partial(engine.publish, message), outcome.error)

    return run_job


def _sent_again(send: Callable[[], object], cause: BaseException | None) -> Exception:
    """Send a job on, and return what tells Celery how this delivery ended.

    `Task.retry` will not do: if it cannot reach the broker, it drops the message.
    """
    try:
        send()
    except Exception as error:
        return exceptions.Reject(repr(error), requeue=True)
    return exceptions.Retry("sent again", exc=_as_exception(cause) if cause else None)


def _as_exception(error: BaseException | None) -> Exception:
    """Keep a job's `SystemExit` or the like from ending the worker, or from steering Celery."""
    if isinstance(error, Exception) and not isinstance(error, exceptions.TaskPredicate):
        return error
    wrapped = RuntimeError(f"the job raised {error!r}")
    wrapped.__cause__ = error
    return wrapped
