"""Middleware and listeners: code that surrounds every attempt of every job."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from handloom.jobs.execution import Execution
from handloom.jobs.outcome import Outcome, Veto

JobNext: TypeAlias = Callable[[], Awaitable[None]]


class JobMiddleware(ABC):
    """Built once for the app, so it reaches an attempt's services through `execution.scope`."""

    __slots__ = ()

    @abstractmethod
    async def invoke(self, execution: Execution, next: JobNext) -> None:
        """Call `await next()` once to run the rest, or not at all to leave the job unrun."""


class JobListener:
    """Is told about each attempt. Either method may be `async def`."""

    __slots__ = ()

    def before(self, execution: Execution) -> Awaitable[Veto | None] | Veto | None:
        """Return a `Veto` to skip the job. An exception fails the attempt."""
        return None

    def after(self, execution: Execution, outcome: Outcome) -> Awaitable[None] | None:
        """An exception here is logged, and changes nothing."""
        return None


@dataclass(frozen=True)
class Extension:
    """Middleware and listeners for `app.include`, which run inside the application's own."""

    middleware: Sequence[JobMiddleware] = ()
    listeners: Sequence[JobListener] = ()
    around_sync: Callable[[], Iterator[None]] | None = None
    """A generator that starts first and ends last in a sync job's scope, on the job's thread."""
    around_async: Callable[[], AsyncIterator[None]] | None = None
    """The same for an async job."""
