"""Stands just outside a Starlette or FastAPI router, where no middleware hides what routes do."""

from collections.abc import Callable
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from handloom.asgi.exchange import Exchange
from handloom.asgi.response import Application, Message, Receive, Response, Send

_HANDLERS = "starlette.exception_handlers"


def watch_routes(application: object) -> None:
    """Wrap the router of an application, if it has one, and those of all that it has mounted."""
    router: Any = getattr(application, "router", None)
    inner = getattr(router, "middleware_stack", None)
    if inner is not None and not isinstance(inner, _Watcher):
        router.middleware_stack = _Watcher(inner)
        for route in router.routes:
            watch_routes(getattr(route, "app", None))


class _Watcher:
    def __init__(self, inner: Application) -> None:
        self._inner = inner

    async def __call__(self, request: Message, receive: Receive, send: Send) -> None:
        exchange: Exchange | None = request.get("handloom.exchange")
        if exchange is None:
            await self._inner(request, receive, send)
            return
        # A route calls these itself, so the exceptions that they take never get here.
        request[_HANDLERS] = tuple(
            {key: partial(_handle, exchange, handler) for key, handler in handlers.items()}
            for handlers in request.get(_HANDLERS, ({}, {}))
        )
        held: list[Message] = []

        async def on_end(message: Message) -> None:
            if not exchange.scope.cleanups:
                await response.pass_on(message)
            elif not held and await exchange.dependents.finish():
                await response.pass_on(message)
                # Behind a middleware with a task of its own, the scope may not have closed yet.
                exchange.detach_enqueues()
            else:
                held.append(message)

        response = Response(send, on_end)
        try:
            await self._inner(request, receive, response.send)
        except Exception as error:
            exchange.error = error
            raise
        for message in held:
            await response.pass_on(message)


async def _handle(
    exchange: Exchange, handler: Callable[..., Any], connection: object, error: Exception
) -> object:
    exchange.error = error
    if iscoroutinefunction(handler):
        return await handler(connection, error)
    from starlette.concurrency import run_in_threadpool

    response = await run_in_threadpool(handler, connection, error)
    return await response if isawaitable(response) else response
