"""Any ASGI application: a scope for each request, and a lifespan that can run a worker."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from inspect import iscoroutinefunction, isroutine
from typing import Any, TypeAlias

from handloom.app import BaseApp
from handloom.dispatch.scope import ScopeState
from handloom.stores.operations import common
from handloom.web import failure_of
from handloom.worker.options import WorkerOptions

__all__ = ["ScopeMiddleware", "lifespan"]

log = logging.getLogger("handloom.worker")

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]


class ScopeMiddleware:
    """Opens a scope for each HTTP request and WebSocket, which `app.jobs` and `app.handlers` use.

    Its clean-ups run before the response is complete, so a client never hears of a success whose
    commit then fails. For a status of 400 or more they see an `ErrorResponse`.
    """

    def __init__(self, app: Callable[..., Awaitable[None]], handloom: BaseApp) -> None:
        self._inner = app
        self._app = handloom

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            await self._inner(scope, receive, send)
            return
        async with self._app.scope() as ours:
            scope["handloom.scope"] = ours
            if scope["type"] == "http":
                send = _Response(scope, send).send
            try:
                await self._inner(scope, receive, send)
            except Exception as error:
                await _close(scope, error)
                raise


def has_sync_route(request: Message) -> bool:
    """Tell whether Starlette has routed a request to a plain function, run on a thread."""
    endpoint = request.get("endpoint")
    return isroutine(endpoint) and not iscoroutinefunction(endpoint)


async def _close(request: Message, error: BaseException | None) -> None:
    """Keep a sync route's blocking clean-ups, such as a commit, off the event loop."""
    scope: ScopeState = request["handloom.scope"]._state
    if scope.has_only_sync_cleanups() and has_sync_route(request):
        await asyncio.to_thread(scope.close_sync, error)
    else:
        await scope.close(error)


class _Response:
    """Closes a scope just ahead of the message that completes the response."""

    def __init__(self, request: Message, send: Send) -> None:
        self._request = request
        self._scope: ScopeState = request["handloom.scope"]._state
        self._send = send
        self._status = 200
        self._held_start: Message | None = None
        self._bytes_left = float("inf")

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._status = message["status"]
            headers = message["headers"] = list(message.get("headers", ()))
            lengths = [value for name, value in headers if name.lower() == b"content-length"]
            # With no length this is a stream, whose first chunk may be long in coming.
            if lengths or self._status in (204, 304):
                self._held_start, self._bytes_left = message, int(lengths[0]) if lengths else 0
                return
        elif message["type"] in ("http.response.body", "http.response.pathsend"):
            self._bytes_left -= len(message.get("body", b""))
            # With nothing to clean up nothing can fail, and background tasks may use the scope.
            if self._scope.cleanups and not (message.get("more_body") and self._bytes_left > 0):
                await _close(self._request, failure_of(self._status))
        start, self._held_start = self._held_start, None
        if start:
            await self._send(start)
        await self._send(message)


def lifespan(
    app: BaseApp, *, worker: bool | WorkerOptions = False
) -> Callable[..., AbstractAsyncContextManager[None]]:
    """Return a lifespan for a framework, which closes the app at shutdown.

    Args:
        worker: Also run jobs in this process, with these options for `app.worker()`. At shutdown
            they get its grace period. Under a test's `Harness` none is started. Default: off.
    """

    @asynccontextmanager
    async def run(_application: object = None) -> AsyncIterator[None]:
        async with app:
            if worker is False or app._wiring.storage.clock is not None:
                yield
            else:
                async with _working(app, {} if worker is True else worker):
                    yield

    return run


@asynccontextmanager
async def _working(app: BaseApp, options: WorkerOptions) -> AsyncIterator[None]:
    worker = app.worker(**options)
    # Stale code or a wrong store should stop the start-up, not leave a server with no worker.
    _ = worker.jobs, await app._wiring.middleware(), await app._wiring.listeners()
    await app._wiring.storage.store.read(common.now)

    async def work() -> None:
        try:
            await worker.run()
        except Exception:
            log.exception("The worker has stopped, and this process runs no more jobs")
            raise

    working = asyncio.create_task(work(), name="handloom-worker")
    try:
        yield
    finally:
        worker.stop()
        await working
