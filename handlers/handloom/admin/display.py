"""How the command line and the dashboard both show records, and read a typed time."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import attrs
import msgspec

from handloom._util.durations import to_seconds
from handloom._util.moments import not_a_time, parse_moment
from handloom.admin.triggers import TriggerDetails
from handloom.dispatch import envelope
from handloom.errors import ConfigError, PayloadError
from handloom.jobs.data import codec
from handloom.stores.operations.inspecting.records import JobRecord, JobSummary
from handloom.stores.operations.inspecting.steps import Call
from handloom.stores.operations.progress import Progress
from handloom.stores.operations.transitions import SUMMARY_CHARACTERS
from handloom.stores.records import FINISHED

T = TypeVar("T")

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))
_DAMAGED = (ValueError, TypeError, RecursionError, PayloadError)
"""What reading a damaged row may raise. Such a row is shown as it is stored."""


def with_ellipsis(error: str) -> str:
    """Show that a job's row holds only the start of a long error."""
    return error + "…" if len(error) == SUMMARY_CHARACTERS else error


def whole_error(job: JobRecord) -> str | None:
    """The latest error, from the job's history if its row has only the start."""
    if job.error and job.errors and job.errors[-1].startswith(job.error):
        return job.errors[-1]
    return job.error and with_ellipsis(job.error)


def job_state(job: JobSummary) -> str:
    """A job's state, or what is more telling."""
    if job.waiting_for_code:
        return "waiting for other code"
    if job.abandoned:
        return "worker lost"
    return "stopping" if job.cancel_requested and job.state == "running" else job.state


def share_done(progress: Progress) -> float | None:
    """How full a job's bar is, from 0 to 1. With no total there is no bar."""
    done, total, _ = progress
    # What is not a finite number is stored as null.
    return min(max((done or 0) / total, 0), 1) if total and total > 0 else None


def in_numbers(progress: Progress) -> str:
    """For example, `1,200 of 50,000`."""
    amounts = [progress.done or 0, *([] if progress.total is None else [progress.total])]
    return " of ".join(f"{each:,.2f}".rstrip("0").rstrip(".") for each in amounts)


def call_title(call: Call) -> str:
    return call.name if call.kind == "step" else f"{call.kind} {call.name}".strip()


def call_seconds(call: Call, now: datetime) -> float | None:
    """How long a call took, with all its tries, or has waited so far."""
    end = now if call.state == "waiting" else call.finished_at
    return (end - call.started_at).total_seconds() if end else None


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


def clock_time(moment: datetime, zone: str) -> str:
    """What the clocks of a zone read, such as `Mon 4 Jan 09:00 CET`."""
    local = moment.astimezone(ZoneInfo(zone))
    seconds = f":{local:%S}" if local.second else ""
    return f"{local:%a} {local.day} {local:%b %H:%M}{seconds} {local:%Z}"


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


def trigger_state(trigger: TriggerDetails) -> str:
    if trigger.paused:
        return "paused"
    if trigger.error:
        return "broken"
    awaits_its_job = trigger.last_state is not None and trigger.last_state not in FINISHED
    return "active" if trigger.next_at or awaits_its_job else "ended"


def describe_trigger(trigger: TriggerDetails, ticks: int) -> dict[str, Any]:
    extras = {"state": trigger_state(trigger), "upcoming": trigger.upcoming(ticks)}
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
