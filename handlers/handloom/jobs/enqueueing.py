"""What every scheduler does, written once for jobs with and without a request, sync and async."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast

from handloom._util.blocking import finish
from handloom._util.signatures import check_options
from handloom.declarations.policy import Queue
from handloom.dispatch import envelope
from handloom.dispatch.bindings import JobBinding
from handloom.dispatch.scope import ScopeState, frame_of
from handloom.errors import ConfigError
from handloom.jobs import rows
from handloom.jobs.data.configuring import configure
from handloom.jobs.execution import current_execution
from handloom.jobs.handle import JobHandle, read_result
from handloom.jobs.options import ConfigureOptions, EnqueueOptions, TriggerOptions
from handloom.jobs.placement import place
from handloom.jobs.triggers.definitions import add_trigger, remove_trigger
from handloom.jobs.wiring import Wiring
from handloom.schedules.schedule import Schedule
from handloom.stores.engine.queries import Operation
from handloom.stores.operations.graphs.reading import parent_results
from handloom.stores.records import NewJob

T = TypeVar("T")
Result = TypeVar("Result", covariant=True)

NO_INPUT: Any = object()
"""The default of `input=`, since `None` may be a payload."""

_ONLY_CONNECTION = frozenset({"connection"})
"""The usual options, which change nothing about the job."""


def scope_for_enqueues(wiring: Wiring, scope: ScopeState | None) -> ScopeState | None:
    """Return the open scope that an enqueue reads: that of `scope`, or of the innermost frame."""
    if scope is None:
        if (frame := frame_of(wiring)) is None:
            return None
        scope = frame[0]
    scope = scope.for_enqueues or scope
    scope.check_open()
    return scope


class BaseScheduler(Generic[Result]):
    """One job of one app. With no scope of its own, it uses the one that is open when called."""

    __slots__ = ("_scope", "_wiring")

    job_name: ClassVar[str]

    def __init__(self, wiring: Wiring, scope: ScopeState | None = None) -> None:
        self._wiring = wiring
        self._scope = scope

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.job_name}>"

    def handle(self, job_id: str) -> JobHandle[Result]:
        """Return the handle of a job that was enqueued earlier, perhaps by another process."""
        if not isinstance(job_id, str) or not job_id.isalnum():
            raise ConfigError(f"{job_id!r:.80} is not a job's id")
        return JobHandle(job_id, self._wiring.storage, self._job)

    async def parent_results(self) -> list[Result]:
        """Inside a job: what those of its parents returned that ran this job and succeeded.

        They come in the order of `after=`, where a batch stands for its members.
        """
        return await self._parent_results(blocking=False)

    def parent_results_sync(self) -> list[Result]:
        return finish(self._parent_results(blocking=True))

    async def remove_trigger(self, name: str) -> bool:
        """Delete a trigger, and return whether there was one. Jobs that it has made stay."""
        return await self._remove_trigger(name, blocking=False)

    def remove_trigger_sync(self, name: str) -> bool:
        return finish(self._remove_trigger(name, blocking=True))

    @property
    def _job(self) -> JobBinding:
        return self._wiring.registry.job(self.job_name)

    def _current_scope(self) -> ScopeState | None:
        return scope_for_enqueues(self._wiring, self._scope)

    async def _enqueue(
        self,
        payloads: Sequence[object],
        unique: str | Callable[[Any], str] | None,
        options: EnqueueOptions[Any],
        blocking: bool,
    ) -> list[JobHandle[Result]]:
        wiring = self._wiring
        storage, job = wiring.storage, wiring.registry.job(self.job_name)
        scope = scope_for_enqueues(wiring, self._scope)
        columns: dict[str, Any] = {}
        if not options.keys() <= _ONLY_CONNECTION:
            check_options(options, EnqueueOptions)
            columns = rows.columns(storage, job, options)
            if unique is None and "debounced" in columns:
                raise ConfigError("debounce= needs unique=, the key that tells its duplicates")
            if isinstance(queue := options.get("queue"), Queue) and queue != Queue(queue.name):
                self._check_declared(queue)
        context = await self._capture(scope, blocking) if job.context else None
        jobs = rows.build(job, payloads, context, columns, storage.max_job_bytes)
        storing = self._store(job, jobs, payloads, unique, options, scope, blocking)
        observer = wiring.current_observer()
        return await (observer.enqueue(jobs, storing) if observer and jobs else storing)

    def _check_declared(self, queue: Queue) -> None:
        """A row holds only its queue's name, so workers learn its options from a decorator."""
        if not any(job.policy.queue == queue for job in self._wiring.registry.jobs()):
            raise ConfigError(f"no worker would know the options of {queue}; give it to some @job")

    async def _store(
        self,
        job: JobBinding,
        jobs: list[NewJob],
        payloads: Sequence[object],
        unique: str | Callable[[Any], str] | None,
        options: EnqueueOptions[Any],
        scope: ScopeState | None,
        blocking: bool,
    ) -> list[JobHandle[Result]]:
        storage, engine = self._wiring.storage, self._wiring.engine
        if engine and job.name in engine.job_names:
            connection = storage.connection_for(scope, options.get("connection"))
            connection = await storage.joined(connection, blocking)
            given = {**options, "unique": unique, "connection": connection}
            return await engine.send(job, jobs, given, blocking)

        if not options.keys() <= _ONLY_CONNECTION and (
            options.get("when") not in (None, "success")
            or any(options.get(name) is not None for name in ("after", "batch", "follow"))
        ):
            if unique is not None:
                raise ConfigError(
                    "unique= cannot go with after=, batch= or follow=: "
                    "an existing job could not take the new one's place in the graph"
                )
            holder = await place(storage, scope, jobs, options, blocking)
            return [JobHandle(each.id, storage, job, holder) for each in jobs]

        if unique is not None:
            rows.set_unique_keys(jobs, payloads, unique)
        connection = storage.connection_for(scope, options.get("connection"))
        ids = await storage.write_jobs(jobs, connection, blocking) if jobs else []
        return [JobHandle(each, storage, job) for each in ids]

    async def _capture(self, scope: ScopeState | None, blocking: bool) -> str | None:
        if scope is not None:
            return await envelope.capture(self._job, scope, blocking)
        return await self._wiring.in_new_scope(partial(envelope.capture, self._job), blocking)

    async def _parent_results(self, blocking: bool) -> list[Result]:
        job, execution = self._job, current_execution()
        if execution is None:
            raise ConfigError("parent_results() works only inside a running job")
        read = partial(parent_results, execution.job.id, job.stored_names)
        texts = await self._wiring.storage.read(read, blocking)
        return [cast("Result", read_result(job, text)) for text in texts]

    async def _add_trigger(
        self,
        name: str,
        schedule: Schedule,
        input: object,
        options: TriggerOptions[Any],
        blocking: bool,
    ) -> None:
        job, scope = self._job, self._current_scope()
        if self._wiring.engine:
            self._wiring.engine.check_not_carried(job, "add_trigger()")
        check_options(options, TriggerOptions)
        payload = self._encode(input)
        context = await self._capture(scope, blocking) if job.context else None
        write = add_trigger(
            self._wiring.storage, job, name, schedule, payload=payload, context=context, **options
        )
        await self._run(write, blocking)

    async def _remove_trigger(self, name: str, blocking: bool) -> bool:
        return await self._run(remove_trigger(self._job, name), blocking)

    async def _configure(
        self, input: object, options: ConfigureOptions[Any], blocking: bool
    ) -> None:
        if self._wiring.engine:
            self._wiring.engine.check_not_carried(self._job, "configure()")
        check_options(options, ConfigureOptions)
        write = configure(self._wiring.storage, self._job, payload=self._encode(input), **options)
        await self._run(write, blocking)

    def _encode(self, input: object) -> str | None:
        serializer = self._job.payload
        return (
            None
            if input is NO_INPUT or not serializer
            else serializer.dumps(input, "input").decode()
        )

    async def _run(
        self, write: Callable[[], Operation[T]], blocking: bool, connection: object = None
    ) -> T:
        storage = self._wiring.storage
        connection = storage.connection_for(self._current_scope(), connection)
        return await storage.write(write, connection, blocking)
