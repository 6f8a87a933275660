"""The interface through which tracing and metrics hear of jobs."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from handloom.jobs.execution import Execution
from handloom.jobs.handle import JobHandle
from handloom.jobs.outcome import Outcome
from handloom.stores.records import NewJob

DURATION_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600]
"""A histogram's bounds, in seconds. The usual ones stop at ten, which many jobs outlast."""


class Observer(Protocol):
    """Surrounds each enqueue and each attempt."""

    async def enqueue(
        self, rows: Sequence[NewJob], storing: Awaitable[list[JobHandle[Any]]]
    ) -> list[JobHandle[Any]]:
        """Give the rows their `trace` headers and return `await storing`. Await nothing else."""

    def fired(self, rows: Sequence[NewJob]) -> None:
        """Hear, on a worker's thread, of the jobs that triggers have just stored."""

    async def attempt(self, execution: Execution, run: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Return `await run()`, which never raises. `execution.job.trace` has the headers."""

    def step(self, execution: Execution, name: str, attempt: int) -> AbstractContextManager[object]:
        """Surround one try of a step, and see what it raises."""

    def ended(self, execution: Execution, outcome: Outcome) -> None:
        """Hear of an attempt whose own process did not live to report it."""
