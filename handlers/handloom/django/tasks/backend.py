"""What Django's `TASKS` setting names."""

from functools import cache, partial
from typing import Any

from django.core import checks
from django.utils import timezone

from handloom._util.blocking import finish
from handloom.django.tasks import results
from handloom.django.tasks.api import BaseTaskBackend, base, exceptions, signals
from handloom.django.wiring import project_app
from handloom.errors import JobNotFoundError, StaleCodeError
from handloom.jobs.scheduler import Scheduler
from handloom.jobs.storage import Storage
from handloom.stores.operations.inspecting import jobs
from handloom.stores.operations.inspecting.records import JobRecord

_OPTIONS = ("max_attempts", "backoff", "retry_on", "no_retry_on", "timeout")


@cache
def _wiring() -> Any:
    return project_app()._wiring


class TaskBackend(BaseTaskBackend):
    """Stores each task as a job of the project's App, for `handloom worker` to run.

    Its `OPTIONS` are the retry options and `timeout` of `@job`. Default: one attempt.
    """

    supports_defer = supports_async_task = supports_get_result = supports_priority = True

    @property
    def job_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in _OPTIONS}

    def enqueue(self, task: Any, args: Any, kwargs: Any) -> Any:
        self.validate_task(task)
        wiring, path, at = _wiring(), task.module_path, task.run_after
        if path not in wiring.registry.task_paths:
            raise StaleCodeError(
                f"{path} is not a known task: it must be in [tool.handloom] packages, outside "
                "any `if`, with @task as its first decorator"
            )
        handle = _TaskScheduler(wiring, path).enqueue_sync(
            results.call_of(task, args, kwargs),
            at=timezone.make_aware(at) if at and timezone.is_naive(at) else at,
            priority=int(task.priority),
            queue=task.queue_name,
        )
        result: Any = base.TaskResult(
            task=task,
            id=handle.id,
            status=base.TaskResultStatus.READY,
            enqueued_at=timezone.now(),
            started_at=None,
            last_attempted_at=None,
            finished_at=None,
            args=args,
            kwargs=kwargs,
            backend=self.alias,
            errors=[],
            worker_ids=[],
        )
        signals.task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> Any:
        registry = _wiring().registry
        try:
            job = _read(str(result_id))
        except JobNotFoundError as error:
            raise exceptions.TaskResultDoesNotExist(result_id) from error
        if job.name not in registry.task_paths:
            raise exceptions.TaskResultDoesNotExist(result_id)
        return results.result_of(registry.job(job.name).handler.task, job)

    def check(self, **kwargs: Any) -> Any:
        if unknown := [name for name in self.options if name not in _OPTIONS]:
            problem = f"TASKS[{self.alias!r}] has the unknown OPTIONS {', '.join(unknown)}"
            hint = f"There are {', '.join(_OPTIONS)}."
            return [checks.Error(problem, hint=hint, id="handloom.E001")]
        return []


class _TaskScheduler(Scheduler[dict[str, Any]]):
    def __init__(self, wiring: Any, path: str) -> None:
        super().__init__(wiring)
        vars(self)["job_name"] = path


def _read(job_id: str) -> JobRecord:
    storage: Storage = _wiring().storage
    read = partial(jobs.get, job_id)
    # Before the commit, only the transaction that enqueued a task can see it.
    connection = storage.connection_for(None)
    if connection is None or storage.store.in_memory:
        return finish(storage.read(read, blocking=True))
    return finish(storage.write(read, connection, blocking=True))
