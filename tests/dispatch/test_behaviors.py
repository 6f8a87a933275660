from contextlib import aclosing

import pytest

SOURCE = """
    from collections.abc import AsyncIterator
    from typing import Generic, Protocol, TypeVar
    import attrs
    from handloom import (
        Behavior, HandlerInfo, Invoker, Next, StreamNext, SyncNext,
        compose, handler, job, service, uses_behaviors,
    )

    events = []
    Req = TypeVar("Req")
    Res = TypeVar("Res")

    class HasOwner(Protocol):
        @property
        def owner(self) -> str: ...

    @attrs.frozen
    class Command:
        pass

    @attrs.frozen
    class Rename(Command):
        owner: str

    Owned = TypeVar("Owned", bound=HasOwner)
    AnyCommand = TypeVar("AnyCommand", bound=Command)

    @attrs.define
    class Trace(Behavior[Req, Res]):
        info: HandlerInfo

        def note(self, request):
            events.append(f"trace {self.info.name}{' nested' * self.info.nested}")

        async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
            self.note(request)
            return await next(request)

        def handle_sync(self, request: Req, next: SyncNext[Req, Res]) -> Res:
            self.note(request)
            return next(request)

        async def handle_stream(
            self, request: Req, next: StreamNext[Req, Res]
        ) -> AsyncIterator[Res]:
            self.note(request)
            async for item in next(request):
                yield item

    class Authorize(Behavior[Owned, Res]):
        async def handle(self, request: Owned, next: Next[Owned, Res]) -> Res:
            events.append(f"authorize {request.owner}")
            return await next(request)

    class Validator(Generic[Req]):
        pass

    @service
    def rename_validator() -> Validator[Rename]:
        return Validator()

    @attrs.define
    class Validate(Behavior[AnyCommand, Res]):
        validator: Validator[AnyCommand]

        async def handle(self, request: AnyCommand, next: Next[AnyCommand, Res]) -> Res:
            events.append("validate")
            return await next(request)

    class Shout(Behavior[Req, str]):
        async def handle(self, request: Req, next: Next[Req, str]) -> str:
            events.append("shout")
            return (await next(request)).upper()

    class Sign(Behavior[Req, str]):
        async def handle(self, request: Req, next: Next[Req, str]) -> str:
            return f"{await next(request)} (signed)"

    loud = compose(uses_behaviors(Sign), uses_behaviors(Shout))

    @job
    @loud
    class DoRename:
        async def handle(self, request: Rename) -> str:
            events.append("handle")
            return request.owner

    @handler
    @uses_behaviors(Shout, replace=True)
    class Alone:
        async def handle(self) -> str:
            return "alone"

    @handler
    @attrs.define
    class Outer:
        rename: Invoker[Rename, str]

        async def handle(self) -> None:
            await self.rename(Rename("x"))

    @handler
    class Add:
        def handle(self, request: int) -> int:
            return request + 1

    @handler
    class Digits:
        async def handle(self) -> AsyncIterator[int]:
            try:
                for digit in range(3):
                    yield digit
            finally:
                events.append("closed")
"""

RENAME = ["trace do-rename", "authorize acme", "validate", "shout", "handle"]


@pytest.fixture(scope="module")
def project(make_project):
    behaviors = ["code.Trace", "code.Authorize", "code.Validate"]
    return make_project({"code.py": SOURCE}, behaviors=behaviors).generate()


@pytest.fixture
def code(project):
    module = project.module("code")
    module.events.clear()
    return module


@pytest.fixture
async def app(project):
    async with project.App("memory://") as app:
        yield app


async def test_the_first_listed_is_outermost_and_a_handlers_own_come_inside(app, code):
    assert await app.handlers.do_rename(code.Rename("acme")) == "ACME (signed)"
    assert code.events == RENAME


async def test_a_job_goes_through_the_pipeline_of_a_direct_call(app, code):
    handle = await app.jobs.do_rename.enqueue(code.Rename("acme"))
    await app.worker().drain()
    assert await handle.result() == "ACME (signed)"
    assert code.events == RENAME


async def test_a_behavior_whose_bound_is_not_met_is_left_out(app, code):
    assert app.handlers.add(1) == 2
    assert code.events == ["trace add"]


async def test_replace_drops_the_app_wide_behaviors(app, code):
    assert await app.handlers.alone() == "ALONE"
    assert code.events == ["shout"]


async def test_a_behavior_can_tell_that_its_call_is_nested(app, code):
    async with app.scope():
        await app.handlers.outer()
        await app.handlers.do_rename(code.Rename("x"))
    traces = [event for event in code.events if event.startswith("trace")]
    assert traces == ["trace outer", "trace do-rename nested", "trace do-rename"]


async def test_closing_a_stream_reaches_the_handler_through_its_behaviors(app, code):
    assert [digit async for digit in app.handlers.digits()] == [0, 1, 2]
    async with aclosing(app.handlers.digits()) as digits:
        await anext(digits)
    assert code.events == ["trace digits", "closed"] * 2
