"""The seam for tracing and metrics."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Protocol

from handloom.dispatch.bindings import JobBinding
from handloom.jobs.execution import Execution
from handloom.jobs.outcome import Outcome


class Observer(Protocol):
    """Set as `app.observer`, it surrounds each enqueue and each attempt."""

    def enqueue(self, job: JobBinding, count: int) -> AbstractContextManager[str | None]:
        """Surround an enqueue, giving the trace headers to store with its jobs."""

    async def attempt(self, execution: Execution, run: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Return `await run()`, which never raises. `execution.job.trace` has the headers."""
