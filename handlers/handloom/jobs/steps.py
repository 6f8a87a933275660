"""What a job sees of steps, sleeps and inboxes. The worker's `steps` package does the work."""

import asyncio
from contextvars import ContextVar
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar, cast

from handloom._util.blocking import finish
from handloom._util.durations import Duration, to_seconds
from handloom.declarations.signals import Abort
from handloom.dispatch.container import Container
from handloom.dispatch.namespaces import Namespace
from handloom.dispatch.scope import ScopeState
from handloom.errors import HandloomError, ScopeError
from handloom.stores.records import Failure

Req = TypeVar("Req")
Res = TypeVar("Res")
Message = TypeVar("Message")


class StepFailed(HandloomError, Abort):
    """A step has spent its attempts. Every replay raises the same, so the job is not retried."""

    def __init__(self, step: str, error_type: str, message: str, attempts: int) -> None:
        super().__init__(step, error_type, message, attempts)
        self.step = step
        self.error_type = error_type
        """The class name of what the last try raised."""
        self.message = message
        self.attempts = attempts

    def __str__(self) -> str:
        cause = Failure(self.error_type, self.message).summary
        return f"the step {self.step} failed on attempt {self.attempts}: {cause}"


class ReplayError(HandloomError, Abort):
    """A call differs from its record. The job fails, even if it catches this."""


class StepLimitError(HandloomError, Abort):
    """A job has made more calls, or stored more of their values, than one job may."""


class Suspended(asyncio.CancelledError):
    """Unwinds a job that has to wait, which later runs again from its start. Let it pass."""


class StepRun(NamedTuple):
    """One try of one step, as a harness lists it."""

    name: str
    job_id: str
    attempt: int
    request: Any
    result: Any
    error: BaseException | None


class Calls(Protocol):
    """Makes the calls of one of a running job's tasks."""

    async def step(self, name: str, request: object, blocking: bool) -> Any: ...
    async def sleep(self, seconds: float, blocking: bool) -> None: ...
    async def receive(self, inbox: str, seconds: float | None, blocking: bool) -> Any: ...


CALLS: ContextVar[Calls | None] = ContextVar("handloom_calls", default=None)
IN_STEP: ContextVar[str | None] = ContextVar("handloom_step", default=None)
"""The name of the step that the calling code is part of."""


def _calls() -> Calls:
    if calls := CALLS.get():
        return calls
    if step := IN_STEP.get():
        raise ScopeError(f"the step {step} cannot call a step, sleep or receive; its job has to")
    raise ScopeError(
        "steps and inboxes work only in a running job that injects them, and not on a thread "
        "that it has started; enqueue the job, or call a step directly through `app.handlers`"
    )


class BaseSteps(Namespace):
    """The base of the generated `Steps`, which has an attribute for each step."""

    async def sleep(self, duration: Duration) -> None:
        """Go on once this long has passed since the first call. Meanwhile the job is suspended."""
        await _calls().sleep(to_seconds(duration), False)

    def sleep_sync(self, duration: Duration) -> None:
        finish(_calls().sleep(to_seconds(duration), True))


class Inbox(Generic[Message]):
    """A job's messages of one type, in the order in which its scheduler's `send` stored them."""

    def __init__(self, name: str) -> None:
        self._name = name

    async def receive(self, timeout: Duration | None = None) -> Message:
        """Take the next message. Until there is one, the job is suspended.

        Raises `TimeoutError` once `timeout` has passed since the first call. Default: no timeout.
        """
        return await self._receive(timeout, blocking=False)

    def receive_sync(self, timeout: Duration | None = None) -> Message:
        return finish(self._receive(timeout, blocking=True))

    async def _receive(self, timeout: Duration | None, blocking: bool) -> Message:
        seconds = None if timeout is None else to_seconds(timeout)
        return cast("Message", await _calls().receive(self._name, seconds, blocking))


class _StepCaller:
    """As with invokers, that of a function has the function's own signature."""

    handler_name: ClassVar[str]

    def __init__(self, container: Container, scope: ScopeState | None) -> None:
        """A step has a scope of its own, and finds its job as it is called."""


class AsyncStepCaller(_StepCaller, Generic[Req, Res]):
    async def _call(self, request: Req, /) -> Res:
        return cast("Res", await _calls().step(self.handler_name, request, False))


class SyncStepCaller(_StepCaller, Generic[Req, Res]):
    def _call(self, request: Req, /) -> Res:
        return cast("Res", finish(_calls().step(self.handler_name, request, True)))


class StepInvoker(AsyncStepCaller[Req, Res]):
    async def __call__(self, request: Req, /) -> Res:
        return await self._call(request)


class SyncStepInvoker(SyncStepCaller[Req, Res]):
    def __call__(self, request: Req, /) -> Res:
        return self._call(request)
