"""The worker's side: a task for each job, which makes one attempt and acts on its outcome."""

import logging
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NoReturn

import msgspec
from celery import Celery, exceptions, signals

from handloom._util.micros import micros
from handloom.celery.broker import HIDDEN_ARGUMENTS, Broker, now, task_name
from handloom.celery.delivery import Delivery, acknowledge_early
from handloom.celery.last_chance import LastChanceLock
from handloom.celery.limits import check_policy
from handloom.celery.message import Killing, Message, decode
from handloom.celery.runner import Runner
from handloom.celery.unknown_jobs import STAND_IN, route_to_stand_in
from handloom.dispatch.bindings import JobBinding
from handloom.jobs.outcome import Outcome
from handloom.jobs.wiring import Wiring
from handloom.stores.records import EXPIRED
from handloom.worker.attempt import RunningAttempt
from handloom.worker.outcomes import outcome_of
from handloom.worker.quarantine import SUSPECT_AFTER

log = logging.getLogger("handloom.worker")

OTHER_CODE_WAIT = 10
"""Seconds until a message that this code would misread is offered to the workers again."""

_TASK_OPTIONS: dict[str, Any] = {
    "bind": True,
    "lazy": False,
    "shared": False,
    "serializer": "json",
    "ignore_result": True,
    "acks_late": True,
    "reject_on_worker_lost": True,
    "acks_on_failure_or_timeout": True,
}


