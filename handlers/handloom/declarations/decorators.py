"""The decorators. Each records its arguments on its target and returns the target itself."""

from collections.abc import Callable, Iterable
from typing import (
    Annotated,
    Any,
    Literal,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import attrs

from handloom._util.durations import Duration
from handloom._util.signatures import check_options, shows_options
from handloom.declarations.policy import (
    BackoffFunction,
    ErrorTypes,
    JobPolicy,
    Misfire,
    OnMismatch,
    Overlap,
    Queue,
    strings,
)
from handloom.errors import ConfigError
from handloom.schedules.schedule import Schedule

Target = TypeVar("Target", bound=Callable[..., object])
Lifetime: TypeAlias = Literal["scoped", "singleton"]

T = TypeVar("T")
Injected: TypeAlias = Annotated[T, "handloom.Injected"]
"""Marks a function's parameter that Handloom supplies, as it would to a class's constructor."""


class Marker(Protocol):
    """A decorator that leaves the type of its target as it is."""

    def __call__(self, target: Target, /) -> Target: ...


@attrs.frozen
class Declaration:
    """All that the decorators have said about one class or function."""

    is_handler: bool = False
    name: str | None = None
    tags: frozenset[str] = frozenset()
    policy: JobPolicy | None = None
    step_policy: JobPolicy | None = None
    subscribes: bool = False
    extractors: tuple[tuple[type, bool], ...] = ()
    """Each with whether it is required."""
    behaviors: tuple[type, ...] = ()
    replaces_behaviors: bool = False
    lifetime: Lifetime | None = None
    provides: object = None


def declaration_of(target: object) -> Declaration:
    """Return what was declared on the target itself, not on its bases."""
    declared: Declaration = vars(target).get("__handloom__") or Declaration()
    return declared


def _marker(change: Callable[[Declaration], Declaration]) -> Marker:
    def mark(target: Target, /) -> Target:
        # An attribute survives when attrs or dataclasses rebuild the class to give it slots.
        target.__handloom__ = change(declaration_of(target))  # type: ignore[attr-defined]
        return target

    return mark


def _bare_or_called(target: object, marker: Marker, decorator: str) -> Any:
    if target is None:
        return marker
    if not callable(target):
        raise ConfigError(f"@{decorator} takes its options by keyword, found {target!r}")
    return marker(target)


def _handler_marker(
    name: str | None, tags: Iterable[str], subscribe: bool, policy: JobPolicy | None
) -> Marker:
    labels = frozenset(strings(tags))
    return _marker(
        lambda declared: attrs.evolve(
            declared,
            is_handler=True,
            name=name or declared.name,
            tags=declared.tags | labels,
            policy=policy or declared.policy,
            subscribes=subscribe or declared.subscribes,
        )
    )


@overload
def handler(target: Target, /) -> Target: ...
@overload
def handler(
    *, name: str | None = None, tags: Iterable[str] = (), subscribe: bool = False
) -> Marker: ...
def handler(
    target: object = None,
    /,
    *,
    name: str | None = None,
    tags: Iterable[str] = (),
    subscribe: bool = False,
) -> Any:
    """Declare a function, or a class with a `handle` method, to call through `app.handlers`.

    With `subscribe`, it also runs whenever its request's class is published.
    """
    return _bare_or_called(target, _handler_marker(name, tags, subscribe, None), "handler")


class JobOptions(TypedDict, total=False):
    aliases: Iterable[str]
    """Former names, so that jobs queued under them still run."""
    queue: str | Queue | None
    """Any expression, such as a setting. `enqueue(queue=)` wins. Default: the queue "default"."""
    priority: int
    """Within a queue, a higher priority runs first. `enqueue(priority=)` wins. Default: 0."""
    max_attempts: int
    """How often the job may start, the first time included. Default: 3."""
    backoff: BackoffFunction
    """The wait before a retry. Default: `Backoff.exponential()`."""
    retry_on: ErrorTypes | None
    """The only exceptions that are retried, unless `no_retry_on` has them too. Default: all."""
    no_retry_on: ErrorTypes
    """Exceptions that fail the job at once."""
    timeout: Duration | None
    """The longest that one attempt may run. Default: no limit."""
    concurrency: int | None
    """The most that run at once, across all workers. Default: no limit."""
    rate: str | None
    """The most that start in a period, such as "10/s", across all workers. Default: no limit."""
    group_concurrency: int | None
    """As `concurrency`, for each `group`. Jobs with none count as one group. Default: no limit."""
    group_rate: str | None
    """As `rate`, for each `group`. Default: no limit."""
    ordered: bool
    """Run the jobs of each `instance` one at a time, in the order of enqueueing. Default: off.

    One that waits for a retry holds up the rest.
    """
    expires: Duration | None
    """Skip a job that has not started this long after it was due. Default: never."""
    exclusive: bool
    """Run one job at a time for each `instance`, across all workers. Default: off."""
    persist_data: bool | Literal["always"]
    """Save `execution.job_data` after a success, or "always". Implies `exclusive`."""
    on_mismatch: OnMismatch | None
    """What to do with job data that fits no `Data` field.

    Default: a value that cannot be converted fails the attempt, and a key with no field is kept.
    """
    cron: str | Schedule | None
    """Fire on a cron expression, in the time zone `tz` (default: UTC), or on any schedule."""
    tz: str
    misfire: Misfire
    """How many of the ticks that no worker saw are made up for. Default: "once"."""
    overlap: Overlap
    """What a tick does while the one before it is unfinished. Default: "skip"."""


@overload
def job(target: Target, /) -> Target: ...
@overload
def job(
    *,
    name: str | None = None,
    tags: Iterable[str] = (),
    subscribe: bool = False,
    **options: Unpack[JobOptions],
) -> Marker: ...
@shows_options(JobOptions)
def job(
    target: object = None,
    /,
    *,
    name: str | None = None,
    tags: Iterable[str] = (),
    subscribe: bool = False,
    **options: Unpack[JobOptions],
) -> Any:
    """Declare a handler that can also be queued, through `app.jobs`.

    With `subscribe`, it is also enqueued whenever its request's class is published.
    """
    check_options(options, JobOptions)
    return _bare_or_called(
        target, _handler_marker(name, tags, subscribe, JobPolicy(**options)), "job"
    )


class StepOptions(TypedDict, total=False):
    aliases: Iterable[str]
    """Former names, so that the results stored under them still count."""
    max_attempts: int
    """How often one call may be tried, the first time included. Default: 3."""
    backoff: BackoffFunction
    """The wait before a retry, for which the job is suspended. Default: `Backoff.exponential()`."""
    retry_on: ErrorTypes | None
    """The only exceptions that are retried, unless `no_retry_on` has them too. Default: all."""
    no_retry_on: ErrorTypes
    """Exceptions that fail the step at once."""
    timeout: Duration | None
    """The longest that one try may run. Default: no limit."""


@overload
def step(target: Target, /) -> Target: ...
@overload
def step(
    *, name: str | None = None, tags: Iterable[str] = (), **options: Unpack[StepOptions]
) -> Marker: ...
@shows_options(StepOptions)
def step(
    target: object = None,
    /,
    *,
    name: str | None = None,
    tags: Iterable[str] = (),
    **options: Unpack[StepOptions],
) -> Any:
    """Declare a handler whose result is stored when a job calls it through `Steps`."""
    check_options(options, StepOptions)
    policy = JobPolicy(**options)
    as_step = _marker(lambda declared: attrs.evolve(declared, step_policy=policy))
    return _bare_or_called(
        target, compose(_handler_marker(name, tags, False, None), as_step), "step"
    )


@overload
def service(target: Target, /) -> Target: ...
@overload
def service(*, lifetime: Lifetime = "scoped", provides: object = None) -> Marker: ...
def service(
    target: object = None, /, *, lifetime: Lifetime = "scoped", provides: object = None
) -> Any:
    """Declare a class or a factory that supplies constructor parameters of its type.

    A factory that yields is resumed when its scope closes, with the scope's exception if any.
    """
    marker = _marker(lambda declared: attrs.evolve(declared, lifetime=lifetime, provides=provides))
    return _bare_or_called(target, marker, "service")


# Decorators apply from the bottom up, so these two put their arguments in front.


def uses_context(*extractors: type, required: bool = False) -> Marker:
    """Capture these extractors' snapshots at enqueue, and restore them before the job runs."""
    added = tuple((extractor, required) for extractor in extractors)
    return _marker(lambda declared: attrs.evolve(declared, extractors=added + declared.extractors))


def uses_behaviors(*behaviors: type, replace: bool = False) -> Marker:
    """Wrap the handler in these behaviors, inside the app-wide ones or in their place."""
    return _marker(
        lambda declared: attrs.evolve(
            declared,
            behaviors=behaviors + declared.behaviors,
            replaces_behaviors=replace or declared.replaces_behaviors,
        )
    )


def compose(*decorators: Callable[[Any], Any]) -> Marker:
    """Make one marker that acts like the decorators, stacked in the order given."""

    def mark(target: Target, /) -> Target:
        for decorator in reversed(decorators):
            target = decorator(target)
        return target

    return mark
