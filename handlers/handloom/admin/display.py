"""How the command line and the dashboard both show records, and read a typed time."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, TypeVar

import attrs
import msgspec

from handloom._util.durations import to_seconds
from handloom._util.moments import not_a_time, parse_moment
from handloom.dispatch import envelope
from handloom.errors import ConfigError, PayloadError
from handloom.jobs.data import codec
from handloom.jobs.triggers.records import TriggerRecord
from handloom.stores.operations.inspecting.records import FailureGroup, JobRecord, StrandedJobs
from handloom.stores.records import FINISHED

T = TypeVar("T")

COUNT_CAP = 1000
"""Where lists and pages stop counting. Counting costs time in step with the count."""

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))
_DAMAGED = (ValueError, TypeError, RecursionError, PayloadError)
"""What reading a damaged row may raise. Such a row is shown as it is stored."""


def capped(count: int) -> str:
    return f"{COUNT_CAP:,}+" if count >= COUNT_CAP else f"{count:,}"


def size(group: FailureGroup | StrandedJobs) -> str:
    return f"{group.count:,}" + ("+" if group.capped else "")


def span(seconds: float) -> str:
    """A length of time in at most two units, such as `1h 30m`."""
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    for (unit, length), (smaller, smaller_length) in pairwise(_UNITS):
        whole, rest = divmod(int(seconds), length)
        if whole:
            rest //= smaller_length
            return f"{whole}{unit} {rest}{smaller}" if rest and whole < 10 else f"{whole}{unit}"
    return f"{int(seconds // 60)}m" if seconds >= 60 else f"{int(seconds)}s"


def relative(moment: datetime, now: datetime) -> str:
    ahead = (moment - now).total_seconds()
    if abs(ahead) < 1:
        return "now"
    return f"in {span(ahead)}" if ahead > 0 else f"{span(-ahead)} ago"


def absolute(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S %Z")


def parse_time(text: str, now: datetime) -> datetime:
    """Read a time as a person types it into a filter: `2h` for two hours ago, or ISO 8601."""
    examples = "2h (ago) or 2027-03-01T09:00Z"
    if "-" in text:
        return parse_moment(text, examples)
    try:
        return now - timedelta(seconds=to_seconds(text))
    except ConfigError:
        raise not_a_time(text, examples) from None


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


def trigger_state(trigger: TriggerRecord) -> str:
    if trigger.paused:
        return "paused"
    if trigger.error:
        return "broken"
    awaits_its_job = trigger.last_state is not None and trigger.last_state not in FINISHED
    return "active" if trigger.next_at or awaits_its_job else "ended"


def describe_trigger(trigger: TriggerRecord, ticks: int) -> dict[str, Any]:
    extras = {"state": trigger_state(trigger), "upcoming": trigger.upcoming(ticks)}
    return _public_fields(trigger) | extras


def plain(value: Any) -> Any:
    """Turn records into what `json.dumps` takes, with stored JSON in place and not as text."""
    if isinstance(value, JobRecord):
        carried = contents(value).items()
        parsed = {key: _unless_damaged(msgspec.json.decode, text) for key, text in carried}
        return plain(msgspec.structs.asdict(value)) | parsed
    if isinstance(value, msgspec.Struct):
        return plain(msgspec.structs.asdict(value))
    if attrs.has(type(value)):
        return plain(_public_fields(value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return msgspec.to_builtins(value)


def _public_fields(record: Any) -> dict[str, Any]:
    return attrs.asdict(record, recurse=False, filter=lambda field, _: field.name[0] != "_")


def _unless_damaged(read: Callable[[str], T], stored: str) -> T | str:
    with suppress(*_DAMAGED):
        return read(stored)
    return stored
