"""Publishing an event: its handlers run at once, and then its jobs are stored together."""

from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from typing import Any, Generic, NamedTuple, TypedDict, Unpack

from typing_extensions import TypeVar

from handloom._util.blocking import finish
from handloom._util.durations import Duration
from handloom._util.signatures import check_options, shows_options
from handloom.dispatch import envelope
from handloom.dispatch.invokers import AsyncCaller, SyncCaller
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError, HandloomError
from handloom.jobs import rows
from handloom.jobs.enqueueing import BaseScheduler, scope_for_enqueues
from handloom.jobs.handle import JobHandle
from handloom.jobs.storage import LENT
from handloom.jobs.wiring import Wiring

Event = TypeVar("Event", contravariant=True)
SyncEvent = TypeVar("SyncEvent", contravariant=True, default=Event)

MAX_DEPTH = 32
"""How deep handlers may publish within one another. It is far past any chain that ends."""

_depth: ContextVar[int] = ContextVar("handloom_publishing", default=0)


class PublishOptions(TypedDict, total=False):
    connection: object
    """The connection or session whose transaction holds the jobs. Default: the scope's."""

    delay: Duration | None
    """How long from now the jobs become due. Handlers always run at once."""

    group: str | None
    """Whose work the jobs are, such as a tenant."""


class Delivery(NamedTuple):
    """One subscriber's share of an event. Generated code yields these, in the order of names."""

    to: type[AsyncCaller[Any, Any] | SyncCaller[Any, Any] | BaseScheduler[Any]]
    request: object


class Publisher(Generic[Event, SyncEvent]):
    """Publishes events. Inject it as `Publisher[OrderPlaced]`. An `App` or a `Scope` is one."""

    def __init__(self, wiring: Wiring, scope: ScopeState | None) -> None:
        self._bound_to = wiring, scope

    def _origin(self) -> tuple[Wiring, ScopeState | None]:
        return self._bound_to

    @shows_options(PublishOptions)
    async def publish(self, event: Event, **options: Unpack[PublishOptions]) -> list[JobHandle]:
        """Run each subscribing handler in this scope, then store a job for each subscribing job.

        Both go in the order of their names. If a handler raises, the rest do not run and no job is
        stored. The jobs are stored all or none, and their handles are returned.
        """
        return await _publish(*self._origin(), event, options, blocking=False)

    @shows_options(PublishOptions)
    def publish_sync(self, event: SyncEvent, **options: Unpack[PublishOptions]) -> list[JobHandle]:
        """As `publish`, for an event that no async handler subscribes to. Its jobs may be async."""
        return finish(_publish(*self._origin(), event, options, blocking=True))


async def _publish(
    wiring: Wiring, scope: ScopeState | None, event: object, options: PublishOptions, blocking: bool
) -> list[JobHandle]:
    def run(scope: ScopeState[Wiring], blocking: bool) -> Awaitable[list[JobHandle]]:
        return _Publication(scope, event, options, blocking).run()

    scope = scope_for_enqueues(wiring, scope)
    return await (run(scope, blocking) if scope else wiring.in_new_scope(run, blocking))


class _Publication:
    """One event on its way. All that can be refused is refused before any handler has run."""

    def __init__(
        self, scope: ScopeState[Wiring], event: object, options: PublishOptions, blocking: bool
    ) -> None:
        self._scope = scope
        self._wiring = wiring = scope.wiring
        self._name = type(event).__qualname__
        self._connection = options.get("connection")
        self._blocking = blocking
        check_options(options, PublishOptions)
        self._calls: list[tuple[AsyncCaller[Any, Any] | SyncCaller[Any, Any], object]] = []
        self._jobs = []
        given: Any = options  # Each is an option of `enqueue` too.
        for subscriber, request in self._deliveries(event):
            if issubclass(subscriber, BaseScheduler):
                job = wiring.registry.job(subscriber.job_name)
                if wiring.engine:
                    wiring.engine.check_not_carried(job, "publish()")
                self._jobs.append((job, request, rows.columns(wiring.storage, job, given)))
            elif blocking and issubclass(subscriber, AsyncCaller):
                raise ConfigError(
                    f"the async handler {subscriber.handler_name} subscribes to {self._name}; "
                    "use `await publish(...)`, or make it a @job"
                )
            else:
                self._calls.append((subscriber(wiring, scope), request))
        if self._calls:  # The rows are built again later, since a handler may set the context.
            for job, request, columns in self._jobs:
                rows.build(job, [request], None, columns, wiring.storage.max_job_bytes)

    def _deliveries(self, event: object) -> Sequence[Delivery]:
        find = self._wiring.registry.subscribers
        if find and (deliveries := list(find(event))):
            return deliveries
        raise ConfigError(
            f"nothing subscribes to {self._name}; give a handler or a job subscribe=True, "
            "and run `handloom generate`"
        )

    async def run(self) -> list[JobHandle]:
        if self._calls:
            await self._call_handlers()
        return await self._store_jobs() if self._jobs else []

    async def _call_handlers(self) -> None:
        if (depth := _depth.get()) >= MAX_DEPTH:
            raise HandloomError(
                f"handlers have published {MAX_DEPTH} events within one another, the last a "
                f"{self._name}; end the chain, or make one of its subscribers a @job"
            )
        lent = dict(LENT.get())
        if self._connection is not None:  # What the handlers enqueue joins it too.
            lent[self._scope] = self._connection
        outer_depth, outer_lent = _depth.set(depth + 1), LENT.set(lent)
        try:
            for caller, request in self._calls:
                if isinstance(caller, AsyncCaller):
                    await caller._call(request)
                else:
                    caller._call(request)
        finally:
            _depth.reset(outer_depth)
            LENT.reset(outer_lent)
            lent.clear()  # A task that a handler has started may outlive the transaction.

    async def _store_jobs(self) -> list[JobHandle]:
        scope, storage, blocking = self._scope, self._wiring.storage, self._blocking
        new = []
        for job, request, columns in self._jobs:
            context = await envelope.capture(job, scope, blocking)
            new += rows.build(job, [request], context, columns, storage.max_job_bytes)

        async def write() -> list[JobHandle[Any]]:
            connection = storage.connection_for(scope, self._connection)
            ids = await storage.write_jobs(new, connection, blocking)
            return [
                JobHandle(id, storage, job) for id, (job, *_) in zip(ids, self._jobs, strict=True)
            ]

        storing: Awaitable[list[JobHandle[Any]]] = write()
        if observer := self._wiring.current_observer():
            for row in new:  # An observer takes the rows of one job at a time.
                storing = observer.enqueue([row], storing)
        return await storing
