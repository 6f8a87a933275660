"""Direct calls: one class for each kind of handler."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from handloom.declarations.behaviors import StreamNext
from handloom.dispatch.container import Container
from handloom.dispatch.scope import FRAME, Frame, ScopeState, frame_of

Req = TypeVar("Req")
Res = TypeVar("Res")


class Caller:
    """The base of every invoker. That of a function has the function's own signature."""

    handler_name: ClassVar[str]

    def __init__(self, container: Container, scope: ScopeState | None) -> None:
        self._container = container
        self._scope = scope
        self._pipeline = container.registry.handler(self.handler_name).pipeline

    def _join(self) -> tuple[ScopeState | None, bool]:
        """Return the scope that this call shares, if any, and whether the call is nested."""
        frame = frame_of(self._container)
        scope = self._scope or (frame[0] if frame else None)
        if scope is None:
            return None, False
        scope.check_open()
        return scope, frame is not None and frame[0] is scope and frame[1]


class AsyncCaller(Caller, Generic[Req, Res]):
    async def _call(self, request: Req, /) -> Res:
        outer = FRAME.get()
        shared, nested = self._join() if outer or self._scope else (None, False)
        container = self._container
        scope = shared or ScopeState(container, container.overrides.copy())
        token = FRAME.set((scope, True, outer))
        try:
            response: Res = await self._pipeline(scope, request, nested)
        except BaseException as error:
            if shared is None:
                await scope.close(error)
            raise
        else:
            if shared is None:
                if scope.cleanups:
                    await scope.close()
                scope.closed = True
            return response
        finally:
            FRAME.reset(token)


class SyncCaller(Caller, Generic[Req, Res]):
    def _call(self, request: Req, /) -> Res:
        outer = FRAME.get()
        shared, nested = self._join() if outer or self._scope else (None, False)
        container = self._container
        scope = shared or ScopeState(container, container.overrides.copy())
        token = FRAME.set((scope, True, outer))
        try:
            response: Res = self._pipeline(scope, request, nested)
        except BaseException as error:
            if shared is None:
                scope.close_sync(error)
            raise
        else:
            if shared is None:
                if scope.cleanups:
                    scope.close_sync()
                scope.closed = True
            return response
        finally:
            FRAME.reset(token)


class StreamCaller(Caller, Generic[Req, Res]):
    def _call(self, request: Req, /) -> AsyncGenerator[Res, None]:
        # A stream belongs to the scope that asked for it, wherever it is read.
        return self._stream(request, *self._join())

    async def _stream(
        self, request: Req, shared: ScopeState | None, nested: bool
    ) -> AsyncGenerator[Res, None]:
        outer = FRAME.get()
        scope = shared or self._container.new_scope()
        scope.check_open()
        frame: Frame | None = (scope, True, outer)

        # A generator runs in its consumer's context, so the frames trade places at each yield.
        FRAME.set(frame)
        try:
            async with AsyncExitStack() as stack:
                if shared is None:
                    stack.push_async_exit(lambda _type, error, _traceback: scope.close(error))
                async for item in _closed_by(stack, await self._pipeline(scope, request, nested)):
                    frame = FRAME.get()
                    FRAME.set(outer)
                    try:
                        yield item
                    except GeneratorExit:
                        break  # A consumer that has seen enough is no failure to roll back for.
                    finally:
                        outer = FRAME.get()
                        FRAME.set(frame)
                    scope.check_open()
        finally:
            FRAME.set(outer)


# These three take one request. Their `__call__` is `_call` itself, which saves a frame.


class Invoker(AsyncCaller[Req, Res]):
    """Calls an async handler through its behaviors."""

    if TYPE_CHECKING:

        async def __call__(self, request: Req, /) -> Res: ...
    else:
        __call__ = AsyncCaller._call


class SyncInvoker(SyncCaller[Req, Res]):
    """Calls a sync handler through its behaviors."""

    if TYPE_CHECKING:

        def __call__(self, request: Req, /) -> Res: ...
    else:
        __call__ = SyncCaller._call


class StreamInvoker(StreamCaller[Req, Res]):
    """Calls a streaming handler. A fresh scope lasts until the stream ends or is closed."""

    if TYPE_CHECKING:

        def __call__(self, request: Req, /) -> AsyncGenerator[Res, None]: ...
    else:
        __call__ = StreamCaller._call


async def stream_through(
    behavior: Callable[[Req, StreamNext[Req, Res]], AsyncIterator[Res]],
    request: Req,
    inner: StreamNext[Req, Res],
) -> AsyncIterator[Res]:
    """Run one stream behavior, and close what it opened before the scope's services go."""
    async with AsyncExitStack() as stack:
        items = behavior(request, lambda request: _closed_by(stack, inner(request)))
        async for item in _closed_by(stack, items):
            yield item


def _closed_by(stack: AsyncExitStack, items: AsyncIterator[Any]) -> AsyncIterator[Any]:
    if isinstance(items, AsyncGenerator):
        stack.push_async_callback(items.aclose)
    return items
