"""Jobs and handlers as functions, written the way a module of Celery tasks is."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, ParamSpec, Protocol, TypeVar

from pydantic import NonNegativeInt

from handloom import (
    Backoff,
    Behavior,
    ContextVarExtractor,
    Data,
    HandlerInfo,
    Injected,
    JobDetails,
    Next,
    RenamedFrom,
    handler,
    job,
    retired_fields,
    service,
    uses_behaviors,
    uses_context,
)

from .generated.schedulers import SendWelcomeScheduler
from .main import app, settings

P = ParamSpec("P")
Res = TypeVar("Res")

seen: list[object] = []
tenant: ContextVar[str] = ContextVar("tenant")


class Tenant(ContextVarExtractor[str], key="tenant"):
    var = tenant


@service
class Mailer:
    def send(self, text: str) -> str:
        return f"sent {text}"


class Session:
    pass


@service
async def session() -> AsyncIterator[Session]:
    yield Session()


class ForUser(Protocol):
    user_id: int


Req = TypeVar("Req", bound=ForUser)


@dataclass
class Audit(Behavior[Req, Res]):
    info: HandlerInfo

    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        seen.append((self.info.handler, request.user_id))
        return await next(request)


def traced(function: Callable[P, Awaitable[Res]]) -> Callable[P, Awaitable[Res]]:
    @functools.wraps(function)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> Res:
        seen.append("traced")
        return await function(*args, **kwargs)

    return wrapper


@job(queue=settings.mail_queue, priority=3)
@uses_context(Tenant)
@uses_behaviors(Audit)
async def send_welcome(
    user_id: int,
    template: str = "v2",
    *,
    mailer: Injected[Mailer],
    session: Injected[Session],
    signature: Data[str] = "us",
) -> str:
    """Greet a "new" user\\, caf\u00e9 style.

    It says \"\"\"hello\"\"\".
    """
    return mailer.send(f"{template} to {user_id} of {tenant.get('none')} from {signature}")


@job
def awkward(
    self: int,
    /,
    cls: str,
    delay: float = 1.5,
    date: date = date(2027, 1, 1),
    list: list[int] = [],  # noqa: B006
    *,
    queue: str,
    field: timedelta = timedelta(minutes=5),
    request: bytes = b"\xff",
    str: bool = True,
) -> None:
    seen.append((self, cls, delay, date, list, queue, field, request, str))


@job
async def count_down(left: NonNegativeInt, welcome: Injected[SendWelcomeScheduler]) -> None:
    seen.append(left)
    if left:
        await app.jobs.count_down.enqueue(left - 1)
    else:
        await welcome.enqueue(0)


@job
@traced
async def inner_wrapped(number: int = 4) -> int:
    return number


@traced
@job
async def outer_wrapped(number: int = len("four")) -> int:
    return number


@job(cron="0 6 * * *", priority=2, queue=settings.unset)
def nightly(details: Injected[JobDetails]) -> str:
    return details.queue


@job(retry_on=OSError, no_retry_on=FileNotFoundError, backoff=Backoff.fixed(0))
def flaky(error: str) -> None:
    raise {"os": TimeoutError, "file": FileNotFoundError, "value": ValueError}[error]


@job
@retired_fields("colour")
def evolved(size: Annotated[int, RenamedFrom("width")], tags: tuple[str, ...] = ("new",)) -> None:
    pass


@handler
def add(first: int, second: int = 1) -> int:
    return first + second


@handler
async def numbers(up_to: int) -> AsyncIterator[int]:
    for each in range(up_to):
        yield each
