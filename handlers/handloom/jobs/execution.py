"""What a running job can know about itself."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from types import MappingProxyType
from typing import Any, TypeVar, cast

import attrs
from typing_extensions import TypeForm

from handloom._util.micros import to_datetime
from handloom.dispatch.bindings import JobBinding
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError, ScopeError
from handloom.jobs.cancellation import Cancellation
from handloom.jobs.data.attempt import AttemptData
from handloom.jobs.data.job_data import JobData
from handloom.jobs.scope import BaseScope, public_scope
from handloom.jobs.steps import StepRun
from handloom.jobs.storage import Storage
from handloom.jobs.triggers.records import Tick
from handloom.stores.operations.progress import Report
from handloom.stores.records import ClaimedJob

T = TypeVar("T")

_UNREAD: Any = object()
_COUNTABLE = 2**63


@dataclass(frozen=True, slots=True)
class JobDetails:
    """The facts of one attempt. Injectable in jobs; `JobDetails | None` allows direct calls too."""

    job_id: str
    job_name: str
    queue: str
    attempt: int
    """Counted from 1."""
    created_at: datetime
    scheduled_at: datetime
    batch_id: str | None = None


# Several threads write to one. Python 3.11 can crash if two do so while an object's `__dict__` is
# being made, so this class and its subclasses have slots.
@attrs.define(eq=False, repr=False)
class Execution:
    """One attempt at one job, shared by its listeners, middleware, behaviors and handler."""

    storage: Storage
    binding: JobBinding
    job: ClaimedJob
    refire_count: int = 0
    """How many times `RefireNow` has restarted this attempt."""
    finished: bool = False
    injected: Mapping[str, Any] = MappingProxyType({})
    """The values of the handler's `Data` fields."""
    reported: Report | None = None
    """The arguments of the latest call to `progress`."""
    step_runs: list[StepRun] | None = None
    """A list that a harness sets, to be given each try of a step."""
    follow_ups: list[Any] = attrs.Factory(list)
    """Work that is stored only if the attempt succeeds."""
    _request: Any = _UNREAD
    _details: JobDetails | None = None
    _scope: ScopeState | None = None
    _shared: dict[str, Any] = attrs.Factory(dict)

    @property
    def details(self) -> JobDetails:
        if self._details is None:
            job = self.job
            times = to_datetime(job.created_at), to_datetime(job.run_at)
            name = self.binding.name
            self._details = JobDetails(job.id, name, job.queue, job.attempt, *times, job.batch_id)
        return self._details

    @property
    def scope(self) -> BaseScope:
        """The scope that the job's services live in. It opens after the listeners' `before`."""
        if self._scope is None:
            raise ScopeError("the attempt's scope is not open; listeners run outside it")
        return cast("BaseScope", public_scope(self._scope))

    @property
    def cancellation(self) -> Cancellation:
        """The signal to stop, which a long sync job should poll."""
        # `setdefault` is atomic, so the job's thread and the worker's get the same one.
        if "cancellation" not in self._shared:
            self._shared.setdefault("cancellation", Cancellation())
        return cast("Cancellation", self._shared["cancellation"])

    @property
    def cancelled(self) -> bool:
        """Whether the cancellation signal is set."""
        return self.cancellation.is_set()

    @property
    def trigger(self) -> Tick | None:
        """The trigger that enqueued this job and the time of its tick, if one did."""
        name, at = self.job.trigger_name, self.job.tick_at
        return None if name is None or at is None else Tick(name, to_datetime(at))

    @property
    def data(self) -> JobData:
        """A private copy of the job's data, overlaid with the trigger's or the enqueue's."""
        return self.attempt_data.merged

    @property
    def job_data(self) -> JobData:
        """The job's own data, which `persist_data` saves."""
        return self.attempt_data.job_data

    @property
    def attempt_data(self) -> AttemptData:
        if "data" not in self._shared:
            self._shared.setdefault("data", AttemptData(self.storage, self.binding, self.job))
        return cast("AttemptData", self._shared["data"])

    def now(self) -> datetime:
        """Return the present time by the store's clock, which in a harness is the test's."""
        return to_datetime(self.storage.now())

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report how far the job has come, for `handle.progress()`. It never blocks.

        The latest report is stored about once a second, and when the attempt ends.
        """
        # Only real numbers pass a comparison, and NaN passes none.
        if not (0 <= done < _COUNTABLE and (total is None or 0 <= total < _COUNTABLE)):
            raise ConfigError(f"progress is counted from 0 up, found {done!r} of {total!r}")
        self.reported = done, total, None if message is None else str(message)

    def input(self, kind: TypeForm[T], /) -> T:
        """Return the request that the handler is given. Raise `TypeError` if it is no `kind`."""
        request = self.request()
        if not _may_be(request, kind):
            found = "no input" if request is None else type(request).__name__
            raise TypeError(
                f"{self.binding.name} takes {found}, not {getattr(kind, '__name__', kind)}"
            )
        return cast("T", request)

    def request(self) -> Any:
        """Return the decoded request, whatever its type, or `None` if the job takes none."""
        if self._request is _UNREAD:
            serializer, text = self.binding.payload, self.job.payload
            if serializer is None:
                return None
            self._request = serializer.loads(self.attempt_data.input() if text is None else text)
        return self._request


def _may_be(value: object, kind: Any) -> bool:
    try:
        return isinstance(value, kind)
    except TypeError:  # a TypedDict, `list[int]` or the like, which only a type checker can tell
        return True


running: ContextVar[Execution | None] = ContextVar("handloom_execution", default=None)


def current_execution() -> Execution | None:
    """The attempt that the calling code is part of, or `None` outside a job."""
    return running.get()
