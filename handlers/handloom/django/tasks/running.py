"""A task as a job: what a worker calls, and the signals around that."""

import sys
import traceback
from importlib import import_module
from inspect import iscoroutinefunction
from typing import Any

from asgiref.sync import sync_to_async
from django.utils import timezone

from handloom.declarations.decorators import job
from handloom.dispatch.bindings import JobBinding
from handloom.dispatch.scope import ScopeState
from handloom.django.tasks import results
from handloom.django.tasks.api import base, normalize_json, signals
from handloom.errors import StaleCodeError
from handloom.stores.operations.inspecting import jobs
from handloom.worker.outcomes import outcome_of

CONTRACT = "django-task"


def bind(path: str) -> JobBinding:
    """Make the job of a task that the generator found."""
    task = _load(path)

    def run_sync(scope: ScopeState, _call: object, _nested: bool) -> object:
        run = _Run(task, scope)
        run.start()
        try:
            value = run.keep(run.call())
        except BaseException as error:
            run.finish(error)
            raise
        run.finish(None)
        return value

    async def run_async(scope: ScopeState, _call: object, _nested: bool) -> object:
        # Receivers may use the ORM, so signals are sent from its thread.
        run = _Run(task, scope)
        await sync_to_async(run.start)()
        try:
            value = run.keep(await run.call())
        except BaseException as error:
            await sync_to_async(run.finish)(error)
            raise
        await sync_to_async(run.finish)(None)
        return value

    is_async = iscoroutinefunction(task.func)
    pipeline: Any = run_async if is_async else run_sync
    pipeline.task, pipeline.__name__ = task, task.name
    backend = task.get_backend()
    options: dict[str, Any] = {"max_attempts": 1, **getattr(backend, "job_options", {})}
    return JobBinding(
        name=path,
        handler=job(queue=task.queue_name, priority=int(task.priority), **options)(pipeline),
        pipeline=pipeline,
        is_async=is_async,
        contract=CONTRACT,
        payload=results.CALL,
        result=results.RETURN_VALUE,
    )


def _load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    try:
        task = getattr(import_module(module), name, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        task = None
    if not isinstance(task, base.Task):
        raise StaleCodeError(f"{path} is no longer a task")
    return task


class _Run:
    def __init__(self, task: Any, scope: ScopeState) -> None:
        self._task = task
        self._attempt = scope.require_execution(task.module_path)

    def start(self) -> None:
        record = self._attempt.storage.store.read_sync(jobs.get, self._attempt.job.id)
        self._result = results.result_of(self._task, record)
        self._sender = type(self._result.task.get_backend())
        signals.task_started.send_robust(self._sender, task_result=self._result)

    def call(self) -> Any:
        result = self._result
        context: Any = base.TaskContext(task_result=result)
        args = [context, *result.args] if self._task.takes_context else result.args
        return self._task.func(*args, **result.kwargs)

    def keep(self, value: object) -> object:
        """Fail on a value that cannot be stored, before any receiver hears of a success."""
        self._attempt.keep(value)
        results.update(self._result, _return_value=normalize_json(value))
        return value

    def finish(self, error: BaseException | None) -> None:
        if error is None:
            self._send_finished("SUCCESSFUL")
            return
        outcome = outcome_of(self._attempt, error, max_refires=sys.maxsize)
        if outcome.kind in ("failed", "cancelled"):  # Otherwise it is to run again.
            error = outcome.error or error
            path = f"{type(error).__module__}.{type(error).__qualname__}"
            text = "".join(traceback.format_exception(error))
            self._result.errors.append(base.TaskError(exception_class_path=path, traceback=text))
            self._send_finished("FAILED")

    def _send_finished(self, status: str) -> None:
        status = base.TaskResultStatus(status)
        results.update(self._result, status=status, finished_at=timezone.now())
        signals.task_finished.send_robust(self._sender, task_result=self._result)
