"""What a running job can know about itself."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime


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


class Execution:
    """One attempt at one job, shared by its listeners, middleware, behaviors and handler."""


running: ContextVar[Execution | None] = ContextVar("handloom_execution", default=None)


def current_execution() -> Execution | None:
    """The attempt that the calling code is part of, or `None` outside a job."""
    return running.get()
