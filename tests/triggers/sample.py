"""The jobs of the trigger tests. Each notes in `seen` what it was run with."""

import asyncio
from dataclasses import dataclass

from handloom import (
    Backoff,
    ContextExtractor,
    Execution,
    Snooze,
    Unschedule,
    job,
    service,
    uses_context,
)

seen = []


@service
@dataclass
class Tenant:
    id: str | None = None


@dataclass
class TenantContext(ContextExtractor[str], key="tenant"):
    tenant: Tenant

    def capture(self) -> str | None:
        return self.tenant.id

    def restore(self, snapshot: str) -> None:
        self.tenant.id = snapshot


@dataclass
class Noting:
    execution: Execution

    def note_tick(self) -> None:
        seen.append(self.execution.trigger.at.strftime("%d %H:%M:%S"))


@job
class Tick(Noting):
    def handle(self) -> None:
        self.note_tick()


@job(backoff=Backoff.fixed("25m"))
class FailsOnce(Noting):
    async def handle(self) -> None:
        self.note_tick()
        if self.execution.details.attempt == 1:
            raise RuntimeError("not yet")


@job(max_attempts=1)
class Fails(Noting):
    async def handle(self) -> None:
        self.note_tick()
        raise RuntimeError("no")


@job
class NeverEnds:
    async def handle(self) -> None:
        raise Snooze(after="100d")


@job
class Slow(Noting):
    async def handle(self) -> None:
        self.note_tick()
        await asyncio.sleep(0.01)
        seen.append("end")


@job
class Meets:
    """Ends only once two firings are running together."""

    async def handle(self) -> None:
        seen.append("start")
        while len(seen) < 2:
            await asyncio.sleep(0.001)


@job
class Leaves(Noting):
    async def handle(self) -> None:
        raise Unschedule(all_triggers=self.execution.data.read("all", bool, default=False))


@dataclass
class Region:
    name: str


@job(queue="reports")
@uses_context(TenantContext)
@dataclass
class Report:
    execution: Execution
    tenant: Tenant

    async def handle(self, request: Region) -> None:
        execution = self.execution
        seen.append((execution.trigger.name, request.name, dict(execution.data), self.tenant.id))


@job(cron="0 9 1 1 *", tz="Asia/Tokyo")
@uses_context(TenantContext)
@dataclass
class NewYear:
    execution: Execution
    tenant: Tenant

    async def handle(self) -> None:
        seen.append((self.execution.trigger.at.isoformat(), self.tenant.id))
