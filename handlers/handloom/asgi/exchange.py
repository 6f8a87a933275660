"""One request or WebSocket: its scope, and what its clean-ups are to see."""

import asyncio
from inspect import iscoroutinefunction, isroutine

from handloom.asgi.dependents import Dependents
from handloom.asgi.response import Message
from handloom.dispatch.scope import ScopeState


class Exchange:
    def __init__(self, request: Message, scope: ScopeState) -> None:
        self.scope = scope
        self.dependents = Dependents()
        self.error: Exception | None = None
        """What the route raised, even if a handler has made a response of it."""
        self._request = request

    def has_sync_route(self) -> bool:
        """Tell whether Starlette has routed the request to a plain function, run on a thread."""
        endpoint = self._request.get("endpoint")
        return isroutine(endpoint) and not iscoroutinefunction(endpoint)

    def detach_enqueues(self) -> None:
        """Let background tasks enqueue, with the request's context but outside its transaction."""
        scope = self.scope
        if scope.for_enqueues is None:
            scope.for_enqueues = ScopeState(scope.wiring, scope.instances.copy())

    async def close(self, error: BaseException | None) -> None:
        """Keep a sync route's blocking clean-ups, such as a commit, off the event loop."""
        if self.scope.has_only_sync_cleanups() and self.has_sync_route():
            await asyncio.to_thread(self.scope.close_sync, error)
        else:
            await self.scope.close(error)

    async def end(self, error: BaseException | None) -> None:
        """Close all that is still open, once the application has returned."""
        self.error = None  # Its traceback leads back here.
        try:
            await self.close(error)
        finally:
            if self.scope.for_enqueues:
                await self.scope.for_enqueues.close(error)
