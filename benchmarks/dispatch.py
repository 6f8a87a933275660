"""A direct call: a new scope, three services, two behaviors and the handler."""

import asyncio
import importlib
import time
from contextlib import contextmanager

import diwire
import wireup

from benchmarks.harness import compare, generated_project

CALLS = 50_000

SOURCE = """
from typing import TypeVar
import attrs
from handloom import Behavior, Injected, Next, SyncNext, handler, service

Req = TypeVar("Req")
Res = TypeVar("Res")

@service
class Session:
    pass

@service
@attrs.define
class Users:
    session: Session

@service
class Tenant:
    pass

@attrs.define
class Authorize(Behavior[Req, Res]):
    tenant: Tenant

    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        return await next(request)

    def handle_sync(self, request: Req, next: SyncNext[Req, Res]) -> Res:
        return next(request)

class Log(Behavior[Req, Res]):
    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        return await next(request)

    def handle_sync(self, request: Req, next: SyncNext[Req, Res]) -> Res:
        return next(request)

@handler
@attrs.define
class GetUser:
    users: Users
    tenant: Tenant

    async def handle(self, request: int) -> int:
        return request

@handler
@attrs.define
class FindUser:
    users: Users
    tenant: Tenant

    def handle(self, request: int) -> int:
        return request

@attrs.define
class Query:
    id: int

@handler
@attrs.define
class AsClass:
    users: Users
    tenant: Tenant

    def handle(self, request: Query) -> int:
        return request.id

@handler
def as_function(id: int, users: Injected[Users], tenant: Injected[Tenant]) -> int:
    return id
"""


def async_calls(app, code, classes):
    diwire_container, Log, Authorize = compiled_diwire(code)
    wireup_container = wireup.create_async_container(injectables=classes)

    async def handloom(request):
        return await app.handlers.get_user(request)

    async def by_hand(request):
        tenant = code.Tenant()
        log, authorize = code.Log(), code.Authorize(tenant)
        handler = code.GetUser(code.Users(code.Session()), tenant)
        return await log.handle(request, lambda request: authorize.handle(request, handler.handle))

    async def by_wireup(request):
        async with wireup_container.enter_scope() as scope:
            log, inner = await scope.get(code.Log), await scope.get(code.Authorize)
            handler = await scope.get(code.GetUser)
            return await log.handle(request, lambda r: inner.handle(r, handler.handle))

    async def by_diwire(request):
        with diwire_container.enter_scope() as scope:
            log, inner = scope.resolve(Log), scope.resolve(Authorize)
            handler = scope.resolve(code.GetUser)
            return await log.handle(request, lambda r: inner.handle(r, handler.handle))

    def timed(call):
        async def run():
            start = time.perf_counter()
            for number in range(CALLS):
                assert await call(number) == number
            return (time.perf_counter() - start) / CALLS * 1e6

        return lambda: asyncio.run(run())

    return {
        "handloom": timed(handloom),
        "diwire": timed(by_diwire),
        "wireup": timed(by_wireup),
        "by hand, with no scope": timed(by_hand),
    }


def sync_calls(app, code, classes):
    diwire_container, Log, Authorize = compiled_diwire(code)
    wireup_container = wireup.create_sync_container(injectables=classes)

    def by_wireup(request):
        with wireup_container.enter_scope() as scope:
            log, inner = scope.get(code.Log), scope.get(code.Authorize)
            handler = scope.get(code.FindUser)
            return log.handle_sync(request, lambda r: inner.handle_sync(r, handler.handle))

    def by_diwire(request):
        with diwire_container.enter_scope() as scope:
            log, inner = scope.resolve(Log), scope.resolve(Authorize)
            handler = scope.resolve(code.FindUser)
            return log.handle_sync(request, lambda r: inner.handle_sync(r, handler.handle))

    return {
        "handloom": timed_sync(lambda request: app.handlers.find_user(request)),
        "diwire": timed_sync(by_diwire),
        "wireup": timed_sync(by_wireup),
    }


def timed_sync(call):
    def run():
        start = time.perf_counter()
        for number in range(CALLS):
            assert call(number) == number
        return (time.perf_counter() - start) / CALLS * 1e6

    return run


def ways_to_declare(app, code):
    return {
        "function": timed_sync(lambda number: app.handlers.as_function(number)),
        "class": timed_sync(lambda number: app.handlers.as_class(code.Query(number))),
    }


def compiled_diwire(code):
    """At its fastest: with no locks, and no scope that nested calls could find."""

    # It would take a slower way to a class that has open type variables.
    class Log(code.Log[int, int]):
        __slots__ = ()

    class Authorize(code.Authorize[int, int]):
        __slots__ = ()

    container = diwire.Container(
        lock_mode=diwire.LockMode.NONE,
        missing_policy=diwire.MissingPolicy.ERROR,
        dependency_registration_policy=diwire.DependencyRegistrationPolicy.IGNORE,
        use_resolver_context=False,
    )
    for cls in (code.Session, code.Users, code.Tenant, code.GetUser, code.FindUser, Log, Authorize):
        container.add(cls, scope=diwire.Scope.REQUEST, lifetime=diwire.Lifetime.SCOPED)
    container.compile()
    return container, Log, Authorize


@contextmanager
def project():
    """Give the generated app, and the module of its classes."""
    with generated_project("calls", SOURCE, behaviors=["calls.jobs.Log", "calls.jobs.Authorize"]):
        app = importlib.import_module("calls.generated").App()
        yield app, importlib.import_module("calls.jobs")


def main():
    with project() as (app, code):
        names = ("Session", "Users", "Tenant", "Log", "Authorize", "GetUser", "FindUser")
        classes = [wireup.injectable(lifetime="scoped")(getattr(code, name)) for name in names]
        compare("Direct call, async", async_calls(app, code, classes), unit="us")
        compare("Direct call, sync", sync_calls(app, code, classes), unit="us")
        compare("Direct call, by how it is declared", ways_to_declare(app, code), unit="us")


if __name__ == "__main__":
    main()
