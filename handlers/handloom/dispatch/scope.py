"""A scope: the services of one request, direct call or attempt."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, cast

from handloom._util.blocking import finish
from handloom._util.loops import in_event_loop
from handloom.dispatch import cleanup
from handloom.dispatch.keys import key_of
from handloom.errors import ScopeError

if TYPE_CHECKING:
    from typing_extensions import TypeForm

    from handloom.app import BaseApp
    from handloom.jobs.batch import Batch
    from handloom.jobs.execution import Execution

T = TypeVar("T")

Frame: TypeAlias = "tuple[BaseScope, bool, Frame | None]"
"""An open scope, whether a handler is running in it, and the frame that it hides."""

FRAME: ContextVar[Frame | None] = ContextVar("handloom_scope", default=None)

_CLOSED = (
    "this scope has closed, and its services with it; work that outlives a request or a job "
    "needs its own `app.scope()`"
)


def frame_of(app: BaseApp) -> Frame | None:
    """Return the innermost frame of this app: a process may have several apps."""
    frame = FRAME.get()
    while frame is not None and frame[0].app is not app:
        frame = frame[2]
    return frame


class BaseScope:
    """Holds scoped services, and cleans them up in reverse order when it closes."""

    # One is made for every call, so what most never set is a class attribute.
    closed = False
    connection: object = None
    """The application's connection or session, whose transaction enqueues join."""
    execution: Execution | None = None
    """The attempt that this scope was opened for, if any."""
    on_own_thread: Callable[[Callable[[], Any]], Any] | None = None
    """Set for a sync job, whose services are built on its thread whoever asks for them."""
    cleanups: list[cleanup.Factory] | None = None
    _outer: Frame | None = None

    def __init__(self, app: BaseApp, instances: dict[Any, Any]) -> None:
        self.app = app
        self.instances = instances
        """What has been built or supplied, by type."""

    def get(self, service: TypeForm[T], /) -> T:
        """Return this scope's instance of a service, building it if need be."""
        self.check_open()
        if (key := key_of(service)) in self.instances:
            return cast("T", self.instances[key])
        provide = partial(self.app.registry.provider(key).provide_sync, self)
        return cast("T", self.on_own_thread(provide) if self.on_own_thread else provide())

    async def aget(self, service: TypeForm[T], /) -> T:
        """Like `get`, and also for a service that needs an async factory."""
        self.check_open()
        key = key_of(service)
        if key in self.instances or not self.app.registry.provider(key).is_async:
            return self.get(service)
        return cast("T", await self.app.registry.provider(key).function(self))

    def use_connection(self, connection: object) -> None:
        """Make every enqueue in this scope join the transaction of a connection or session."""
        self.check_open()
        self.connection = connection

    def batch(self, *, connection: object = None) -> Batch:
        """Start a batch, whose jobs are written in one transaction when its block ends."""
        from handloom.jobs.batch import Batch

        return Batch(self.app, self, connection)

    def check_open(self) -> None:
        if self.closed:
            raise ScopeError(_CLOSED)

    def activate(self) -> None:
        """Make this the scope that `app.handlers` and `app.jobs` use in the current context."""
        self._outer = FRAME.get()
        FRAME.set((self, False, self._outer))

    def has_only_sync_cleanups(self) -> bool:
        """Tell whether there is something to clean up, and none of it needs an event loop."""
        cleanups = self.cleanups or ()
        return bool(cleanups) and all(isinstance(factory, Generator) for factory in cleanups)

    async def close(self, error: BaseException | None = None) -> None:
        """Run the clean-ups, which see `error`. Raises only what they newly raise."""
        try:
            if self.cleanups:
                await cleanup.finish_all(self.cleanups, error)
        finally:
            self.closed = True

    def close_sync(self, error: BaseException | None = None) -> None:
        if not self.cleanups:
            self.closed = True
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

    def _keep(self, factory: object) -> bool:
        """Return false if the scope closed while another task or thread was starting this."""
        vars(self).setdefault("cleanups", []).append(factory)
        return not self.closed

    def once_sync(self, key: object, build: Callable[[Self], T]) -> T:
        """Build an instance once, however many threads ask at the same time."""
        instances: dict[object, T] = self.instances
        if key not in instances:
            with vars(self).setdefault("_locks", {}).setdefault(key, threading.RLock()):
                if key not in instances:
                    with self._building_alone():
                        instances[key] = build(self)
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
            try:
                if key not in instances:
                    with self._building_alone():
                        instances[key] = await build(self)
            finally:
                del building[key]
                mine.set_result(None)
        return instances[key]

    @contextmanager
    def _building_alone(self) -> Iterator[None]:
        """Hide the asker's scope from a singleton, or the tasks that it starts would keep it."""
        token = FRAME.set(None if self is self.app.singletons else FRAME.get())
        try:
            yield
        finally:
            FRAME.reset(token)

    def require_execution(self, needed_by: str) -> Execution:
        if self.execution is None:
            raise ScopeError(
                f"{needed_by} needs a running job, but was called directly; enqueue it, or "
                "allow direct calls with `JobDetails | None` and `Execution | None`"
            )
        return self.execution
