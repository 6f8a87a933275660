"""How a job is queued, limited and retried. Read from the decorator at run time."""

import logging
import random
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Self, TypeAlias, get_args

import attrs

from handloom._util.durations import LONGEST, Duration, to_seconds
from handloom.declarations.signals import Abort, Retry
from handloom.errors import ConfigError
from handloom.schedules.cron import Cron
from handloom.schedules.schedule import Schedule

log = logging.getLogger("handloom.worker")

Misfire: TypeAlias = Literal["once", "skip", "all"]
Overlap: TypeAlias = Literal["skip", "queue", "concurrent"]
OnMismatch: TypeAlias = Literal["raise", "warn", "ignore"]
BackoffFunction: TypeAlias = Callable[[int, Any], Duration]
"""Takes the number of the attempt that failed, from 1, and its exception."""
ErrorTypes: TypeAlias = type[BaseException] | Iterable[type[BaseException]]

FLOW_OPTIONS = ("group_concurrency", "group_rate", "ordered", "expires")
"""The options of `@job` that workers of 0.1.0 would ignore."""


def _count(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if type(value) is not int or not 1 <= value < 2**31:
        raise ConfigError(f"{field.name} should be a whole number from 1, found {value!r}")


def check_priority(priority: int) -> None:
    if isinstance(priority, bool) or not isinstance(priority, int) or abs(priority) >= 2**31:
        raise ConfigError(f"priority should be a whole number of 32 bits, found {priority!r:.80}")


def _priority(_: object, _field: object, value: int) -> None:
    check_priority(value)


def _queue_name(name: str) -> str:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise ConfigError(f"{name!r:.80} cannot name a queue; use visible text")
    return str.__str__(name)  # A string enum's member is stored as its value.


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ConfigError(f"{name} should be one of {list(choices)}, found {value!r}")


def _one_of(*choices: object) -> Callable[[object, "attrs.Attribute[Any]", object], None]:
    return lambda _, field, value: check_choice(field.name, value, choices)


@attrs.frozen
class Backoff:
    """How long a failed job waits for its next attempt."""

    base: float
    cap: float
    jitter: float = attrs.field(validator=[attrs.validators.ge(0), attrs.validators.le(1)])

    @classmethod
    def fixed(cls, delay: Duration) -> Self:
        return cls(to_seconds(delay), to_seconds(delay), jitter=0)

    @classmethod
    def exponential(
        cls, base: Duration = "5s", *, cap: Duration | None = None, jitter: float = 0.25
    ) -> Self:
        """Wait `base`, then twice as long each time, up to `cap` (default: an hour, or `base`).

        Up to the fraction `jitter` is taken off each wait at random, so that jobs which failed
        together do not all come back together.
        """
        first = to_seconds(base)
        return cls(first, max(first, 3600) if cap is None else to_seconds(cap), jitter)

    def __call__(self, attempt: int, error: BaseException | None = None) -> float:
        # Any real base has passed any real cap after 64 doublings, and many more would overflow.
        delay = min(self.base * 2.0 ** min(attempt - 1, 64), self.cap)
        return delay * (1 - self.jitter * random.random())


@attrs.frozen
class Queue:
    """A named line of jobs."""

    name: str = attrs.field(converter=_queue_name)
    priority: int = attrs.field(default=0, kw_only=True, validator=_priority)
    """Workers take from queues of higher priority first. Default: 0."""
    concurrency: int | None = attrs.field(
        default=None, kw_only=True, validator=attrs.validators.optional(_count)
    )
    """The most jobs of this queue that run at once. Default: no limit."""


def declared_queues(queues: Iterable[Queue]) -> dict[str, Queue]:
    """Return each queue by its name. A bare name stands for the `Queue` that gives it options."""
    found: dict[str, Queue] = {}
    for queue in queues:
        bare = Queue(queue.name)
        known = found.get(queue.name, bare)
        if known == bare:
            found[queue.name] = queue
        elif queue not in (bare, known):
            raise ConfigError(f"{known} and {queue} disagree; declare the queue once, and share it")
    return found


@attrs.frozen
class Rate:
    """At most `count` starts in `period` seconds."""

    count: int = attrs.field(validator=_count)
    period: float

    def __str__(self) -> str:
        unit: dict[float, str] = {1: "s", 60: "m", 3600: "h", 86_400: "d"}
        return f"{self.count}/{unit.get(self.period, f'{self.period:.15g}s')}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "10/s", "100/m" or "5/30s"."""
        if match := re.fullmatch(r" *([0-9]+) */ *([0-9].*|[smhd]) *", str(text)):
            count, period = match.groups()
            if seconds := to_seconds(f"1{period}" if period.isalpha() else period):
                return cls(int(count), seconds)
        raise ConfigError(f'{text!r} is not a rate; write it like "10/s", "100/m" or "5/30s"')


def strings(values: str | Iterable[str]) -> tuple[str, ...]:
    """Take a lone string as one item, not as its letters."""
    return (values,) if isinstance(values, str) else tuple(values)


def as_queue(queue: str | Queue | None) -> Queue:
    return queue if isinstance(queue, Queue) else Queue("default" if queue is None else queue)


def _error_types(types: ErrorTypes, option: str = "no_retry_on") -> tuple[type[BaseException], ...]:
    found = tuple(types) if isinstance(types, Iterable) else (types,)
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in found):
        raise ConfigError(f"{option} should list exception classes, found {types!r}")
    return found


