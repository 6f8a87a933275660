"""Fill a job's `Data[T]` constructor fields from its merged data."""

import logging
from typing import Annotated, Any, TypeAlias, TypeVar

from handloom._util.suggestions import did_you_mean
from handloom.dispatch.bindings import JobBinding
from handloom.errors import DataMismatchError, JobDataTypeError
from handloom.jobs.data.conversion import read
from handloom.jobs.data.job_data import JobData

log = logging.getLogger("handloom")

T = TypeVar("T")

Data: TypeAlias = Annotated[T, "handloom.Data"]
"""Marks a constructor field that is filled from the job data key of the same name."""


def inject(job: JobBinding, data: JobData) -> dict[str, Any]:
    """Return the constructor's keyword arguments. A field that is left out keeps its default."""
    mode = job.policy.on_mismatch
    arguments = {}
    for field in job.data_fields:
        if field.name in data:
            try:
                arguments[field.name] = read(
                    field.name, data[field.name], field.type, field.serializer
                )
            except JobDataTypeError as error:
                if field.required or mode in (None, "raise"):
                    raise
                if mode == "warn":
                    log.warning("%s: %s; using the field's default", job.name, error)
        elif field.required:
            raise DataMismatchError(
                f"{job.name} needs {field.name!r} in its job data; pass it as data= or to "
                "configure(), or give the field a default"
            )
    if mode in ("raise", "warn"):
        names = [field.name for field in job.data_fields]
        for key in data:
            if key not in names:
                problem = f"{job.name} has no Data field for {key!r}{did_you_mean(key, names)}"
                if mode == "raise":
                    raise DataMismatchError(problem)
                log.warning("%s", problem)
    return arguments
