"""Jobs for the tests of the integrations. They tell what they saw to a `Journal`."""

import asyncio
import json
import logging
import os
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from typing import TypeVar

import attrs

from handloom import (
    Abort,
    Backoff,
    Behavior,
    ContextExtractor,
    Data,
    Execution,
    JobDetails,
    JobMiddleware,
    JobNext,
    Next,
    RefireNow,
    Retry,
    Scheduler,
    Snooze,
    handler,
    job,
    service,
    uses_behaviors,
    uses_context,
)

Req = TypeVar("Req")
Res = TypeVar("Res")

log = logging.getLogger("sample")


@service(lifetime="singleton")
class Journal:
    """Kept in memory and, for another process to read, in the file that $JOURNAL names."""

    def __init__(self) -> None:
        self.entries: list[object] = []

    def add(self, *entry: object) -> None:
        self.entries.append(list(entry))
        if path := os.environ.get("JOURNAL"):
            with open(path, "a") as file:
                file.write(json.dumps(entry) + "\n")


@service
@attrs.define
class Tenant:
    id: str | None = None


@attrs.define
class TenantContext(ContextExtractor[str], key="tenant"):
    tenant: Tenant

    def capture(self) -> str | None:
        return self.tenant.id

    def restore(self, snapshot: str) -> None:
        self.tenant.id = snapshot


@attrs.define
class Ledger:
    can_commit: bool = True


@service
def ledger(journal: Journal) -> Iterator[Ledger]:
    opened = Ledger()
    try:
        yield opened
    except BaseException:
        journal.add("roll back")
        raise
    if not opened.can_commit:
        raise OSError("the commit failed")
    journal.add("commit")


class Seat:
    """Like the one connection of a blocking pool."""

    taken = threading.Lock()


@service
def seat(journal: Journal) -> Iterator[Seat]:
    assert Seat.taken.acquire(timeout=60)
    try:
        yield Seat()
    finally:
        journal.add("left on the loop", asyncio._get_running_loop() is not None)
        Seat.taken.release()


@attrs.define
class Pool:
    loop: asyncio.AbstractEventLoop


@service(lifetime="singleton")
async def pool(journal: Journal) -> AsyncIterator[Pool]:
    opened = Pool(asyncio.get_running_loop())
    yield opened
    journal.add("pool closed", opened.loop is asyncio.get_running_loop())


@attrs.define
class Audit(Behavior[Req, Res]):
    journal: Journal

    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        self.journal.add("behavior")
        return await next(request)


@attrs.define
class Watch(JobMiddleware):
    journal: Journal

    async def invoke(self, execution: Execution, next: JobNext) -> None:
        self.journal.add("middleware", execution.scope.get(Tenant).id)
        await next()


@attrs.frozen
class Welcome:
    user: int
    tags: tuple[str, ...] = ()


@job
@uses_context(TenantContext)
@uses_behaviors(Audit)
@attrs.define
class SendWelcome:
    journal: Journal
    tenant: Tenant
    language: Data[str] = "en"

    async def handle(self, request: Welcome) -> None:
        self.journal.add("welcome", repr(request), self.tenant.id, self.language)


@job
@attrs.define
class Onboard:
    welcome: Scheduler[Welcome]

    async def handle(self, user: int) -> None:
        await self.welcome.enqueue(Welcome(user), delay="1h")


@job(max_attempts=3, backoff=Backoff.fixed(0.25), no_retry_on=KeyError, queue="scripts")
@attrs.define
class Script:
    """Takes what to do on each attempt."""

    journal: Journal
    execution: Execution

    def handle(self, steps: list[str]) -> None:
        details = self.execution.details
        step = steps[details.attempt - 1]
        entry = [details.job_id, details.attempt, step]
        is_first = entry not in self.journal.entries
        self.journal.add(*entry)
        log.warning("step %s", step)
        if step == "extra":
            log.warning("extra", extra={"job_id": "my own"})
        if step == "die" or (step == "die once" and not os.path.exists(details.job_id)):
            open(details.job_id, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        errors = {
            "raise": ConnectionError("the line is down"),
            "hopeless": KeyError("hopeless"),
            "abort": Abort("no use"),
            "retry": Retry(0.5),
            "exit": SystemExit(3),
            **({"snooze": Snooze(0.25), "refire": RefireNow()} if is_first else {}),
        }
        if step in errors:
            raise errors[step]


@job(timeout=0.05, max_attempts=2, backoff=Backoff.fixed(0))
@attrs.define
class Hang:
    journal: Journal
    details: JobDetails

    async def handle(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            self.journal.add(self.details.job_id, self.details.attempt, "interrupted")


@job(max_attempts=2, backoff=Backoff.fixed(0))
class HangUntimed:
    async def handle(self) -> None:
        await asyncio.Event().wait()


@job(max_attempts=2, backoff=Backoff.fixed(0))
class Block:
    def handle(self) -> None:
        threading.Event().wait()


@job
@attrs.define
class UsePool:
    journal: Journal
    pool: Pool

    async def handle(self) -> None:
        self.journal.add("pool used", self.pool.loop is asyncio.get_running_loop())


@job
@attrs.define
class Linger:
    journal: Journal
    details: JobDetails

    def handle(self, seconds: float) -> None:
        self.journal.add(self.details.job_id, asyncio._get_running_loop() is None)
        threading.Event().wait(seconds)


@job(max_attempts=1)
@attrs.define
class Crash:
    journal: Journal

    def handle(self) -> None:
        self.journal.add("crash")
        os.kill(os.getpid(), signal.SIGKILL)


@handler
@attrs.define
class WhoAmI:
    tenant: Tenant

    async def handle(self) -> str | None:
        return self.tenant.id
