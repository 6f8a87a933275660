"""The keyword arguments of the scheduler's methods."""

from collections.abc import Iterable
from datetime import datetime
from typing import Generic, TypedDict, TypeVar

from handloom._util.durations import Duration
from handloom.declarations.policy import Misfire, Overlap, Queue
from handloom.jobs.batch import Batch
from handloom.jobs.data.job_data import JobData
from handloom.jobs.handle import JobHandle
from handloom.schedules.exclusions import Exclude
from handloom.stores.operations.graphs.policy import Follow, When

Data = TypeVar("Data")


class DataOptions(TypedDict, Generic[Data], total=False):
    data: Data | JobData | None
    """Values for the job's `Data[...]` fields, or a `JobData` for free-form keys."""

    instance: str | None
    """Which of the job's configurations, saved data and exclusive slots to use."""


class FiringOptions(DataOptions[Data], total=False):
    priority: int | None
    """Within a queue, a higher priority runs first. Default: the job's, else 0."""

    group: str | None
    """Whose work this is, such as a tenant. Groups take turns, so none can starve another."""


class EnqueueOptions(FiringOptions[Data], total=False):
    queue: str | Queue | None
    """The queue to put it in. Default: the job's."""

    delay: Duration | None
    """How long from now the job becomes due. Default: at once."""

    at: datetime | None
    """When the job becomes due, as an aware datetime. Not with `delay`."""

    expires: Duration | datetime | None
    """Skip it if it has not started this long after it was due, or by this aware time.

    Default: the job's, else never.
    """

    debounce: Duration | None
    """With `unique`: run once no duplicate has come for this long, with the last one's payload."""

    debounce_max: Duration | None
    """The longest that duplicates may put the job off, from the first. Default: no limit."""

    after: JobHandle[object] | Batch | Iterable[JobHandle[object] | Batch] | None
    """The jobs or batches that must finish first. They may have finished already."""

    when: When
    """What `after` must come to, or the job is skipped.

    `"success"` (the default): all succeeded. `"failure"`: all finished and at least one failed.
    `"complete"`: all finished, in any way.
    """

    batch: Batch | None
    """An open batch, which keeps the job in memory and stores it with its other members."""

    follow: Follow | None
    """Inside a running job: store this one only if the attempt succeeds.

    `"detached"` stands alone. `"beside"` joins the running job's batch. `"before"` does too, and
    the running job's continuations wait for it.
    """

    connection: object
    """The application's connection or session, whose transaction then holds the job.

    Default: the one given to `scope.use_connection`, else the store's own.
    """


class ConfigureOptions(DataOptions[Data], total=False):
    reset: bool
    """Forget all that the job has saved, which otherwise wins over `data`. Default: False."""


class TriggerOptions(FiringOptions[Data], total=False):
    misfire: Misfire | None
    """What becomes of ticks that passed with no worker. Default: the job's, else `"once"`."""

    overlap: Overlap | None
    """What a tick does while the last firing is unfinished. Default: the job's, else `"skip"`."""

    calendar: Exclude | None
    """Days and hours in which the trigger does not fire."""

    start: datetime | None
    """No tick comes before this aware time."""

    end: datetime | None
    """No tick comes after this aware time."""
