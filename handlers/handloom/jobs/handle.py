"""Handles: how a caller awaits, watches or cancels one enqueued job."""

from functools import partial
from typing import Generic, cast

from typing_extensions import TypeVar

from handloom._util.blocking import finish
from handloom._util.durations import Duration, to_seconds
from handloom.dispatch.bindings import JobBinding
from handloom.dispatch.scope import FRAME, ScopeState
from handloom.errors import ConfigError, HandloomError
from handloom.jobs.batch import Batch
from handloom.jobs.execution import Execution
from handloom.jobs.results import wait_for
from handloom.jobs.storage import Storage
from handloom.stores.operations import lifecycle, progress
from handloom.stores.operations.progress import Progress
from handloom.stores.records import State

Result = TypeVar("Result", covariant=True, default=object)


class JobFailed(HandloomError):
    """A job has no result, because it ended `failed`, `cancelled` or `skipped`."""

    def __init__(self, job_id: str, job_name: str, state: State, error: str | None) -> None:
        super().__init__(job_id, job_name, state, error)
        self.job_id = job_id
        self.job_name = job_name
        self.state = state
        self.error = error
        """The last attempt's error as `Type: message`, or why the job was skipped."""

    def __str__(self) -> str:
        ended = "failed" if self.state == "failed" else f"was {self.state}"
        return f"{self.job_name} {self.job_id} {ended}" + (f": {self.error}" if self.error else "")


class JobHandle(Generic[Result]):
    """One job's id, with its typed result. Handles of the same job are equal."""

    __slots__ = ("_holder", "_job", "id", "storage")

    def __init__(
        self,
        job_id: str,
        storage: Storage,
        job: JobBinding,
        holder: Batch | Execution | None = None,
    ) -> None:
        self.id = job_id
        self.storage = storage
        self._job = job
        self._holder = holder

    def __repr__(self) -> str:
        return f"<JobHandle {self._job.name} {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JobHandle) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def held_by(self) -> Batch | Execution | None:
        """The open batch or the running attempt that has yet to store the job."""
        holder = self._holder
        if isinstance(holder, Batch):
            return holder if holder.is_open else None
        return None if holder is None or holder.finished else holder

    async def result(self, timeout: Duration | None = None) -> Result:
        """Wait until the job has finished, through any retries, and return what it returned.

        Raises `JobFailed` if it did not succeed, and `JobNotFoundError` if it is not in the store.
        After `timeout` it raises `TimeoutError` and the job goes on. Default: no timeout.
        """
        return await self._result(timeout, blocking=False)

    def result_sync(self, timeout: Duration | None = None) -> Result:
        return finish(self._result(timeout, blocking=True))

    async def _result(self, timeout: Duration | None, blocking: bool) -> Result:
        seconds = None if timeout is None else to_seconds(timeout)
        state, text, error = await wait_for(
            self.storage.store, self._stored_id(), seconds, blocking
        )
        if state != "succeeded":
            raise JobFailed(self.id, self._job.name, state, error)
        return cast("Result", read_result(self._job, text))

    async def progress(self) -> Progress | None:
        """Return the `done`, `total` and `message` that the job last reported, if it has."""
        return await self._progress(blocking=False)

    def progress_sync(self) -> Progress | None:
        return finish(self._progress(blocking=True))

    async def _progress(self, blocking: bool) -> Progress | None:
        return await self.storage.read(partial(progress.load, self._stored_id()), blocking)

    async def cancel(self, *, connection: object = None) -> bool:
        """Cancel the job, or ask it to stop if it is running. False if it had finished.

        It joins the transaction that an enqueue would, and then takes effect on commit.
        """
        return await self._cancel(connection, blocking=False)

    def cancel_sync(self, *, connection: object = None) -> bool:
        return finish(self._cancel(connection, blocking=True))

    async def _cancel(self, connection: object, blocking: bool) -> bool:
        cancel = partial(lifecycle.cancel, [self._stored_id()])
        connection = self.storage.connection_for(self._scope(), connection)
        return bool(await self.storage.change_graphs(cancel, connection, blocking))

    def _scope(self) -> ScopeState | None:
        """The app's current scope, since a handle may outlive the one that it came from."""
        frame = FRAME.get()
        while frame is not None and getattr(frame[0].wiring, "storage", None) is not self.storage:
            frame = frame[2]
        scope = frame and (frame[0].for_enqueues or frame[0])
        return None if scope is None or scope.closed else scope

    def _stored_id(self) -> str:
        if holder := self.held_by:
            until = "its batch's block ends" if isinstance(holder, Batch) else "this attempt ends"
            raise ConfigError(f"{self!r} is not stored until {until}")
        return self.id


def read_result(job: JobBinding, text: str | None) -> object:
    return job.result.loads(text or "null", "result") if job.result else None
