"""Jobs that do whatever the test's `Script` says."""

import threading
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar

import attrs

from handloom import (
    Backoff,
    ContextExtractor,
    Execution,
    JobListener,
    JobMiddleware,
    job,
    service,
    uses_context,
)

AT_ONCE = Backoff.fixed(0)
colour = ContextVar("colour", default="none")


@service(lifetime="singleton")
class Script:
    def __init__(self) -> None:
        self.events = []
        self.threads = {}
        self.body = None
        self.commit_error = None

    def note(self, step):
        self.events.append(step)
        self.threads[step] = threading.get_ident()


class Transaction:
    pass


class Client:
    pass


@service
def transaction(script: Script) -> Iterator[Transaction]:
    script.note("begin")
    try:
        yield Transaction()
    except BaseException:
        script.note("rollback")
        raise
    if script.commit_error:
        raise script.commit_error
    script.note("commit")


@service
async def client(script: Script) -> AsyncIterator[Client]:
    script.note("connect")
    try:
        yield Client()
    finally:
        script.note("disconnect")


@attrs.define
class Colour(ContextExtractor[str], key="colour"):
    script: Script

    def capture(self) -> str | None:
        return colour.get(None)

    def restore(self, snapshot: str) -> None:
        self.script.note("restore")
        if snapshot == "unrestorable":
            raise LookupError(snapshot)
        colour.set(snapshot)


@attrs.frozen
class Step:
    number: int = 0


@attrs.define
class Scripted:
    script: Script
    execution: Execution
    transaction: Transaction


@job(backoff=AT_ONCE, no_retry_on=PermissionError, tags=["web"])
@uses_context(Colour)
class OnLoop(Scripted):
    async def handle(self, request: Step) -> None:
        await self.script.body(self.execution)


@job(backoff=AT_ONCE, no_retry_on=PermissionError, queue="threads")
@uses_context(Colour)
class OnThread(Scripted):
    def handle(self, request: Step) -> None:
        self.script.body(self.execution)


@job(backoff=AT_ONCE, max_attempts=2, timeout=0.05)
class HurriedOnLoop(Scripted):
    async def handle(self, request: Step) -> None:
        await self.script.body(self.execution)


@job(backoff=AT_ONCE, max_attempts=2, timeout=0.05)
class HurriedOnThread(Scripted):
    def handle(self, request: Step) -> None:
        self.script.body(self.execution)


@job(backoff=AT_ONCE, max_attempts=2, timeout=30)
class TimedOnLoop(Scripted):
    async def handle(self, request: Step) -> None:
        await self.script.body(self.execution)


@job(backoff=AT_ONCE, max_attempts=2, timeout=30)
class TimedOnThread(Scripted):
    def handle(self, request: Step) -> None:
        self.script.body(self.execution)


@job(rate="600/h", priority=-1)
class Rationed:
    async def handle(self, request: Step) -> None: ...


@job(max_attempts=1, persist_data=True)
class SavesOnLoop(Scripted):
    async def handle(self, request: Step) -> None:
        await self.script.body(self.execution)


@job(max_attempts=1, persist_data=True)
class SavesOnThread(Scripted):
    def handle(self, request: Step) -> None:
        self.script.body(self.execution)


@job(max_attempts=1)
class Answer(Scripted):
    async def handle(self, request: Step) -> str:
        return await self.script.body(self.execution)


@job(rate="5/s")
class Rated(Scripted):
    async def handle(self, request: Step) -> None:
        await self.script.body(self.execution)


def by_error(attempt: int, error: Exception) -> float:
    return error.args[0] * 10**attempt


@job(backoff=by_error)
class Patient(Scripted):
    async def handle(self) -> None:
        await self.script.body(self.execution)


@attrs.define
class OwnMiddleware(JobMiddleware):
    script: Script

    async def invoke(self, execution: Execution, next) -> None:
        self.script.note("own middleware")
        await next()


@attrs.define
class OwnListener(JobListener):
    script: Script

    def before(self, execution: Execution) -> None:
        self.script.note("own listener")
