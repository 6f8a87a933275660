"""Fill a job's `Data[T]` constructor fields from its merged data."""

import logging
from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias, TypeVar

from handloom._util.suggestions import did_you_mean
from handloom.dispatch.bindings import DataField, JobBinding
from handloom.errors import DataMismatchError, JobDataTypeError, PayloadError
from handloom.jobs.data import codec
from handloom.jobs.data.conversion import read
from handloom.jobs.data.job_data import JobData, raw

log = logging.getLogger("handloom")

T = TypeVar("T")

Data: TypeAlias = Annotated[T, "handloom.Data"]
"""Marks a constructor field that is filled from the job data key of the same name."""


def to_store(job: JobBinding, data: Mapping[str, Any] | None, *, as_strings: bool) -> str | None:
    """Return the stored form of `data=`. Refuse now what would otherwise fail every attempt."""
    text = codec.dumps(raw(data), job.data_fields, as_strings=as_strings)
    mode, fields = job.policy.on_mismatch, {field.name: field for field in job.data_fields}
    for key, node in codec.parse(text).items():
        field = fields.get(key)
        if field is None and mode == "raise":
            problem = f"is no Data field of {job.name}{did_you_mean(key, fields)}"
            raise PayloadError(problem, codec.path_of(key))
        if field is not None and _is_strict(job, field):
            try:
                read(key, codec.decode(node), field.type, field.serializer)
            except JobDataTypeError as error:
                problem = str(error).removeprefix(f"Job data {key!r} ")
                raise PayloadError(problem, codec.path_of(key)) from None
    return text


def _is_strict(job: JobBinding, field: DataField) -> bool:
    """Tell whether a value that cannot be converted is an error, and not a cue for the default."""
    return field.required or job.policy.on_mismatch in (None, "raise")


def inject(job: JobBinding, data: JobData) -> dict[str, Any]:
    """Return the constructor's keyword arguments. A field that is left out keeps its default."""
    mode = job.policy.on_mismatch
    arguments = {}
    for field in job.data_fields:
        if field.name in data:
            try:
                arguments[field.name] = read(
                    field.name, raw(data)[field.name], field.type, field.serializer
                )
            except JobDataTypeError as error:
                if _is_strict(job, field):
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
