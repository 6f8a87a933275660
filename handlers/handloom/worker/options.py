"""The options of `app.worker(...)`."""

from collections.abc import Iterable
from typing import Any, TypedDict

import attrs

from handloom._util.durations import Duration, to_seconds
from handloom.declarations.policy import strings
from handloom.errors import ConfigError
from handloom.jobs.middleware import JobListener
from handloom.stores.records import Retention


class WorkerOptions(TypedDict, total=False):
    concurrency: int
    """The most jobs that run at once. Each sync job takes a thread. Default: 10."""
    queues: str | Iterable[str]
    """Serve only these queues. Default: all."""
    tags: str | Iterable[str]
    """Serve only jobs that have one of these tags. Default: all."""
    lease: Duration
    """How long a silent worker keeps its jobs before another may take them.

    Shorter recovers from a crash sooner, but a shorter stall then runs jobs twice.
    Default: 30 seconds.
    """
    grace: Duration
    """How long running jobs may go on after `stop()` before they are handed back.

    Default: 25 seconds, which fits inside the 30 that Kubernetes allows.
    """
    poll: Duration
    """How often an idle worker looks for work that it was not told of. Default: 1 second."""
    max_refires: int
    """How often `RefireNow` may restart one attempt. Default: 10."""
    keep_succeeded: Duration
    """How long succeeded jobs are kept. Default: 1 day."""
    keep_others: Duration
    """How long failed, cancelled and skipped jobs are kept. Default: 7 days."""
    listeners: Iterable[JobListener]
    """Listeners for this worker alone, told after the app's."""


def _at_least(least: float) -> Any:
    def check(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if type(value) is not field.type or not value >= least:  # type: ignore[operator]
            kind = "a whole number from" if field.type is int else "in seconds at least"
            raise ConfigError(f"a worker's {field.name} should be {kind} {least}, found {value!r}")

    return check


def _listeners(listeners: Iterable[JobListener]) -> tuple[JobListener, ...]:
    return tuple(listeners)


@attrs.frozen(kw_only=True)
class Settings:
    """`WorkerOptions`, checked and with their defaults. Durations are in seconds."""

    concurrency: int = attrs.field(default=10, validator=_at_least(1))
    queues: tuple[str, ...] = attrs.field(default=(), converter=strings)
    tags: tuple[str, ...] = attrs.field(default=(), converter=strings)
    lease: float = attrs.field(default=30, converter=to_seconds, validator=_at_least(0.1))
    grace: float = attrs.field(default=25, converter=to_seconds)
    poll: float = attrs.field(default=1, converter=to_seconds, validator=_at_least(0.001))
    max_refires: int = attrs.field(default=10, validator=_at_least(0))
    keep_succeeded: float = attrs.field(default=Retention().succeeded, converter=to_seconds)
    keep_others: float = attrs.field(default=Retention().others, converter=to_seconds)
    listeners: tuple[JobListener, ...] = attrs.field(default=(), converter=_listeners)
