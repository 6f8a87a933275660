"""The typed methods of schedulers, whose classes the generated ones extend.

Every async method has a `_sync` form that takes the same arguments and blocks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Never, Self, Unpack, cast

from typing_extensions import TypeVar

from handloom._util.blocking import finish
from handloom._util.signatures import check_options, shows_options
from handloom.errors import ConfigError
from handloom.jobs.enqueueing import NO_INPUT, BaseScheduler
from handloom.jobs.handle import JobHandle
from handloom.jobs.options import ConfigureOptions, EnqueueOptions, TriggerOptions
from handloom.schedules.schedule import Schedule
from handloom.serialization import Serializer
from handloom.stores.engine.queries import Operation

T = TypeVar("T")
Payload = TypeVar("Payload")
Result = TypeVar("Result", covariant=True, default=object)
Data = TypeVar("Data", contravariant=True, default=Never)


class PayloadScheduler(BaseScheduler[Result], Generic[Payload, Result, Data]):
    """All that takes a whole payload, and so is the same for a class and a function."""

    __slots__ = ()

    @property
    def serializer(self) -> Serializer[Payload]:
        return cast("Serializer[Payload]", self._job.payload)

    @shows_options(EnqueueOptions)
    async def enqueue_many(
        self,
        payloads: Iterable[Payload],
        *,
        unique: Callable[[Payload], str] | None = None,
        **options: Unpack[EnqueueOptions[Data]],
    ) -> list[JobHandle[Result]]:
        """Store a job for each payload, all or none. `unique` gives each payload's key."""
        return await self._enqueue(listed(payloads), unique, options, False)

    @shows_options(EnqueueOptions)
    def enqueue_many_sync(
        self,
        payloads: Iterable[Payload],
        *,
        unique: Callable[[Payload], str] | None = None,
        **options: Unpack[EnqueueOptions[Data]],
    ) -> list[JobHandle[Result]]:
        return finish(self._enqueue(listed(payloads), unique, options, True))

    @shows_options(TriggerOptions)
    async def add_trigger(
        self,
        name: str,
        schedule: Schedule,
        *,
        input: Payload = NO_INPUT,
        **options: Unpack[TriggerOptions[Data]],
    ) -> None:
        """Store a recurring trigger, in place of any of that name, with the present context.

        Without `input`, its jobs take the one given to `configure`.
        """
        await self._add_trigger(name, schedule, input, options, False)

    @shows_options(TriggerOptions)
    def add_trigger_sync(
        self,
        name: str,
        schedule: Schedule,
        *,
        input: Payload = NO_INPUT,
        **options: Unpack[TriggerOptions[Data]],
    ) -> None:
        finish(self._add_trigger(name, schedule, input, options, True))

    @shows_options(ConfigureOptions)
    async def configure(
        self, *, input: Payload = NO_INPUT, **options: Unpack[ConfigureOptions[Data]]
    ) -> None:
        """Set the input and data that all runs of the job share. What is not given is kept."""
        await self._configure(input, options, False)

    @shows_options(ConfigureOptions)
    def configure_sync(
        self, *, input: Payload = NO_INPUT, **options: Unpack[ConfigureOptions[Data]]
    ) -> None:
        finish(self._configure(input, options, True))


class Scheduler(PayloadScheduler[Payload, Result, Data]):
    """Enqueues and schedules a job that takes a `Payload` and returns a `Result`."""

    __slots__ = ()

    @shows_options(EnqueueOptions)
    async def enqueue(
        self,
        payload: Payload,
        *,
        unique: str | None = None,
        **options: Unpack[EnqueueOptions[Data]],
    ) -> JobHandle[Result]:
        """Store one job, and return its handle once it is durable.

        If a job of this name and group has the same `unique` key and has not started, nothing is
        stored and the handle is that job's. `EnqueueOptions` describes the other arguments.
        """
        return (await self._enqueue((payload,), unique, options, False))[0]

    @shows_options(EnqueueOptions)
    def enqueue_sync(
        self,
        payload: Payload,
        *,
        unique: str | None = None,
        **options: Unpack[EnqueueOptions[Data]],
    ) -> JobHandle[Result]:
        return finish(self._enqueue((payload,), unique, options, True))[0]


