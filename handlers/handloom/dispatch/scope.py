"""The state of a scope: the services of one request, direct call or attempt."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Generator, Iterable
from concurrent.futures import Future
from contextvars import ContextVar, Token
from typing import Any, Generic, Self, TypeAlias, cast

from msgspec import Struct
from typing_extensions import TypeVar

from handloom._util.blocking import finish, in_event_loop
from handloom.dispatch import cleanup
from handloom.errors import ScopeError

T = TypeVar("T")
Wiring = TypeVar("Wiring", default=Any, covariant=True)

Frame: TypeAlias = "tuple[ScopeState, bool, Frame | None]"
"""An open scope, whether a handler is running in it, and the frame that it hides."""

FRAME: ContextVar[Frame | None] = ContextVar("handloom_scope", default=None)

_CLOSED = (
    "this scope has closed, and its services with it; work that outlives a request or a job "
    "needs its own `app.scope()`"
)


def frame_of(wiring: object) -> Frame | None:
    """Return the innermost frame of one app: a process may have several apps."""
    frame = FRAME.get()
    while frame is not None and frame[0].wiring is not wiring:
        frame = frame[2]
    return frame


class ScopeState(Struct, Generic[Wiring], eq=False, dict=True):
    """What generated code and the runtime work on. Applications get a `Scope` around it.

    One is made for every call, and a `Struct` is the quickest to make.
    """

    wiring: Wiring
    """The `Container` that made this scope."""
    instances: dict[Any, Any]
    """What has been built or supplied, by type."""
    closed: bool = False
    connection: object = None
    """The application's connection or session, whose transaction enqueues join."""
    for_enqueues: ScopeState | None = None
    """Takes this scope's place in enqueues, once a request's response is complete."""
    execution: Any = None
    """The `Execution` of the attempt that this scope was opened for, if any."""
    on_own_thread: Callable[[Callable[[], Any]], Any] | None = None
    """Set for a sync job, whose services are built on its thread whoever asks for them."""
    public: Any = None
    """The `Scope` around this, once someone has asked for it."""
    cleanups: list[cleanup.Factory] = []
    _outer: Frame | None = None

    __repr__ = object.__repr__  # A service's own could show a secret.

    def check_open(self) -> None:
        if self.closed:
            raise ScopeError(_CLOSED)

    def activate(self) -> None:
        """Make this the scope that `app.handlers` and `app.jobs` use in the current context."""
        self._outer = FRAME.get()
        FRAME.set((self, False, self._outer))

    def has_only_sync_cleanups(self) -> bool:
        """Tell whether there is something to clean up, and none of it needs an event loop."""
        cleanups = self.cleanups
        return bool(cleanups) and all(isinstance(factory, Generator) for factory in cleanups)

    async def close(self, error: BaseException | None = None) -> None:
        """Run the clean-ups, which see `error`. Raises only what they newly raise."""
        try:
            if self.cleanups:
                await cleanup.finish_all(self.cleanups, error)
        finally:
            self.closed, self.public = True, None  # The two would keep each other alive.

    def close_sync(self, error: BaseException | None = None) -> None:
        if not self.cleanups:
            self.closed, self.public = True, None
        elif self.has_only_sync_cleanups():
            finish(self.close(error))
        elif not in_event_loop():
            asyncio.run(self.close(error))
        else:
            raise ScopeError("a service here has an async clean-up; use `async with`, not `with`")

    def __enter__(self) -> Self:
        self.check_open()
        self.activate()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self.close_sync(error)
        finally:
            # Not a token's reset: frameworks may enter and leave in different contexts.
            FRAME.set(self._outer)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, _type: object, error: BaseException | None, _traceback: object
    ) -> None:
        try:
            await self.close(error)
        finally:
            FRAME.set(self._outer)

    # The rest is for generated providers.

    def enter_sync(self, factory: Iterable[T]) -> T:
        """Run a factory up to its yield, and keep the rest of it for closing."""
        instance = cleanup.start_sync(cast("Any", factory))
        if not self._keep(factory):
            self.close_sync(ScopeError(_CLOSED))
            raise ScopeError(_CLOSED)
        return cast("T", instance)

    async def enter(self, factory: AsyncIterable[T]) -> T:
        instance = await cleanup.start(cast("Any", factory))
        if not self._keep(factory):
            await self.close(ScopeError(_CLOSED))
            raise ScopeError(_CLOSED)
        return cast("T", instance)

    def _keep(self, factory: Any) -> bool:
        """Return false if the scope closed while another task or thread was starting this."""
        self.cleanups.append(factory)
        return not self.closed

    def once_sync(self, key: object, build: Callable[[Self], T]) -> T:
        """Build an instance once, however many threads ask at the same time."""
        instances: dict[object, T] = self.instances
        if key not in instances:
            with vars(self).setdefault("_locks", {}).setdefault(key, threading.RLock()):
                if key not in instances:
                    hidden = self._hide_callers_scope()
                    try:
                        instances[key] = build(self)
                    finally:
                        FRAME.reset(hidden)
        return instances[key]

    async def once(self, key: object, build: Callable[[Self], Awaitable[T]]) -> T:
        """Build an instance once, however many tasks ask, on whichever event loops."""
        instances: dict[object, T] = self.instances
        while key not in instances:
            building: dict[object, Future[None]] = vars(self).setdefault("_building", {})
            mine: Future[None] = Future()
            mine.set_running_or_notify_cancel()  # A waiter that is cancelled must not cancel it.
            if (first := building.setdefault(key, mine)) is not mine:
                await asyncio.wrap_future(first)
                continue
            hidden = self._hide_callers_scope()
            try:
                if key not in instances:
                    instances[key] = await build(self)
            finally:
                del building[key]
                mine.set_result(None)
                FRAME.reset(hidden)
        return instances[key]

    def _hide_callers_scope(self) -> Token[Frame | None]:
        """Hide the caller's scope from a singleton, or the tasks that it starts would keep it."""
        # No `contextmanager`, which fails on an immutable exception as it passes through.
        return FRAME.set(None if self is cast("Any", self.wiring).singletons else FRAME.get())

    def require_execution(self, needed_by: str) -> Any:
        if self.execution is None:
            raise ScopeError(
                f"{needed_by} needs a running job, but was called directly; enqueue it, or "
                "allow direct calls with `JobDetails | None` and `Execution | None`"
            )
        return self.execution
