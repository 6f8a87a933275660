"""How a caller says which jobs it means."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypedDict

from handloom._util.micros import from_datetime
from handloom._util.moments import check_aware
from handloom._util.signatures import check_options
from handloom._util.suggestions import did_you_mean
from handloom.declarations.names import unmarked
from handloom.errors import ConfigError
from handloom.stores.operations.inspecting import searching
from handloom.stores.records import STATES, State

LONGEST_TEXT = 2000


class JobFilter(TypedDict, total=False):
    """A job must match all that is given. `None` is the same as leaving a key out."""

    state: str | Collection[str] | None
    """One state, or any of several."""
    name: str | None
    queue: str | None
    group: str | None
    batch: str | None
    error_type: str | None
    """Failed jobs whose last exception had this class name."""
    since: datetime | None
    """Jobs that finished, or else are due, at or after this aware time."""
    until: datetime | None
    """Jobs that finished, or else are due, before this aware time."""
    text: str | None
    """Part of the name, payload, data or latest error, in any case. No index helps with it."""


# Each is spelt so that no index can serve it: which index to read is decided in `indexes`.
_CONDITIONS = {
    "state": "j.state || '' @in(:state)",
    "name": "j.name || '' IN (:name, :name || @mark)",
    "queue": "j.queue || '' = :queue",
    "group": "j.group_key || '' = :group",
    "batch": "j.batch_id || '' = :batch",
    "error_type": "j.state || '/' || coalesce(j.error_type, '') = 'failed/' || :error_type",
    "since": "j.moment + 0 >= :since",
    "until": "j.moment + 0 < :until",
    "text": "@has_text",
}


class Selection:
    """A filter that has been checked, as parameters for SQL."""

    def __init__(self, filters: JobFilter) -> None:
        check_options(filters, JobFilter)
        self.values = {
            key: _parameter(key, value) for key, value in filters.items() if value is not None
        }
        self.parameters = self.values | searching.patterns(self.values.get("text", ""))

    @property
    def states(self) -> list[State]:
        return [state for state in STATES if state in self.values.get("state", STATES)]

    def allows(self, key: str, value: str) -> bool:
        value = unmarked(value) if key == "name" else value
        return bool(self.values.get(key, value) == value)

    def conditions(self, *, besides: Collection[str] = ()) -> str:
        keys = sorted(key for key in self.values if key not in besides)
        return " AND ".join(f"({_CONDITIONS[key]})" for key in keys) or "true"


def storable(what: str, text: object) -> str:
    """Refuse text that no job can have, since the databases would each fail in their own way."""
    if not isinstance(text, str):
        raise ConfigError(f"{what} should be a string, found {text!r}")
    if len(text) > LONGEST_TEXT:
        raise ConfigError(f"{what} may be at most {LONGEST_TEXT} characters long")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise ConfigError(f"{what} cannot hold a NUL or a lone surrogate, as {text!r} does")
    return text


def _parameter(key: str, value: Any) -> Any:
    if key == "state":
        states = [value] if isinstance(value, str) else list(value)
        for state in states:
            if state not in STATES:
                hint = did_you_mean(str(state), STATES) or f"; they are {', '.join(STATES)}"
                raise ConfigError(f"there is no state {state!r}{hint}")
        return states
    if key in ("since", "until"):
        check_aware(key, value)
        return from_datetime(value)
    return storable(key, value)