class PresetScheduler(BaseScheduler[Result], Generic[Payload, Result, Data]):
    """Takes its options beforehand, which leaves all of `enqueue`'s parameters to a function."""

    _unique: str | Callable[[Payload], str] | None = None
    _options: EnqueueOptions[Any] = {}  # noqa: RUF012  # It is replaced, and never changed.

    @shows_options(EnqueueOptions)
    def using(
        self,
        *,
        unique: str | Callable[[Payload], str] | None = None,
        **options: Unpack[EnqueueOptions[Data]],
    ) -> Self:
        """Return a scheduler that enqueues with these options. This one stays as it is."""
        check_options(options, EnqueueOptions)
        if isinstance(after := options.get("after"), Iterator):
            options["after"] = list(after)  # Or only the first enqueue would wait for them.
        other = type(self)(self._wiring, self._scope)
        other._unique = self._unique if unique is None else unique
        other._options = {**self._options, **options}
        return other

    async def _enqueue(
        self,
        payloads: Sequence[object],
        unique: str | Callable[[Any], str] | None,
        options: EnqueueOptions[Any],
        blocking: bool,
    ) -> list[JobHandle[Result]]:
        unique = self._unique if unique is None else unique
        return await super()._enqueue(payloads, unique, {**self._options, **options}, blocking)

    async def _run(
        self, write: Callable[[], Operation[T]], blocking: bool, connection: object = None
    ) -> T:
        if self._options or self._unique is not None:
            raise ConfigError("using() applies only to enqueueing; give this call its own options")
        return await super()._run(write, blocking, connection)


class FunctionScheduler(
    PresetScheduler[Payload, Result, Data], PayloadScheduler[Payload, Result, Data]
):
    """Its generated subclass adds `enqueue` and `payload`, with the function's own signature."""

    async def _enqueue_one(self, payload: Payload) -> JobHandle[Result]:
        enqueueing = BaseScheduler._enqueue(self, (payload,), self._unique, self._options, False)
        return (await enqueueing)[0]

    def _enqueue_one_sync(self, payload: Payload) -> JobHandle[Result]:
        enqueueing = BaseScheduler._enqueue(self, (payload,), self._unique, self._options, True)
        return finish(enqueueing)[0]


class NoPayloadScheduler(BaseScheduler[Result], Generic[Result, Data]):
    """As `Scheduler`, for a job whose `handle` takes no request."""

    __slots__ = ()

    @shows_options(EnqueueOptions)
    async def enqueue(
        self, *, unique: str | None = None, **options: Unpack[EnqueueOptions[Data]]
    ) -> JobHandle[Result]:
        """Store one job, and return its handle once it is durable."""
        return (await self._enqueue((None,), unique, options, False))[0]

    @shows_options(EnqueueOptions)
    def enqueue_sync(
        self, *, unique: str | None = None, **options: Unpack[EnqueueOptions[Data]]
    ) -> JobHandle[Result]:
        return finish(self._enqueue((None,), unique, options, True))[0]

    @shows_options(TriggerOptions)
    async def add_trigger(
        self, name: str, schedule: Schedule, **options: Unpack[TriggerOptions[Data]]
    ) -> None:
        """Store a recurring trigger, in place of any of that name, with the present context."""
        await self._add_trigger(name, schedule, NO_INPUT, options, False)

    @shows_options(TriggerOptions)
    def add_trigger_sync(
        self, name: str, schedule: Schedule, **options: Unpack[TriggerOptions[Data]]
    ) -> None:
        finish(self._add_trigger(name, schedule, NO_INPUT, options, True))

    @shows_options(ConfigureOptions)
    async def configure(self, **options: Unpack[ConfigureOptions[Data]]) -> None:
        """Set the data that all runs of the job share."""
        await self._configure(NO_INPUT, options, False)

    @shows_options(ConfigureOptions)
    def configure_sync(self, **options: Unpack[ConfigureOptions[Data]]) -> None:
        finish(self._configure(NO_INPUT, options, True))


def listed(payloads: Iterable[Payload]) -> list[Payload]:
    if isinstance(payloads, str | bytes) or not isinstance(payloads, Iterable):
        found = type(payloads).__name__
        raise TypeError(f"enqueue_many takes a collection of payloads, found one {found}")
    return list(payloads)
