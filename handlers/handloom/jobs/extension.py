"""What a library contributes to an application's jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from handloom.declarations.middleware import JobListener, JobMiddleware


@dataclass(frozen=True)
class Extension:
    """Middleware and listeners for `app.include`, which run inside the application's own."""

    middleware: Sequence[JobMiddleware] = ()
    listeners: Sequence[JobListener] = ()
