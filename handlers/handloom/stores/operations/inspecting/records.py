"""What `app.admin` answers with. Times are aware and in UTC; JSON is the text that is stored."""

from datetime import datetime

from msgspec import Struct

from handloom.stores.operations.progress import Progress
from handloom.stores.records import State


class JobSummary(Struct, frozen=True):
    """A job as a list shows it, without what may be large."""

    id: str
    name: str
    state: State
    queue: str
    priority: int
    attempt: int
    """How many attempts were spent or are under way: 0 before the first."""
    max_attempts: int
    group: str | None
    batch_id: str | None
    trigger: str | None
    error: str | None
    """The latest error, or why the job was skipped."""
    waiting_for_code: bool
    """A worker could not read the job whole, and left it for another version of the code."""
    cancel_requested: bool
    abandoned: bool
    """It is running, but its worker's lease has run out. A live worker will take it back."""
    preview: str | None
    """The start of the payload."""
    progress: Progress | None
    created_at: datetime
    scheduled_at: datetime
    tick_at: datetime | None
    """When its trigger fired. A retry moves `scheduled_at`, but not this."""
    started_at: datetime | None
    finished_at: datetime | None


class Attempt(Struct, frozen=True):
    number: int
    worker: str
    started_at: datetime
    finished_at: datetime | None
    outcome: str
    """`running`, `succeeded`, `retried`, `failed`, `snoozed`, `cancelled`, `skipped`, `released`
    (handed back), `refused` (left for other code) or `lost` (its worker's lease ran out)."""
    error: str | None
    traceback: str | None


class Revival(Struct, frozen=True):
    """An operator retried the job."""

    at: datetime
    after: int
    """How many of the job's `attempts` came before."""


class Parent(Struct, frozen=True):
    id: str
    name: str | None
    """`None` for a batch, and for a job that was deleted."""
    state: State
    is_batch: bool


class JobRecord(JobSummary, frozen=True):
    """All that is stored about a job."""

    instance: str | None
    unique: str | None
    expires_at: datetime | None
    """When it is skipped unless it has started."""
    payload: str | None
    context: str | None
    data: str | None
    result: str | None
    attempts: list[Attempt]
    """Oldest first."""
    errors: list[str]
    """The error of each attempt that had one, oldest first, as `Type: message`."""
    revivals: list[Revival]
    skipped_by: list[Parent]
    """The first few of the parents whose outcome keeps a skipped job from running."""


class Page(Struct, frozen=True):
    jobs: list[JobSummary]
    next: str | None
    """The cursor that continues the listing, or `None` at its end."""
    scanned: int = 0
    """How many jobs were looked through, if the page is short because it came to its reach."""


class Names(Struct, frozen=True):
    jobs: list[str]
    queues: list[str]


class FailureGroup(Struct, frozen=True):
    """The failed jobs of one name that ended in one type of error."""

    name: str
    error_type: str
    """Empty where no exception is to blame, as when a job killed its worker."""
    count: int
    capped: bool
    """Counting stopped here. Where there are many groups, it stops short of the cap asked for."""
    messages: list[str]
    """The different errors of its latest jobs, the most frequent first."""
    last_failed_at: datetime
    last_job_id: str


class QueueRecord(Struct, frozen=True):
    name: str
    paused: bool
    depth: int
    """Jobs that are due and have not started."""
    scheduled: int
    """Jobs that are due later."""
    running: int
    oldest_due_at: datetime | None
    workers: int
    """Live workers that serve the queue."""

    def longest_wait(self, now: datetime) -> float:
        """Return the seconds since its oldest job fell due, or 0 if none is due."""
        return (now - (self.oldest_due_at or now)).total_seconds()


class WorkerRecord(Struct, frozen=True):
    id: str
    host: str
    pid: int
    concurrency: int
    jobs: list[str]
    queues: list[str] | None
    """`None` for all of them."""
    started_at: datetime
    seen_at: datetime

    def serves(self, queue: str) -> bool:
        return self.queues is None or queue in self.queues


class StrandedJobs(Struct, frozen=True):
    """Jobs of one name and queue that no live worker can run."""

    name: str
    queue: str
    waiting_for_code: bool
    """Workers could not read them. Otherwise, none serves this name on this queue."""
    count: int
    capped: bool
    """Counting stopped at the cap asked for."""
    oldest_due_at: datetime


class Census(Struct, frozen=True):
    counts: dict[State, int]
    queues: list[QueueRecord]
    stranded: list[StrandedJobs]


class Throughput(Struct, frozen=True):
    """The attempts that ended in one stretch of time."""

    start: datetime
    succeeded: int
    failed: int
    retried: int


class Health(Struct, frozen=True):
    workers: int
    """How many are live."""
    longest_wait: float
    """Seconds since the oldest job of an unpaused queue fell due, or 0 if none is waiting."""
