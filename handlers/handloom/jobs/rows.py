"""Turns an enqueue's arguments into the rows to store, refusing whatever is wrong with them."""

from collections.abc import Callable, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

from handloom._util.durations import to_seconds
from handloom._util.ids import new_ids
from handloom._util.micros import from_datetime, micros, to_datetime
from handloom._util.moments import check_aware
from handloom.declarations.names import marked
from handloom.declarations.policy import as_queue, check_priority, positive_seconds
from handloom.dispatch.bindings import JobBinding
from handloom.errors import ConfigError, PayloadError
from handloom.jobs import limits
from handloom.jobs.data.injection import to_store
from handloom.jobs.flow import flow_columns
from handloom.jobs.options import EnqueueOptions
from handloom.jobs.storage import Storage
from handloom.stores.records import NewJob


def columns(storage: Storage, job: JobBinding, options: EnqueueOptions[Any]) -> dict[str, Any]:
    """Return the fields of `NewJob` that the options set."""
    found: dict[str, Any] = {}
    delay, at = options.get("delay"), options.get("at")
    if delay is not None and at is not None:
        raise ConfigError("give either delay= or at=, not both")
    if delay is not None:
        found["delay"] = micros(to_seconds(delay))
    if at is not None:
        found["run_at"] = _moment("at", at)
    if (priority := options.get("priority")) is not None:
        check_priority(priority)
        found["priority"] = int(priority)
    if (queue := options.get("queue")) is not None:
        found["queue"] = as_queue(queue).name
        limits.check_names(queue=found["queue"])
    group, instance = options.get("group"), options.get("instance")
    if group is not None or instance is not None:
        limits.check_names(group=group, instance=instance)
        found["group_key"], found["instance"] = _plain(group), _plain(instance)
    if (data := options.get("data")) is not None:
        found["data"] = to_store(job, data, as_strings=storage.data_as_strings)
    if isinstance(expires := options.get("expires"), datetime):
        found["expires_at"], found["expires_after"] = _moment("expires", expires), None
    elif seconds := positive_seconds("expires", expires):
        found["expires_after"] = micros(seconds)
    if options.get("debounce") is not None or options.get("debounce_max") is not None:
        found |= _debouncing(options)
    return found


def _debouncing(options: EnqueueOptions[Any]) -> dict[str, Any]:
    quiet = positive_seconds("debounce", options.get("debounce"))
    longest = positive_seconds("debounce_max", options.get("debounce_max"))
    if quiet is None:
        raise ConfigError("debounce_max= needs debounce=, the wait that it puts a limit on")
    if options.get("delay") is not None or options.get("at") is not None:
        raise ConfigError("debounce= says when the job is due, so it cannot go with delay= or at=")
    delay = micros(min(quiet, longest or quiet))
    return {"debounced": True, "delay": delay, "debounce_max": longest and micros(longest)}


def _plain(text: str | None) -> str | None:
    """A string enum's member as its value."""
    return text and str.__str__(text)


def _moment(option: str, at: datetime) -> int:
    check_aware(f"{option}=", at)
    try:
        to_datetime(moment := from_datetime(at))
    except OverflowError:
        raise ConfigError(f"{option}={at} lies outside the years that UTC can express") from None
    return moment


def build(
    job: JobBinding,
    payloads: Sequence[object],
    context: str | None,
    columns: dict[str, Any],
    max_bytes: int,
) -> list[NewJob]:
    """Return a row for each payload. A job that takes no request is given `None` for one."""
    beside = limits.size_of(context, columns.get("data")) if context or columns else 0
    room = max_bytes - beside
    name, contract, serializer = job.stored_name, job.contract, job.payload
    policy = job.policy
    queue, attempts = policy.queue.name, policy.max_attempts
    if columns or policy.priority or name != job.name:
        if "expires_after" in columns:
            name = marked(name)
        columns = {"priority": policy.priority, **flow_columns(policy), **columns}
        queue = columns.pop("queue", queue)
    rows: list[NewJob] = []
    ids = iter(new_ids(len(payloads)))
    try:
        for payload in payloads:
            encoded = serializer.dumps(payload, "payload", max_bytes) if serializer else b""
            if len(encoded) > room:
                limits.check_size(max_bytes, len(encoded) + beside)
            text = encoded.decode() or None
            row = NewJob(next(ids), text, name, queue, contract, attempts, context, **columns)
            rows.append(row)
    except PayloadError as error:
        if len(payloads) > 1:
            error.problem += f" (in payloads[{len(rows)}]; none was enqueued)"
        raise
    return rows


def set_unique_keys(
    rows: Sequence[NewJob], payloads: Sequence[Any], unique: str | Callable[[Any], str]
) -> None:
    if isinstance(unique, str) and len(rows) > 1:
        raise ConfigError(
            "one unique= key would make all these payloads duplicates of the first; "
            "pass a function that gives each payload's key"
        )
    for row, payload in zip(rows, payloads, strict=True):
        key = unique(payload) if callable(unique) else unique
        if not isinstance(key, str) or not key:
            raise ConfigError(f"a unique= key should be a string that is not empty, found {key!r}")
        if not limits.is_name(key):
            # A key is only ever compared, so one that no index would take is kept as its digest.
            key = f"sha256:{sha256(key.encode(errors='surrogatepass')).hexdigest()}"
        row.unique_key = _plain(key)
