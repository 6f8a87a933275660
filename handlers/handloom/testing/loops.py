"""An async singleton may be tied to the event loop that built it, so it is closed on that loop."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import closing
from typing import Any, TypeVar

from handloom._util.blocking import in_event_loop
from handloom.app import BaseApp
from handloom.testing import real_time

T = TypeVar("T")


class SingletonsLoop:
    """The one loop of all a harness's blocking calls, or else that of an async test."""

    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self._runner = asyncio.Runner(loop_factory=real_time.new_event_loop)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._watcher: AsyncGenerator[None, None] | None = None
        self._error: Exception | None = None

    def run(self, running: Coroutine[Any, Any, T]) -> T:
        __tracebackhide__ = True
        self._loop = self._loop or self._runner.get_loop()
        return self._runner.run(running)

    async def adopt_running(self) -> None:
        if in_event_loop():  # It is not under trio.
            self._loop, self._watcher = asyncio.get_running_loop(), self._close_at_the_end()
            await anext(self._watcher)

    async def _close_at_the_end(self) -> AsyncGenerator[None, None]:
        """A loop that ends before the harness does closes this generator, as its last work."""
        try:
            yield
        finally:
            try:
                await self._app.close()
            except Exception as error:
                self._error = error  # The loop would only log it.

    def close_app(self) -> None:
        with closing(self._runner):
            if self._loop is None or self._loop.is_closed():
                self._app.close_sync()
            else:
                last = self._watcher.aclose() if self._watcher else self._app.close()
                self._loop.run_until_complete(last)
        if self._error:
            raise self._error
