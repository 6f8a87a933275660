"""Celery as the engine: jobs travel through its broker and run on its workers."""

from collections.abc import Iterable

from celery import Celery

from handloom.app import BaseApp
from handloom.celery.engine import CeleryEngine
from handloom.celery.limits import CeleryUnsupportedError
from handloom.celery.takeover import take_over
from handloom.declarations.policy import strings

__all__ = ["CeleryUnsupportedError", "connect", "take_over"]


def connect(app: BaseApp, celery: Celery, *, jobs: str | Iterable[str] | None = None) -> None:
    """Register the app's jobs as tasks of a Celery app, and send each `enqueue` to its broker.

    Args:
        jobs: The names of the jobs to move, beside any that `connect` or `take_over` has moved
            already. The others stay on the app's store. Default: all.
    """
    wiring = app._wiring
    names = list(wiring.registry.manifest.jobs) if jobs is None else strings(jobs)
    CeleryEngine.of(wiring).connect(celery, names)
