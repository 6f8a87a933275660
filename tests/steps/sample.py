"""Jobs that run what a test gives them, and steps that note each time that they run."""

import asyncio
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from handloom import (
    Backoff,
    Behavior,
    ContextVarExtractor,
    Inbox,
    Injected,
    Next,
    job,
    service,
    step,
    uses_behaviors,
    uses_context,
)

from .generated import Scope, Steps

tenant: ContextVar[str] = ContextVar("tenant")


class Tenant(ContextVarExtractor[str], key="tenant"):
    var = tenant


@dataclass
class Approval:
    by: str


@dataclass
class Comment:
    text: str


@service(lifetime="singleton")
class Script:
    def __init__(self) -> None:
        self.body: Callable[..., Any] = print
        self.connect: Callable[[], Any] = print
        self.ran: list[object] = []
        self.errors: list[BaseException] = []
        self.closings: list[BaseException | None] = []
        self.before_return: Callable[[], Any] = lambda: None

    def note(self, what: object) -> None:
        self.ran.append(what)
        if self.errors:
            raise self.errors.pop(0)


class Resource:
    pass


@service
def resource(script: Script) -> Iterator[Resource]:
    try:
        yield Resource()
    except BaseException as error:
        script.closings.append(error)
        raise
    script.closings.append(None)


@dataclass
class Database:
    connection: Any = field(repr=False)


@service
def database(script: Script, scope: Scope) -> Iterator[Database]:
    connection = script.connect()
    scope.use_connection(connection)
    try:
        yield Database(connection)
        script.before_return()
        connection.commit()
    finally:
        connection.close()


@step(max_attempts=3, backoff=Backoff.fixed("1m"), no_retry_on=ExceptionGroup)
async def double(number: int, pause: float = 0, *, script: Injected[Script]) -> int:
    await asyncio.sleep(pause)
    script.note(number)
    return number * 2


@step(max_attempts=2, backoff=Backoff.fixed("1m"))
def triple(number: int, script: Injected[Script]) -> int:
    script.note(number)
    return number * 3


@step
async def ticket(script: Injected[Script]) -> int:
    script.note("ticket")
    return len(script.ran)


@step(max_attempts=1, timeout=0.02)
async def hang() -> None:
    await asyncio.sleep(60)


@step(max_attempts=1, timeout=0.01)
def dawdle(script: Injected[Script]) -> None:
    script.before_return()


@step(max_attempts=2, backoff=Backoff.fixed(0))
def insert(number: int, database: Injected[Database], script: Injected[Script]) -> int:
    script.note(number)
    database.connection.execute(f"INSERT INTO written VALUES ({number:d})")
    return number


@step(max_attempts=1)
async def inside(script: Injected[Script]) -> None:
    await script.before_return()


class Exclaim(Behavior[Comment, str]):
    async def handle(self, request: Comment, next: Next[Comment, str]) -> str:
        return await next(request) + "!"


@step
@uses_behaviors(Exclaim)
@dataclass
class Greet:
    resource: Resource

    async def handle(self, request: Comment) -> str:
        return f"{request.text} {tenant.get()}"


@job(max_attempts=2, backoff=Backoff.fixed("1s"))
@uses_context(Tenant)
async def on_loop(
    script: Injected[Script],
    steps: Injected[Steps],
    approvals: Injected[Inbox[Approval]],
    comments: Injected[Inbox[Comment]],
    resource: Injected[Resource],
) -> str:
    return repr(await script.body(steps, approvals, comments))


@job(max_attempts=2, backoff=Backoff.fixed("1s"))
@dataclass
class OnThread:
    script: Script
    steps: Steps
    approvals: Inbox[Approval]

    def handle(self) -> str:
        return repr(self.script.body(self.steps, self.approvals))


@job
async def plain() -> None:
    pass
