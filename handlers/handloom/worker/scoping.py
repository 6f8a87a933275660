"""An attempt's time in its scope: open, restore the context, handle, and close.

That order is written once, in `run_in_scope`. An async job takes each step on the event loop. A
sync job takes them on its own thread, and goes back to the loop only to pass through middleware.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Generator
from contextvars import copy_context
from functools import partial
from typing import Any, TypeAlias

from handloom._util.blocking import finish
from handloom.declarations.signals import Unschedule
from handloom.dispatch import cleanup, envelope
from handloom.dispatch.scope import ScopeState
from handloom.worker.attempt import RunningAttempt
from handloom.worker.exceptions import members, unwrapped
from handloom.worker.threads import ContextBridge, JobThread, JobThreads

Surround: TypeAlias = Callable[[RunningAttempt, Callable[[], Awaitable[None]]], Awaitable[None]]
"""Calls a handler inside the middleware."""


class OnLoop:
    """The steps of an async job."""

    async def restore(self, attempt: RunningAttempt, scope: ScopeState) -> None:
        for extension in attempt.wiring.extensions:
            if extension.around_async:
                await scope.enter(extension.around_async())
        await envelope.restore(attempt.snapshots(), scope)

    async def handle(self, attempt: RunningAttempt, scope: ScopeState) -> None:
        handler = attempt.binding.run(scope, attempt.prepare())
        if attempt.driver:
            await attempt.driver.drive(handler, blocking=False)
        else:
            attempt.keep(await handler)

    def close(self, scope: ScopeState, error: BaseException | None) -> Awaitable[None]:
        return scope.close(error)

    def opened(self, scope: ScopeState) -> None:
        pass


class _OnThread(OnLoop):
    """The steps of a sync job. They block and never suspend, so `finish` can run them."""

    async def restore(self, attempt: RunningAttempt, scope: ScopeState) -> None:
        for extension in attempt.wiring.extensions:
            if extension.around_sync:
                scope.enter_sync(extension.around_sync())
        envelope.restore_sync(attempt.snapshots(), scope)

    async def handle(self, attempt: RunningAttempt, scope: ScopeState) -> None:
        request = attempt.prepare()
        if attempt.driver:
            await attempt.driver.drive(attempt.binding.call(scope, request), blocking=True)
        else:
            attempt.keep(attempt.binding.run_sync(scope, request))

    async def close(self, scope: ScopeState, error: BaseException | None) -> None:
        scope.close_sync(error)


ON_LOOP, _ON_THREAD = OnLoop(), _OnThread()


async def run_in_scope(attempt: RunningAttempt, steps: OnLoop, surround: Surround | None) -> None:
    scope = attempt.open_scope()
    try:
        try:
            if surround:
                steps.opened(scope)
            if attempt.binding.context or attempt.job.context or attempt.wiring.extensions:
                await steps.restore(attempt, scope)
            if surround:
                await surround(attempt, partial(steps.handle, attempt, scope))
            else:
                await steps.handle(attempt, scope)
        except Unschedule as signal:
            attempt.unschedule(signal)
        except BaseExceptionGroup as group:
            signals = [each for each in members(group) if isinstance(each, Unschedule)]
            if len(signals) < len(members(group)):
                raise
            attempt.unschedule(max(signals, key=lambda signal: signal.all_triggers))
        attempt.check_data()
    except BaseException as error:
        await steps.close(scope, unwrapped(error))
        raise
    await steps.close(scope, None)
    attempt.committed = True


async def run_sync_job(
    attempt: RunningAttempt, threads: JobThreads, surround: Surround | None
) -> None:
    thread = threads.borrow()
    try:
        if surround:
            await run_in_scope(attempt, _FromLoop(attempt, thread), surround)
        else:
            attempt.cancellable = False
            whole = run_in_scope(attempt, _ON_THREAD, None)
            await thread.call(copy_context(), partial(finish, whole))
    finally:
        threads.give_back(thread)


class _FromLoop(OnLoop):
    """Sends each step of a sync job to its thread, while the middleware stays on the event loop."""

    def __init__(self, attempt: RunningAttempt, thread: JobThread) -> None:
        self._attempt = attempt
        self._bridge = ContextBridge(thread)
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()

    def opened(self, scope: ScopeState) -> None:
        scope.on_own_thread = self._build

    async def restore(self, attempt: RunningAttempt, scope: ScopeState) -> None:
        await self._on_thread(_ON_THREAD.restore(attempt, scope))
        if attempt.interrupted_at:  # The task could not be cancelled while it waited for that.
            attempt.cancellation.raise_if_set()

    async def handle(self, attempt: RunningAttempt, scope: ScopeState) -> None:
        await self._on_thread(_ON_THREAD.handle(attempt, scope))

    async def close(self, scope: ScopeState, error: BaseException | None) -> None:
        if scope.cleanups:
            scope.cleanups[:] = map(self._finishing_where_it_began, scope.cleanups)
        # With nothing to clean up, this still waits for a `next()` that was left running.
        await self._on_thread(_ON_THREAD.close(scope, error))

    async def _on_thread(self, step: Any) -> None:
        self._attempt.cancellable = False
        try:
            await self._bridge.call(partial(finish, step))
        finally:
            self._attempt.cancellable = True

    def _build(self, provide: Callable[[], Any]) -> Any:
        """Build on the job's thread what a middleware asks for, unless that thread is busy."""
        if threading.get_ident() == self._loop_thread and self._attempt.cancellable:
            return self._bridge.call_sync(provide)
        return provide()

    def _finishing_where_it_began(self, factory: cleanup.Factory) -> cleanup.Factory:
        """Wrap an async factory, which only a middleware can have started, to end on the loop."""
        if isinstance(factory, Generator):
            return factory

        def finish_on_loop() -> Generator[None, None, None]:
            seen = None
            try:
                yield
            except BaseException as error:
                seen = error
            finishing = cleanup.finish_all([factory], seen)
            asyncio.run_coroutine_threadsafe(finishing, self._loop).result()

        wrapper = finish_on_loop()
        next(wrapper)
        return wrapper
