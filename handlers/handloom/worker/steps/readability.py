"""What this code would misread in a job's records. `handloom compat --store` asks the same."""

from collections.abc import Mapping, Sequence
from typing import Any

from handloom.dispatch.bindings import JobBinding, StepBinding
from handloom.errors import PayloadError
from handloom.serialization import Serializer
from handloom.stores.operations.steps import StepRecord


def why_unreadable(
    job: JobBinding,
    steps: Mapping[str, StepBinding],
    records: Sequence[StepRecord],
    filled_inboxes: set[str],
) -> str | None:
    if records and not job.uses_steps:
        return "it has begun to run steps, and this code has none in it"
    for inbox in sorted(filled_inboxes - job.inboxes.keys()):
        return f"it has a message of {inbox}, and this code has no such inbox"
    for record in records:
        if problem := why_record_is_unreadable(job, record, steps.get(record.name)):
            return problem
    return None


def why_record_is_unreadable(
    job: JobBinding, record: StepRecord, step: StepBinding | None = None
) -> str | None:
    try:
        if record.kind == "step":
            if step is None:
                return f"it has run the step {record.name}, which this code does not have"
            if record.contract != step.contract and not record.resumes_here:
                _check(step.payload, record.request, "request")
                if record.state == "succeeded":
                    _check(step.result, record.result, "result")
        elif record.kind == "receive":
            if record.name not in job.inboxes:
                return f"it has awaited a {record.name}, and this code has no such inbox"
            if record.contract != job.contract and record.state == "succeeded":
                _check(job.inboxes[record.name], record.result, "message")
    except PayloadError as error:
        return f"in its record of {record.name}, {error}"
    return None


def _check(serializer: Serializer[Any] | None, text: str | None, what: str) -> None:
    if serializer:
        serializer.loads(text or "null", what)
