"""A task's call and its `TaskResult`, as a job stores them."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils import timezone

from handloom.django.tasks.api import base, normalize_json
from handloom.jobs.handle import JobFailed
from handloom.runtime import Serializer, unchanged, write_json
from handloom.stores.operations.inspecting.records import Attempt, JobRecord


def _write(value: Any, at: Any) -> Any:
    return write_json(normalize_json(value), at)


CALL: Serializer[dict[str, Any]] = Serializer(dict, dict[str, Any], _write, unchanged)
"""A stored format: `args`, `kwargs`, the `backend` alias, and `run_after` if there is one."""
RETURN_VALUE: Serializer[Any] = Serializer(Any, Any, _write, unchanged)

_STATUSES = {
    "running": "RUNNING",
    "succeeded": "SUCCESSFUL",
    **dict.fromkeys(["failed", "cancelled", "skipped"], "FAILED"),
}
_JOB_FAILED = f"handloom.{JobFailed.__name__}"


def call_of(task: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    run_after = task.run_after and {"run_after": task.run_after.isoformat()}
    return {"args": args, "kwargs": kwargs, "backend": task.backend, **(run_after or {})}


def result_of(task: Any, job: JobRecord) -> Any:
    """Describe a job of the declared `task`, with the options that it was enqueued with."""
    call = CALL.loads(job.payload or "")
    run_after = call.get("run_after")
    attempts = [each for each in job.attempts if each.outcome != "refused"]
    status = base.TaskResultStatus(_STATUSES.get(job.state, "READY"))
    errors = [_error_of(each) for each in attempts if each.outcome in ("retried", "failed")]
    if job.state in ("cancelled", "skipped") or (job.state == "failed" and not errors):
        ending = JobFailed(job.id, job.name, job.state, job.error)
        errors.append(base.TaskError(exception_class_path=_JOB_FAILED, traceback=str(ending)))
    result: Any = base.TaskResult(
        task=replace(
            task,
            priority=job.priority,
            queue_name=job.queue,
            backend=call["backend"],
            run_after=run_after and datetime.fromisoformat(run_after),
        ),
        id=job.id,
        status=status,
        enqueued_at=_as_configured(job.created_at),
        started_at=_as_configured(attempts[0].started_at) if attempts else None,
        last_attempted_at=_as_configured(attempts[-1].started_at) if attempts else None,
        finished_at=_as_configured(job.finished_at),
        args=call["args"],
        kwargs=call["kwargs"],
        backend=call["backend"],
        errors=errors,
        worker_ids=[each.worker for each in attempts],
    )
    return update(result, _return_value=RETURN_VALUE.loads(job.result or "null"))


def update(result: Any, **fields: object) -> Any:
    """A `TaskResult` is frozen, and Django's own backends change it in this way."""
    for name, value in fields.items():
        object.__setattr__(result, name, value)
    return result


def _as_configured(moment: datetime | None) -> datetime | None:
    return moment if settings.USE_TZ or moment is None else timezone.make_naive(moment)


def _error_of(attempt: Attempt) -> Any:
    """The store has the class's bare name, and a traceback ends with its module too."""
    error, traceback = attempt.error or "", attempt.traceback or ""
    start = re.escape(error.partition("\n")[0][:200].rstrip(": "))
    modules = re.findall(rf"^[ |]*((?:[\w<>]+\.)*){start}", traceback, re.MULTILINE)
    path = f"{modules[-1] or 'builtins.'}{error.partition(':')[0]}" if modules else _JOB_FAILED
    return base.TaskError(exception_class_path=path, traceback=traceback or error)
