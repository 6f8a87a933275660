"""The interface of another system, such as Celery, that carries jobs in place of the store."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, Protocol

from handloom.dispatch.bindings import JobBinding
from handloom.jobs.handle import JobHandle
from handloom.stores.records import NewJob


class Engine(Protocol):
    @property
    def job_names(self) -> Container[str]:
        """The jobs that it carries. The others stay with the store."""

    async def send(
        self, job: JobBinding, rows: Sequence[NewJob], options: Mapping[str, object], blocking: bool
    ) -> list[JobHandle[Any]]:
        """Send the rows of one enqueue, or refuse an option that cannot be honoured."""

    def check_not_carried(self, job: JobBinding, feature: str) -> None:
        """Raise if it carries the job, whose runs would then never meet what the store holds."""
