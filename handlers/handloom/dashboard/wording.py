"""Filters and figures in words."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from handloom._util.text import inert, plural
from handloom._util.times_in_words import absolute, span
from handloom.stores.operations.inspecting.filters import JobFilter, Selection
from handloom.stores.records import FINISHED

_PHRASES = {
    "name": "named {}",
    "queue": "in the queue {}",
    "group": "in the group {}",
    "batch": "in the batch {}",
    "error_type": "with the error {}",
    "text": "containing “{}”",
    "since": "{when} since {}",
    "until": "{when} before {}",
}


def describe_jobs(count: int, filters: JobFilter) -> str:
    """For example, `3 failed jobs named send-receipt, in the queue mail`."""
    states = Selection(filters).states
    when = "finished" if FINISHED.issuperset(states) else "due"
    phrases = []
    for key, phrase in _PHRASES.items():
        if (value := filters.get(key)) is not None:
            text = absolute(value.astimezone(UTC)) if isinstance(value, datetime) else str(value)
            phrases.append(phrase.format(inert(text) or "(none)", when=when))
    jobs = plural(count, f"{' or '.join(states)} job")
    return f"{jobs} {', '.join(phrases) or 'of every name, queue and time'}"


def rate(per_second: float) -> str:
    """A rate in the shortest unit of time that holds a whole job, such as `12/min`."""
    for unit, seconds in (("s", 1), ("min", 60), ("h", 3600)):
        if (amount := per_second * seconds) >= 1 or unit == "h":
            break
    return f"{amount:,.0f}/{unit}" if amount >= 10 else f"{amount:.2g}/{unit}" if amount else "0"


def duration(seconds: float) -> str:
    """As `span`, but with the tenths that matter in a few seconds."""
    return f"{seconds:.2g}s" if 1 <= seconds < 10 else span(seconds)


def clock_time(moment: datetime, zone: str) -> str:
    """What the clocks of a zone read, such as `Mon 4 Jan 09:00 CET`."""
    local = moment.astimezone(ZoneInfo(zone))
    seconds = f":{local:%S}" if local.second else ""
    return f"{local:%a} {local.day} {local:%b %H:%M}{seconds} {local:%Z}"


def percent(share: float) -> str:
    """Never round some to none, or nearly all to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0", "")