def _retried(types: ErrorTypes | None) -> tuple[type[BaseException], ...]:
    return (BaseException,) if types is None else _error_types(types, "retry_on")


def positive_seconds(option: str, duration: Duration | None) -> float | None:
    """Return the seconds of an option for which zero makes no sense."""
    if duration is None:
        return None
    if seconds := to_seconds(duration):
        return seconds
    raise ConfigError(f"{option} should be longer than zero; leave it out to have none")


def _timeout(timeout: Duration | None) -> float | None:
    return positive_seconds("timeout", timeout)


def _expiry(expires: Duration | None) -> float | None:
    return positive_seconds("expires", expires)


def _rate(rate: str | Rate | None) -> Rate | None:
    return rate if isinstance(rate, Rate | None) else Rate.parse(rate)


def _schedule(cron: object, tz: str) -> Schedule:
    if isinstance(cron, str):
        return Cron(cron, tz=tz)
    if not isinstance(cron, Schedule):
        raise ConfigError(f"cron should be an expression or a schedule, found {cron!r}")
    if tz != "UTC":
        raise ConfigError("with a schedule as cron, give tz to the schedule and not to the job")
    return cron


@attrs.frozen(kw_only=True)
class JobPolicy:
    """The options of `@job`, checked and in the units that the runtime uses."""

    aliases: tuple[str, ...] = attrs.field(default=(), converter=strings)
    queue: Queue = attrs.field(default=Queue("default"), converter=as_queue)
    priority: int = attrs.field(default=0, validator=_priority)
    max_attempts: int = attrs.field(default=3, validator=_count)
    backoff: BackoffFunction = attrs.field(
        default=Backoff.exponential(), validator=attrs.validators.is_callable()
    )
    retry_on: tuple[type[BaseException], ...] = attrs.field(default=None, converter=_retried)
    no_retry_on: tuple[type[BaseException], ...] = attrs.field(default=(), converter=_error_types)
    timeout: float | None = attrs.field(default=None, converter=_timeout)
    concurrency: int | None = attrs.field(default=None, validator=attrs.validators.optional(_count))
    rate: Rate | None = attrs.field(default=None, converter=_rate)
    group_concurrency: int | None = attrs.field(
        default=None, validator=attrs.validators.optional(_count)
    )
    group_rate: Rate | None = attrs.field(default=None, converter=_rate)
    ordered: bool = attrs.field(default=False, validator=_one_of(False, True))
    expires: float | None = attrs.field(default=None, converter=_expiry)
    persist_data: bool | Literal["always"] = attrs.field(
        default=False, validator=_one_of(False, True, "always")
    )
    exclusive: bool = attrs.field(default=False)
    on_mismatch: OnMismatch | None = attrs.field(
        default=None, validator=_one_of(None, *get_args(OnMismatch))
    )
    cron: str | Schedule | None = None
    schedule: Schedule | None = attrs.field(init=False, default=None)
    tz: str = "UTC"
    misfire: Misfire = attrs.field(default="once", validator=_one_of(*get_args(Misfire)))
    overlap: Overlap = attrs.field(default="skip", validator=_one_of(*get_args(Overlap)))

    def __attrs_post_init__(self) -> None:
        # Two firings that saved their data at once would lose one's update.
        if self.persist_data or self.ordered:
            object.__setattr__(self, "exclusive", True)
        if self.cron is not None:
            object.__setattr__(self, "schedule", _schedule(self.cron, self.tz))

    @property
    def limits_groups(self) -> bool:
        return bool(self.group_concurrency or self.group_rate)

    @property
    def controls_flow(self) -> bool:
        """Whether it has any of the options in `FLOW_OPTIONS`."""
        return any(getattr(self, option) for option in FLOW_OPTIONS)

    def retry_delay(self, attempt: int, error: BaseException) -> float | None:
        """Return the seconds from a failed attempt to the next, or `None` if the job has failed."""
        if attempt >= self.max_attempts:
            return None
        if isinstance(error, Retry):
            return self._backoff(attempt, error) if error.after is None else error.after
        if isinstance(error, (Abort, *self.no_retry_on)) or not isinstance(error, self.retry_on):
            return None
        return self._backoff(attempt, error)

    def _backoff(self, attempt: int, error: BaseException) -> float:
        try:
            delay = self.backoff(attempt, error)
            return to_seconds(min(delay, LONGEST) if isinstance(delay, int | float) else delay)
        except BaseException as problem:
            log.error("The backoff %r raised %r; using the default", self.backoff, problem)
            return Backoff.exponential()(attempt)
