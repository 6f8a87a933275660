"""The exit code of FastAPI's `yield` dependencies, which has to run before a scope closes.

FastAPI runs it after the response and its background tasks, from a stack that it keeps in the
request. A scope closes before the response, so what may use its services is taken off early.
"""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from handloom.asgi.response import Message


class Dependents:
    """The dependencies that a request has entered since its first `Inject`."""

    def __init__(self) -> None:
        self._stack: AsyncExitStack | None = None
        self._earlier = AsyncExitStack()

    def begin(self, request: Message) -> None:
        # Before 0.118 there is no such stack, and exit code runs ahead of the response anyway.
        if self._stack is None and (stack := request.get("fastapi_inner_astack")):
            self._stack, self._task = stack, asyncio.current_task()
            self._earlier = stack.pop_all()
            stack.push_async_exit(self._leave)

    async def finish(self) -> bool:
        """Run their exit code. Return false if it has to wait for the route's own task."""
        stack: Any = self._stack
        # An exit stack has no public way to tell that it holds nothing but `_leave`.
        if stack is None or len(stack._exit_callbacks) == 1:
            return True
        if asyncio.current_task() is not self._task:
            return False
        earlier, self._earlier = self._earlier, AsyncExitStack()
        try:
            await stack.aclose()
        finally:
            stack.push_async_exit(earlier)
        return True

    async def _leave(self, *exception: Any) -> bool | None:
        self._stack = None
        return await self._earlier.__aexit__(*exception)
