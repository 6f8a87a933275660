"""A scope for each request, under WSGI and ASGI."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest

from handloom.dispatch.scope import FRAME, ScopeState
from handloom.django.wiring import project_app
from handloom.web import failure_of


class ScopeMiddleware:
    """Opens the scope that `app.jobs` and `app.handlers` use, and sets it as `request.handloom`.

    Its clean-ups see an `ErrorResponse` for a status of 400 or more, and otherwise any exception
    that the view raised. A streaming response keeps it open to its end.
    """

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self._app = project_app()
        self._get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> Any:
        scope = vars(request)["handloom"] = self._app.scope()
        return (self._serve if self._is_async else self._serve_sync)(request, scope._state)

    def _serve_sync(self, request: HttpRequest, scope: ScopeState) -> Any:
        with _inside(scope):
            try:
                response = self._get_response(request)
            except BaseException as error:
                scope.close_sync(error)
                raise
            failure = _failure(request, response)
            if failure or not _hand_to_stream(response, scope):
                scope.close_sync(failure)
            return response

    async def _serve(self, request: HttpRequest, scope: ScopeState) -> Any:
        with _inside(scope):
            try:
                response = await self._get_response(request)
            except BaseException as error:
                await _close(scope, error)
                raise
            failure = _failure(request, response)
            if failure or not _hand_to_stream(response, scope):
                await _close(scope, failure)
            return response


def _failure(request: HttpRequest, response: Any) -> Exception | None:
    raised: Exception | None = vars(request).pop("_handloom_error", None)
    return failure_of(response.status_code) or raised


def _note_exception(handler: Any, exception: Exception, request: HttpRequest) -> Any:
    if "handloom" in vars(request):
        vars(request)["_handloom_error"] = exception
    return _process_exception(handler, exception, request)


# A `process_exception` of ours would not do: Django stops at the first that gives a response.
_process_exception = BaseHandler.process_exception_by_middleware
BaseHandler.process_exception_by_middleware = _note_exception  # type: ignore[method-assign, assignment]


@contextmanager
def _inside(scope: ScopeState) -> Iterator[None]:
    outer = FRAME.get()
    scope.activate()
    try:
        yield
    finally:
        FRAME.set(outer)


async def _close(scope: ScopeState, error: BaseException | None) -> None:
    if scope.has_only_sync_cleanups():
        await sync_to_async(scope.close_sync)(error)  # They may use the ORM, which a loop may not.
    else:
        await scope.close(error)


def _hand_to_stream(response: Any, scope: ScopeState) -> bool:
    is_file = getattr(response, "file_to_stream", None) is not None
    if not response.streaming or is_file:
        return False
    stream = _stream if response.is_async else _stream_sync
    response.streaming_content = stream(response.streaming_content, scope)
    # Django calls these once it is done with the response, even if it never read the stream.
    response._resource_closers.append(lambda: scope.close_sync(GeneratorExit()))
    return True


def _stream_sync(chunks: Iterator[bytes], scope: ScopeState) -> Iterator[bytes]:
    with scope:
        yield from chunks


async def _stream(chunks: AsyncIterator[bytes], scope: ScopeState) -> AsyncIterator[bytes]:
    with _inside(scope):
        try:
            async for chunk in chunks:
                yield chunk
        except BaseException as error:
            await _close(scope, error)
            raise
        await _close(scope, None)
