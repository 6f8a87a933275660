"""Behaviors: code that wraps handlers, in direct calls and jobs alike."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Generic, TypeAlias, TypeVar

import attrs

Req = TypeVar("Req")
Res = TypeVar("Res")

Next: TypeAlias = Callable[[Req], Awaitable[Res]]
SyncNext: TypeAlias = Callable[[Req], Res]
StreamNext: TypeAlias = Callable[[Req], AsyncIterator[Res]]


class Behavior(Generic[Req, Res]):
    """Wraps the handlers whose request and response types match `Req` and `Res`.

    Define the method for each kind of handler that it will meet:

        async def handle(self, request: Req, next: Next[Req, Res]) -> Res
        def handle_sync(self, request: Req, next: SyncNext[Req, Res]) -> Res
        def handle_stream(self, request: Req, next: StreamNext[Req, Res]) -> AsyncIterator[Res]
    """

    __slots__ = ()


@attrs.frozen
class HandlerInfo:
    """The handler that a behavior wraps. A behavior that injects it is built for each call."""

    name: str
    handler: Any
    """Its class or function."""
    tags: frozenset[str]
    is_job: bool
    nested: bool
    """Whether another handler made this call, in which case its behaviors are already running."""
