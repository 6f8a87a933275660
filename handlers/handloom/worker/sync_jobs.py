"""A sync job's scope, which opens, runs and closes on one thread."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Generator
from contextvars import copy_context
from functools import partial
from typing import Any, TypeAlias

from handloom.declarations.signals import Unschedule
from handloom.dispatch import cleanup, envelope
from handloom.worker.attempt import Attempt
from handloom.worker.threads import ContextBridge, JobThread, JobThreads

Surround: TypeAlias = Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]


async def run_in_scope(attempt: Attempt, threads: JobThreads, surround: Surround | None) -> None:
    """Run a sync job, inside the middleware if there is any."""
    thread = threads.borrow()
    try:
        if surround:
            await _Interleaved(attempt, thread).run(surround)
        else:
            attempt.cancellable = False
            await thread.call(copy_context(), partial(_run_whole, attempt))
    finally:
        threads.give_back(thread)


def _run_whole(attempt: Attempt) -> None:
    scope = attempt.open_scope()
    try:
        try:
            _restore(attempt)
            _handle(attempt)
        except Unschedule as signal:
            attempt.unschedule(signal)
        attempt.check_data()
    except BaseException as error:
        scope.close_sync(error)
        raise
    scope.close_sync()


def _restore(attempt: Attempt) -> None:
    for extension in attempt.app.extensions:
        if extension.around_sync:
            attempt.scope.enter_sync(extension.around_sync())
    if attempt.binding.context or attempt.job.context:
        envelope.restore_sync(attempt.snapshots(), attempt.scope)


def _handle(attempt: Attempt) -> None:
    attempt.keep(attempt.binding.run_sync(attempt.scope, attempt.prepare()))


class _Interleaved:
    """Goes back and forth between the middleware, on the event loop, and the job's thread."""

    def __init__(self, attempt: Attempt, thread: JobThread) -> None:
        self._attempt = attempt
        self._bridge = ContextBridge(thread)
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()

    async def run(self, surround: Surround) -> None:
        attempt = self._attempt
        attempt.open_scope().on_own_thread = self._build
        try:
            try:
                if attempt.binding.context or attempt.job.context or attempt.app.extensions:
                    await self._on_thread(partial(_restore, attempt))
                await surround(partial(self._on_thread, partial(_handle, attempt)))
            except Unschedule as signal:
                attempt.unschedule(signal)
            attempt.check_data()
        except BaseException as error:
            await self._close(error)
            raise
        await self._close(None)

    async def _on_thread(self, step: Callable[[], None]) -> None:
        self._attempt.cancellable = False
        try:
            await self._bridge.call(step)
        finally:
            self._attempt.cancellable = True

    def _build(self, provide: Callable[[], Any]) -> Any:
        """Build on the job's thread what a middleware asks for, unless that thread is busy."""
        if threading.get_ident() == self._loop_thread and self._attempt.cancellable:
            return self._bridge.call_sync(provide)
        return provide()

    async def _close(self, error: BaseException | None) -> None:
        scope = self._attempt.scope
        if scope.cleanups:
            scope.cleanups[:] = map(self._finishing_where_it_began, scope.cleanups)
        # With nothing to clean up, this still waits for a `next()` that was left running.
        await self._on_thread(partial(scope.close_sync, error))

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
