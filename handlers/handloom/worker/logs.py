"""Puts the running job's name, id, queue and attempt on every log record made inside it."""

import logging
from functools import cache, wraps
from typing import Any

from handloom.jobs.execution import running


@cache
def add_job_fields() -> None:
    # Not a record factory: logging refuses an `extra=` key that a factory has set, so a job's own
    # `extra={"job_id": ...}` would raise. And not a filter, which sees only one logger or handler.
    make_record = logging.Logger.makeRecord

    @wraps(make_record)
    def make_job_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if execution := running.get():
            job, give = execution.job, vars(record).setdefault
            give("job_name", execution.binding.name)
            give("job_id", job.id)
            give("job_queue", job.queue)
            give("job_attempt", job.attempt)
        return record

    logging.Logger.makeRecord = make_job_record  # type: ignore[method-assign]