class Tasks:
    """Those of one app. They share one event loop, as its jobs share their singletons."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.runner = Runner(wiring)
        self.last_chance = LastChanceLock()
        self._registered: set[tuple[Celery, str]] = set()
        self._registering = threading.RLock()
        for signal in (signals.worker_process_shutdown, signals.worker_shutdown):
            signal.connect(self.runner.close, dispatch_uid=str(id(self)))

    def has(self, celery: Celery, name: str) -> bool:
        return (celery, name) in self._registered

    def register(self, broker: Broker, names: Iterable[str]) -> None:
        """Give a Celery app the tasks that it lacks, or none if it cannot run one of the jobs."""
        celery = broker.celery
        jobs = [self.wiring.registry.job(x) for x in names if not self.has(celery, x)]
        for job in jobs:
            check_policy(job)
        with self._registering:
            register = partial(celery.task, **_TASK_OPTIONS)
            for job in jobs:
                consumer = _Consumer(self, broker, job)
                for name in job.names:
                    register(name=task_name(name), Request=Delivery, consumer=consumer)(_run_job)
                self._registered.add((celery, job.name))
            register(name=STAND_IN)(_run_unknown_job)
            route_to_stand_in(celery)


def _run_job(task: Any, text: str) -> None:
    task.consumer.receive(task, text)


def _run_unknown_job(task: Any, *_args: object, **_kwargs: object) -> None:
    _leave_for_other_code(task, task.request.shadow, LookupError("this code has no such job"))


def _leave_for_other_code(task: Any, name: str, problem: Exception) -> NoReturn:
    """Send the message again as it came, to the task of this name."""
    log.warning("%s %s is left for other code: %s", name, task.request.id, problem)
    same = task.signature_from_request(countdown=OTHER_CODE_WAIT)
    options = {**same.options, "argsrepr": HIDDEN_ARGUMENTS, "serializer": task.serializer}
    _send(partial(task.app.send_task, name, same.args, same.kwargs, **options))
    raise _sent_again(problem) from None


class _Consumer:
    """What becomes of the messages of one job."""

    def __init__(self, tasks: Tasks, broker: Broker, job: JobBinding) -> None:
        self._wiring = tasks.wiring
        self._runner = tasks.runner
        self._lock = tasks.last_chance
        self._broker = broker
        self._job = job

    def receive(self, task: Any, text: str) -> None:
        try:
            message = decode(text)
        except msgspec.ValidationError as error:
            _leave_for_other_code(task, task.name, error)
        if isinstance(message, list):
            _send(partial(self._broker.unpack, message))
            return
        is_redelivered = (task.request.delivery_info or {}).get("redelivered")
        if message.killing:
            if not is_redelivered:  # A listener that kills its worker must not do so for ever.
                self._runner.tell_of(self._job, message.claimed(), message.killing.outcome())
            return
        # In eager mode Celery ignores delays, so that tests need not wait.
        if message.run_at > now() and not task.request.is_eager:
            _send(partial(self._broker.publish, message))
            raise _sent_again(None)

        if is_redelivered:
            # Its worker may have died under it. A broker keeps no count, so a new message does.
            message.losses += 1
            _send(partial(self._broker.publish, message))
            raise _sent_again(None)

        # As on a store, a job that has lost a worker may have started.
        if message.expires_at is not None and message.expires_at <= now() and not message.losses:
            self._runner.tell_of(self._job, message.claimed(), Outcome("skipped", reason=EXPIRED))
            return

        is_last = self._is_last_chance(message)
        with self._lock.take(alone=is_last):
            if is_last:
                acknowledge_early(message.id)
            outcome = self._runner.attempt(self._job, message.claimed())
        if self._send_on(message, outcome):
            raise _sent_again(outcome.error)
        if outcome.kind == "failed":
            raise _as_exception(outcome.error)

    def is_last_chance(self, text: str) -> bool:
        try:
            message = decode(text)
        except msgspec.DecodeError:
            return False  # The task reports it.
        return isinstance(message, Message) and self._is_last_chance(message)

    def _is_last_chance(self, message: Message) -> bool:
        """Tell whether one more crash would spend the job's attempts, as counted on a store."""
        if message.killing:
            return False
        attempts_left = self._job.policy.max_attempts - message.attempt
        return message.losses >= SUSPECT_AFTER + attempts_left and message.run_at <= now()

    def keep_copy(self, text: str) -> Callable[[], None]:
        """Set aside a copy of a job on its last chance, and return what removes that."""
        message = decode(text)
        assert isinstance(message, Message)
        message.losses += 1
        # With the count, a copy that is being run again is not copied into its own queue.
        queue = f"handloom.crashed.{message.id}.{message.losses}"
        self._broker.set_aside(message, queue)
        log.warning(
            "%s %s has lost too many workers; if it loses this one, it stays in the queue %s",
            *(self._job.name, message.id, queue),
        )
        return partial(self._broker.delete_queue, queue)

    def recover(self, text: str, error: Exception) -> None:
        """Apply the retry policy to an attempt whose process was killed."""
        message = decode(text)
        if isinstance(message, list):
            self._broker.unpack(message)
            return
        if message.killing:  # A listener was killed, and is not told again.
            return
        attempt = RunningAttempt(self._wiring, self._job, message.claimed())
        # As on a store, a crash is blamed on the job only once it has happened again and again.
        if isinstance(error, exceptions.WorkerLostError) and message.losses < SUSPECT_AFTER:
            message.losses += 1
            outcome = Outcome("released")
        else:
            outcome = outcome_of(attempt, error, max_refires=0)
        # Listeners are told in the pool. This process forks, so it must build no singletons.
        self._broker.report(message, Killing(outcome.kind, outcome.delay, error.args[0]))
        self._send_on(message, outcome)

    def _send_on(self, message: Message, outcome: Outcome) -> bool:
        """Publish the job anew if it is to run again, and return whether it is."""
        if outcome.kind not in ("retrying", "snoozed", "released", "refused"):
            return False
        message.attempt += outcome.kind == "retrying"
        if outcome.kind != "refused":
            message.expires_at = None
        delay = OTHER_CODE_WAIT if outcome.kind == "refused" else outcome.delay
        message.run_at = now() + micros(delay)
        _send(partial(self._broker.publish, message))
        return True


def _send(publish: Callable[[], object]) -> None:
    """Unlike `Task.retry`, keep the message in hand if the broker cannot be reached."""
    try:
        publish()
    except Exception as error:
        raise exceptions.Reject(repr(error), requeue=True) from error


def _sent_again(cause: BaseException | None) -> Exception:
    return exceptions.Retry("sent again", exc=_as_exception(cause) if cause else None)


def _as_exception(error: BaseException | None) -> Exception:
    """Keep a job's `SystemExit` or the like from ending the worker, or from steering Celery."""
    if isinstance(error, Exception) and not isinstance(error, exceptions.TaskPredicate):
        return error
    wrapped = RuntimeError(f"the job raised {error!r}")
    wrapped.__cause__ = error
    return wrapped
