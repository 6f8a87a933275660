"""FastAPI: one call to set up, and schedulers, invokers and services through `Depends`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar, cast, get_origin

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, FastAPI
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp
from typing_extensions import TypeForm

from handloom.app import BaseApp
from handloom.asgi import ScopeMiddleware, lifespan
from handloom.asgi.exchange import Exchange
from handloom.dispatch.invokers import Caller
from handloom.dispatch.keys import key_of
from handloom.dispatch.scope import ScopeState
from handloom.errors import ConfigError
from handloom.jobs.enqueueing import BaseScheduler
from handloom.jobs.events import Publisher
from handloom.jobs.scope import BaseScope, public_scope
from handloom.jobs.wiring import Wiring
from handloom.worker.options import WorkerOptions

__all__ = ["Inject", "provide", "setup"]

T = TypeVar("T")

_CALLERS = (BaseScheduler, Caller)


def setup(api: FastAPI, app: BaseApp, *, worker: bool | WorkerOptions = False) -> None:
    """Give each request a scope, and add `handloom.asgi.lifespan` to the API's own."""
    ours, theirs = lifespan(app, worker=worker), api.router.lifespan_context
    build = api.build_middleware_stack

    # Theirs is outside, since jobs may need what it sets up until the last of them has ended.
    @asynccontextmanager
    async def both(application: FastAPI) -> AsyncIterator[Any]:
        async with theirs(application) as state, ours():
            yield state

    # Added last, ours is outermost, so any of the API's middleware can set the scope's tenant.
    def build_with_scope() -> ASGIApp:
        api.add_middleware(ScopeMiddleware, handloom=app)
        try:
            return build()
        finally:
            del api.user_middleware[0]

    api.router.lifespan_context = both
    api.build_middleware_stack = build_with_scope  # type: ignore[method-assign]


def provide(wanted: TypeForm[T], /) -> Callable[[HTTPConnection], Awaitable[T]]:
    """Return the dependency that takes `wanted` from the request's scope.

    That is a generated scheduler or invoker, a service, or the generated `Scope` or `App`. The
    same type gives the same function, which makes it a key for `dependency_overrides`.
    """
    return _dependency(cast("Any", wanted))


@cache
def _dependency(wanted: Any) -> Callable[[HTTPConnection], Awaitable[Any]]:
    if _is_one_of(get_origin(wanted), *_CALLERS):
        raise ConfigError(
            f"a route cannot ask for {wanted}; use the job's or handler's own class "
            "from generated.schedulers or generated.invokers"
        )

    async def dependency(connection: HTTPConnection) -> Any:
        exchange: Exchange | None = connection.scope.get("handloom.exchange")
        if exchange is None:
            raise ConfigError("this request has no scope; call handloom.fastapi.setup(api, app)")
        exchange.dependents.begin(connection.scope)
        scope: ScopeState[Wiring] = exchange.scope
        if _is_one_of(wanted, *_CALLERS):
            return wanted(scope.wiring, scope)
        if get_origin(wanted) is Publisher:
            return Publisher(scope.wiring, scope)
        if _is_one_of(wanted, BaseScope):
            return public_scope(scope)
        if _is_one_of(wanted, BaseApp):
            return scope.wiring.app
        if exchange.has_sync_route() and _may_block(scope, wanted):
            # Outside the routes' limit on threads: while this waits for a pool's connection, the
            # request that has one may still need a thread to finish on.
            return await to_thread.run_sync(
                scope.wiring.get, scope, wanted, limiter=CapacityLimiter(1)
            )
        return await scope.wiring.aget(scope, wanted)

    return dependency


def _may_block(scope: ScopeState[Wiring], service: Any) -> bool:
    key = key_of(service)
    return key not in scope.instances and not scope.wiring.registry.provider(key).is_async


def _is_one_of(kind: object, *bases: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, bases)


if TYPE_CHECKING:
    Inject: TypeAlias = Annotated[T, "from the request's scope"]
else:

    class Inject:
        """`Inject[X]` is `Annotated[X, Depends(provide(X))]`."""

        def __class_getitem__(cls, wanted):
            return Annotated[wanted, Depends(provide(wanted))]
