from contextvars import ContextVar

import attrs

from handloom import (
    Backoff,
    ContextVarExtractor,
    Data,
    Execution,
    JobDetails,
    RefireNow,
    Scheduler,
    job,
    service,
    uses_context,
)


@service(lifetime="singleton")
@attrs.define
class Journal:
    """What ran, and what the test wants to happen."""

    ran: list[str] = attrs.field(factory=list, init=False)
    seen: dict[str, object] = attrs.field(factory=dict, init=False)
    failing: set[str] = attrs.field(factory=set, init=False)
    scripts: dict[str, object] = attrs.field(factory=dict, init=False)


@attrs.frozen
class Named:
    name: str


@job(max_attempts=1)
@attrs.define
class Step:
    journal: Journal
    details: JobDetails

    async def handle(self, request: Named) -> None:
        self.journal.ran.append(request.name)
        self.journal.seen[request.name] = self.details
        if script := self.journal.scripts.get(request.name):
            await script()
        if request.name in self.journal.failing:
            raise ValueError(f"{request.name} went wrong")


@attrs.frozen
class Side:
    length: int


@attrs.frozen
class Area:
    square: int


@job
class Measure:
    def handle(self, request: Side) -> Area:
        return Area(request.length**2)


@job
@attrs.define
class Total:
    measure: Scheduler[Side, Area]

    def handle(self) -> list[int]:
        return [area.square for area in self.measure.parent_results_sync()]


@job
@attrs.define
class Split:
    measure: Scheduler[Side, Area]

    def handle(self, request: int) -> None:
        self.measure.enqueue_many_sync(map(Side, range(request)), follow="before")


@job(max_attempts=2, backoff=Backoff.fixed("1m"))
@attrs.define
class Flaky:
    step: Scheduler[Named]
    execution: Execution

    async def handle(self) -> None:
        attempt, refires = self.execution.details.attempt, self.execution.refire_count
        await self.step.enqueue(Named(f"attempt {attempt}.{refires}"), follow="detached")
        if attempt == 1:
            raise ConnectionError
        if not refires:
            raise RefireNow


@job
@attrs.define
class Report:
    days: Data[int] = 30

    async def handle(self) -> int:
        return self.days


tenant: ContextVar[str | None] = ContextVar("tenant", default=None)


class TenantContext(ContextVarExtractor[str], key="tenant"):
    var = tenant


@job
@uses_context(TenantContext)
class Greet:
    async def handle(self, request: str) -> str:
        return f"{request}, {tenant.get()}"
