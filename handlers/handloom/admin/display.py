"""How the command line and the dashboard both put records into words, or into JSON."""

from datetime import datetime
from itertools import pairwise
from typing import Any

import attrs
import msgspec

from handloom.admin.records import FailureGroup, StrandedJobs
from handloom.stores.records import FINISHED
from handloom.triggers.records import TriggerRecord

COUNT_CAP = 1000
"""Where lists and pages stop counting. Counting costs time in step with the count."""

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))
_STORED_JSON = ("payload", "context", "data", "result")


def capped(count: int) -> str:
    return f"{COUNT_CAP:,}+" if count >= COUNT_CAP else f"{count:,}"


def size(group: FailureGroup | StrandedJobs) -> str:
    return f"{group.count:,}" + ("+" if group.capped else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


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


def indented(stored: str) -> str:
    """Lay out stored JSON for reading. A damaged row is shown as it is."""
    try:
        return msgspec.json.format(stored, indent=2)
    except (msgspec.DecodeError, RecursionError):
        return stored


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
    if isinstance(value, msgspec.Struct):
        return {
            key: _parsed(field) if key in _STORED_JSON else plain(field)
            for key, field in msgspec.structs.asdict(value).items()
        }
    if attrs.has(type(value)):
        return plain(_public_fields(value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return msgspec.to_builtins(value)


def _public_fields(record: Any) -> dict[str, Any]:
    return attrs.asdict(record, recurse=False, filter=lambda field, _: field.name[0] != "_")


def _parsed(stored: str | None) -> Any:
    try:
        return msgspec.json.decode(stored or "null")
    except (msgspec.DecodeError, RecursionError):
        return stored
