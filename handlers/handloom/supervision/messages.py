"""What a worker process is started with, and what it tells its supervisor."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from handloom.stores.records import ClaimedJob, Settlement

PULSE_INTERVAL = 0.5


class ChildConfig(NamedTuple):
    drain: bool
    max_jobs: int | None
    max_memory: int | None
    """In bytes."""
    reports_attempts: bool
    announces: bool = False
    """Whether it prints the banner."""
    suspects: Sequence[ClaimedJob] = ()


class Ready(NamedTuple):
    """The app has loaded, and the store has answered."""

    store_url: str


class Serving(NamedTuple):
    """It is about to hold jobs under this id."""

    worker_id: str


class EndedAttempt(NamedTuple):
    job: str
    queue: str
    outcome: str
    seconds: float | None


class Pulse(NamedTuple):
    """Its threads still run."""

    healthy: bool
    attempts: list[EndedAttempt]


class Suspects(NamedTuple):
    jobs: list[ClaimedJob]


class Retiring(NamedTuple):
    """It claims no more, and another should."""


class GivingUp(NamedTuple):
    """It must be killed, and these recorded then."""

    ends: list[Settlement]


class Finished(NamedTuple):
    """It holds no job and will exit. An exit status would not do, as a job may give any."""


class CannotServe(NamedTuple):
    """Another process would only fail in the same way."""

    status: int


Message: TypeAlias = (
    Ready | Serving | Pulse | Suspects | Retiring | GivingUp | Finished | CannotServe
)
