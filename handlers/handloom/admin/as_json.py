"""Records as JSON, for scripts and for the pages that show what a job carries."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import attrs
import msgspec

from handloom.dispatch import envelope
from handloom.errors import PayloadError
from handloom.jobs.data import codec
from handloom.jobs.triggers.records import TriggerRecord
from handloom.stores.operations.inspecting.records import JobRecord
from handloom.stores.operations.inspecting.steps import Call
from handloom.stores.operations.progress import Progress

T = TypeVar("T")

_DAMAGED = (ValueError, TypeError, RecursionError, PayloadError)
"""What reading a damaged row may raise. Such a row is shown as it is stored."""


def contents(job: JobRecord) -> dict[str, str]:
    """What a job carries, as JSON text without the marks that only storing it needs."""
    parts: dict[str, tuple[str | None, Callable[[str], str]]] = {
        "payload": (job.payload, str),
        "result": (job.result, str),
        "context": (job.context, envelope.readable),
        "data": (job.data, codec.readable),
    }
    return {key: _unless_damaged(read, text) for key, (text, read) in parts.items() if text}


def indented(text: str) -> str:
    return _unless_damaged(msgspec.json.format, text)


def describe_trigger(trigger: TriggerRecord, ticks: int) -> dict[str, Any]:
    extras = {"state": trigger.state, "upcoming": trigger.upcoming(ticks)}
    return _public_fields(trigger) | extras


def plain(value: Any) -> Any:
    """Turn records into what `json.dumps` takes, with stored JSON in place and not as text."""
    if isinstance(value, JobRecord | Call):
        carried = (contents(value) if isinstance(value, JobRecord) else _carried(value)).items()
        parsed = {key: _unless_damaged(msgspec.json.decode, text) for key, text in carried}
        return plain(msgspec.structs.asdict(value)) | parsed
    if isinstance(value, Progress):
        return value._asdict()
    if isinstance(value, msgspec.Struct):
        return plain(msgspec.structs.asdict(value))
    if attrs.has(type(value)):
        return plain(_public_fields(value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return msgspec.to_builtins(value)


def _carried(call: Call) -> dict[str, str]:
    return {key: text for key, text in (("request", call.request), ("result", call.result)) if text}


def _public_fields(record: Any) -> dict[str, Any]:
    return attrs.asdict(record, recurse=False, filter=lambda field, _: field.name[0] != "_")


def _unless_damaged(read: Callable[[str], T], stored: str) -> T | str:
    with suppress(*_DAMAGED):
        return read(stored)
    return stored
