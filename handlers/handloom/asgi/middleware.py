"""A scope for each HTTP request and WebSocket."""

from handloom.app import BaseApp
from handloom.asgi.exchange import Exchange
from handloom.asgi.response import Application, Message, Receive, Response, Send
from handloom.asgi.routing import watch_routes
from handloom.web import failure_of


class ScopeMiddleware:
    """Opens a scope for each HTTP request and WebSocket, which `app.jobs` and `app.handlers` use.

    Its clean-ups run before the response is complete, so a client never hears of a success whose
    commit then fails. They see what the route raised, or else an `ErrorResponse` for a status of
    400 or more.
    """

    def __init__(self, app: Application, handloom: BaseApp) -> None:
        self._inner = app
        self._app = handloom

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            await self._inner(scope, receive, send)
            return
        watch_routes(scope.get("app"))
        watch_routes(self._inner)
        async with self._app.scope() as ours:
            scope["handloom.scope"] = ours
            exchange = scope["handloom.exchange"] = Exchange(scope, ours._state)

            async def on_end(message: Message) -> None:
                # With nothing to clean up nothing can fail, and background tasks may use the scope.
                if exchange.scope.cleanups:
                    await exchange.close(exchange.error or failure_of(response.status))
                    exchange.detach_enqueues()
                await response.pass_on(message)

            response = Response(send, on_end)
            try:
                await self._inner(scope, receive, response.send)
            except BaseException as error:
                await exchange.end(error)
                raise
            await exchange.end(exchange.error)
