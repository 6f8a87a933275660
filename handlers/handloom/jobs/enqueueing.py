"""What every scheduler does, written once for jobs with and without a request, sync and async."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from handloom._util.blocking import finish
from handloom.dispatch import envelope
from handloom.errors import ConfigError
from handloom.jobs import rows, writing
from handloom.jobs.handle import JobHandle, read_result
from handloom.jobs.options import DataOptions, EnqueueOptions, TriggerOptions

if TYPE_CHECKING:
    from handloom.app import BaseApp
    from handloom.dispatch.bindings import JobBinding
    from handloom.dispatch.scope import BaseScope
    from handloom.schedules.schedule import Schedule
    from handloom.stores.engine.queries import Operation
    from handloom.stores.records import NewJob

T = TypeVar("T")
Result = TypeVar("Result", covariant=True)

NO_INPUT: Any = object()
"""The default of `input=`, since `None` may be a payload."""


class BaseScheduler(Generic[Result]):
    """One job of one app. With no scope of its own, it uses the one that is open when called."""

    __slots__ = ("_app", "_scope")

    job_name: ClassVar[str]

    def __init__(self, app: BaseApp, scope: BaseScope | None = None) -> None:
        self._app = app
        self._scope = scope

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.job_name}>"

    def handle(self, job_id: str) -> JobHandle[Result]:
        """Return the handle of a job that was enqueued earlier, perhaps by another process."""
        if not isinstance(job_id, str) or not job_id.isalnum():
            raise ConfigError(f"{job_id!r:.80} is not a job's id")
        return JobHandle(job_id, self._app, self._job)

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
        return self._app.registry.job(self.job_name)

    def _current_scope(self) -> BaseScope | None:
        if self._scope is None:
            return self._app.current_scope()
        self._scope.check_open()
        return self._scope

    async def _enqueue(
        self,
        payloads: Sequence[object],
        unique: str | Callable[[Any], str] | None,
        options: EnqueueOptions[Any],
        blocking: bool,
    ) -> list[JobHandle[Result]]:
        app, job, scope = self._app, self._job, self._current_scope()
        columns: dict[str, Any] = {}
        if options:
            rows.check_options(options, EnqueueOptions.__optional_keys__)
            columns = rows.columns(app, job, options)
        context = await self._capture(scope, blocking) if job.context else None
        jobs = rows.build(job, payloads, context, columns, app.max_job_bytes)
        storing = self._store(jobs, payloads, unique, options, scope, blocking)
        observer = app.observer
        return await (observer.enqueue(jobs, storing) if observer and jobs else storing)

    async def _store(
        self,
        jobs: list[NewJob],
        payloads: Sequence[object],
        unique: str | Callable[[Any], str] | None,
        options: EnqueueOptions[Any],
        scope: BaseScope | None,
        blocking: bool,
    ) -> list[JobHandle[Result]]:
        app, job = self._app, self._job
        if app.engine and job.name in app.engine.job_names:
            connection = writing.connection_for(app, scope, options.get("connection"))
            connection = await writing.joined(app, connection, blocking)
            given = {**options, "unique": unique, "connection": connection}
            return await app.engine.send(job, jobs, given, blocking)

        if options and (
            options.get("when") not in (None, "success")
            or any(options.get(name) is not None for name in ("after", "batch", "follow"))
        ):
            from handloom.jobs.placement import place

            if unique is not None:
                raise ConfigError(
                    "unique= cannot go with after=, batch= or follow=: "
                    "an existing job could not take the new one's place in the graph"
                )
            holder = await place(app, scope, jobs, options, blocking)
            return [JobHandle(each.id, app, job, holder) for each in jobs]

        if unique is not None:
            rows.set_unique_keys(jobs, payloads, unique)
        connection = writing.connection_for(app, scope, options.get("connection"))
        ids = await writing.write_jobs(app, jobs, connection, blocking) if jobs else []
        return [JobHandle(each, app, job) for each in ids]

    async def _capture(self, scope: BaseScope | None, blocking: bool) -> str | None:
        job = self._job
        if scope is not None:
            return (
                envelope.capture_sync(job, scope)
                if blocking
                else await envelope.capture(job, scope)
            )
        if blocking:
            with self._app.scope() as fresh:
                return envelope.capture_sync(job, fresh)
        async with self._app.scope() as fresh:
            return await envelope.capture(job, fresh)

    async def _parent_results(self, blocking: bool) -> list[Result]:
        from handloom.jobs.execution import current_execution
        from handloom.stores.operations.graphs.reading import parent_results

        job, store, execution = self._job, self._app.store, current_execution()
        if execution is None:
            raise ConfigError("parent_results() works only inside a running job")
        read = partial(parent_results, execution.job.id, job.names)
        texts = store.read_sync(read) if blocking else await store.read(read)
        return [cast("Result", read_result(job, text)) for text in texts]

    async def _add_trigger(
        self,
        name: str,
        schedule: Schedule,
        input: object,
        options: TriggerOptions[Any],
        blocking: bool,
    ) -> None:
        from handloom.jobs.triggers.definitions import add_trigger

        job, scope = self._job, self._current_scope()
        if self._app.engine:
            self._app.engine.check_not_carried(job, "add_trigger()")
        rows.check_options(options, TriggerOptions.__optional_keys__)
        payload = self._encode(input)
        context = await self._capture(scope, blocking) if job.context else None
        write = add_trigger(
            self._app, job, name, schedule, payload=payload, context=context, **options
        )
        await self._run(write, blocking)

    async def _remove_trigger(self, name: str, blocking: bool) -> bool:
        from handloom.jobs.triggers.definitions import remove_trigger

        return await self._run(remove_trigger(self._job, name), blocking)

    async def _configure(self, input: object, options: DataOptions[Any], blocking: bool) -> None:
        from handloom.jobs.triggers.definitions import configure

        if self._app.engine:
            self._app.engine.check_not_carried(self._job, "configure()")
        rows.check_options(options, DataOptions.__optional_keys__)
        write = configure(self._app, self._job, payload=self._encode(input), **options)
        await self._run(write, blocking)

    def _encode(self, input: object) -> str | None:
        serializer = self._job.payload
        return (
            None
            if input is NO_INPUT or not serializer
            else serializer.dumps(input, "input").decode()
        )

    async def _run(self, write: Callable[[], Operation[T]], blocking: bool) -> T:
        connection = writing.connection_for(self._app, self._current_scope())
        return await writing.write(self._app, write, connection, blocking)
