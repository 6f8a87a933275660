"""What a library contributes to an application's jobs."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass

from handloom.jobs.middleware import JobListener, JobMiddleware


@dataclass(frozen=True)
class Extension:
    """Middleware and listeners for `app.include`, which run inside the application's own."""

    middleware: Sequence[JobMiddleware] = ()
    listeners: Sequence[JobListener] = ()
    around_sync: Callable[[], Iterator[None]] | None = None
    """A generator that starts first and ends last in a sync job's scope, on the job's thread."""
    around_async: Callable[[], AsyncIterator[None]] | None = None
    """The same for an async job."""
