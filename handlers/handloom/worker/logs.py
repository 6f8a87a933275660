"""Keeps the worker's loggers on, and puts a job's fields on every record made inside it."""

import logging
from functools import cache
from typing import Any

from handloom.jobs.execution import running

_FIELDS = ("job_name", "job_id", "job_queue", "job_attempt")


class _Attributes(dict[str, Any]):
    """A record's attributes, among which a job's own `extra={"job_id": ...}` may replace ours.

    logging refuses a key of `extra=` that it finds `in` them.
    """

    def __contains__(self, key: object) -> bool:
        return key not in _FIELDS and super().__contains__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # Whoever unpickles a record need not have Handloom.


def enable_loggers() -> None:
    """Undo `dictConfig`, which by default silences every logger that was made before it ran."""
    for name in ("handloom", "handloom.worker"):
        logging.getLogger(name).disabled = False


@cache
def add_job_fields() -> None:
    # A filter would not do, as it sees only the records of one logger or one handler.
    make_record = logging.getLogRecordFactory()

    def make_job_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if execution := running.get():
            job = execution.job
            values = execution.binding.name, job.id, job.queue, job.attempt
            record.__dict__ = _Attributes(zip(_FIELDS, values, strict=True), **vars(record))
        return record

    logging.setLogRecordFactory(make_job_record)
