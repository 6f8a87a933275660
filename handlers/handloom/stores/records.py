"""What goes into a store and what comes out. JSON is held as text, and times as microseconds."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from msgspec import Struct

from handloom.declarations.names import stored_forms
from handloom.declarations.policy import JobPolicy, Queue
from handloom.stores.engine.queries import Operation

State: TypeAlias = Literal[
    "scheduled", "pending", "waiting", "running", "succeeded", "failed", "cancelled", "skipped"
]
STATES: tuple[State, ...] = get_args(State)
FINISHED: frozenset[State] = frozenset({"succeeded", "failed", "cancelled", "skipped"})
UNFINISHED = tuple(state for state in STATES if state not in FINISHED)
UNSUCCESSFUL: tuple[State, ...] = ("failed", "cancelled", "skipped")

EXPIRED = "Expired: it had not started in time"
"""Why a job with `expires=` was skipped."""


class NewJob(Struct, gc=False):
    """A job to insert. Jobs that differ only in `id` and `payload` are the cheapest to write."""

    id: str
    payload: str | None
    name: str
    queue: str = "default"
    contract: str = ""
    """The fingerprint of the contract that the payload was written under."""
    max_attempts: int = 1
    """It is only shown to operators. The worker's own policy decides when to give up."""
    context: str | None = None
    delay: int = 0
    """Counted from the store's clock. Ignored when `run_at` is given."""
    run_at: int | None = None
    priority: int = 0
    group_key: str | None = None
    unique_key: str | None = None
    data: str | None = None
    instance: str | None = None
    mutex: str | None = None
    """Of the jobs that share a name and a mutex, one runs at a time."""
    trigger_name: str | None = None
    tick_at: int | None = None
    batch_id: str | None = None
    linked: bool = False
    """Part of a graph, which is told when the job finishes and which retention removes whole."""
    trace: str | None = None
    state: Literal["waiting", "skipped"] | None = None
    """By default the job is scheduled or pending, as its due time says."""
    error: str | None = None
    """Why a job is stored as skipped."""
    expires_at: int | None = None
    expires_after: int | None = None
    """Counted from when it is due. Not with `expires_at`."""
    ordered: bool = False
    """Whether it takes a place in its instance's line."""
    debounced: bool = False
    """Whether it takes over the job that has its unique key, which then has its `delay`."""
    debounce_max: int | None = None


class StoredData(NamedTuple):
    input: str | None = None
    contract: str | None = None
    """The fingerprint of the contract that the input was written under."""
    data: str | None = None
    saved: str | None = None


class CountedStart(NamedTuple):
    """How a claim counted a job against its rates."""

    at: float
    """The latest start that the count covers, on the worker's monotonic clock."""
    expires_at: int | None
    group_expires_at: int | None


class ClaimedJob(Struct, array_like=True, gc=False):
    """A job that one worker holds until it settles it or loses its lease."""

    id: str
    token: int
    name: str
    """As stored, so it may be an alias, or marked."""
    queue: str
    contract: str
    attempt: int
    """From 1."""
    created_at: int
    run_at: int
    payload: str | None
    context: str | None
    configured: bool = False
    """Whether any job at all has job-level input or data, which the claim must then look up."""
    losses: int = 0
    """How many workers lost their lease while they held it."""
    priority: int = 0
    group_key: str | None = None
    data: str | None = None
    instance: str | None = None
    trigger_name: str | None = None
    tick_at: int | None = None
    batch_id: str | None = None
    trace: str | None = None
    linked: bool = False
    """As it was when claimed. A running job can still gain a child."""
    stored: StoredData | None = None
    """The job-level input and data, if there are any."""
    counted_start: CountedStart | None = None


class Failure(NamedTuple):
    """Why an attempt did not succeed. The text must be storable: no NUL, no lone surrogate."""

    type: str | None
    message: str
    traceback: str | None = None

    @property
    def summary(self) -> str:
        return ": ".join(filter(None, (self.type, self.message)))


Verdict: TypeAlias = Literal[
    "succeeded",
    "failed",
    "retried",
    "snoozed",
    "suspended",
    "released",
    "refused",
    "cancelled",
    "skipped",
]


class Wait(NamedTuple):
    """What ends a job's suspension: a message to one of these inboxes, or else this time."""

    inboxes: Sequence[str]
    wakes_at: int | None


class Settlement(Struct):
    """How an attempt ended.

    `retried` spends the attempt and `snoozed` does not; both come back after `delay`. `released`
    hands the job back unspent, and is kept in its history only if it has a `failure`. `refused`
    does the same, and keeps the job from workers with this one's contract. A job that would come
    back but was asked to cancel ends cancelled. `suspended` is as `snoozed`, but is not kept in
    the history.
    """

    job: ClaimedJob
    verdict: Verdict
    result: str | None = None
    failure: Failure | None = None
    delay: int = 0
    effects: Sequence[Callable[[], Operation[object]]] = ()
    """Run in the settling transaction, and only if the worker still holds the job."""
    follow_ups: Sequence[Any] = ()
    """Handed to `graphs.follow` on the same terms, if the attempt succeeded."""
    wait: Wait | None = None


def successes(jobs: Iterable[ClaimedJob]) -> list[Settlement]:
    """The long form of outcomes that leave nothing else to store."""
    return [Settlement(job, "succeeded") for job in jobs]


class ServedJob(NamedTuple):
    name: str
    contract: str
    policy: JobPolicy

    @property
    def stored_names(self) -> tuple[str, ...]:
        return stored_forms(self.name, *self.policy.aliases)


class WorkerProfile(NamedTuple):
    """What a worker serves."""

    jobs: Sequence[ServedJob]
    queues: Sequence[str] | None = None
    """Only these queues. Default: all."""
    lease: float = 30
    """Seconds that the worker keeps its jobs after a renewal."""
    concurrency: int = 1
    declared_queues: Sequence[Queue] = ()
    """Also of jobs that it does not serve, since any job may be enqueued into any queue."""


class Exchange(NamedTuple):
    """The answer to a worker that settles and claims."""

    jobs: list[ClaimedJob]
    """In the order in which they should start."""
    lost: list[str]
    """The ids of settled jobs that the worker no longer held. Nothing was written for them."""
    retry_in: float | None
    """Seconds until a claim may find more, if that is known: zero when more is due already."""
    deferred: Sequence[Settlement] = ()
    """Outcomes that could not be written for now, as when a caller's transaction locks the job."""


class Renewal(NamedTuple):
    lost: list[str]
    """A job's id for each claim of it that no longer holds."""
    cancelled: list[str]


class Retention(NamedTuple):
    """Seconds for which finished jobs are kept."""

    succeeded: float = 86_400
    others: float = 7 * 86_400
