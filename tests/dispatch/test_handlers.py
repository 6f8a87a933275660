import asyncio
from contextlib import aclosing

import pytest

from handloom import ScopeError

SOURCE = """
    from collections.abc import AsyncIterator, Iterator
    from dataclasses import dataclass
    import attrs
    from handloom import Invoker, JobDetails, SyncInvoker, handler, job, service
    from .generated import App
    from .generated.invokers import PingInvoker

    events = []

    class Session:
        pass

    @service
    def session() -> Iterator[Session]:
        events.append("open")
        try:
            yield Session()
        except Exception as error:
            events.append(f"rollback {error}")
        else:
            events.append("commit")

    @handler(tags=["read"])
    @attrs.define
    class GetUserHandler:
        @attrs.frozen
        class Query:
            id: int

        _session: Session

        async def handle(self, request: Query) -> tuple[int, Session]:
            if request.id < 0:
                raise LookupError("no such user")
            return request.id, self._session

    @dataclass(slots=True)
    @handler(name="math.double")
    class Double:
        session: Session

        def handle(self, request: int) -> int:
            return 2 * request

    @handler
    class Ping:
        async def handle(self) -> str:
            return "pong"

    @handler
    class Count:
        def __init__(self, app: App, *, session: Session) -> None:
            self.app = app
            self.session = session

        async def handle(self, request: float) -> AsyncIterator[bool]:
            try:
                for _ in range(int(request)):
                    yield self.app.current_scope().get(Session) is self.session
            finally:
                events.append("stream ended")

    @handler
    @attrs.define
    class Outer:
        session: Session
        get_user: Invoker[GetUserHandler.Query, tuple[int, Session]]
        double: SyncInvoker[int, int]
        ping: PingInvoker
        app: App

        async def handle(self) -> list[object]:
            query = GetUserHandler.Query(1)
            return [
                (await self.get_user(query))[1] is self.session,
                (await self.app.handlers.get_user(query))[1] is self.session,
                self.double(4),
                await self.ping(),
            ]

    @job
    @attrs.define
    class Either:
        details: JobDetails | None

        async def handle(self) -> bool:
            return self.details is None

    @job
    @attrs.define
    class OnlyQueued:
        details: JobDetails

        async def handle(self) -> None: ...
"""


@pytest.fixture(scope="module")
def project(make_project):
    return make_project({"code.py": SOURCE}).generate()


@pytest.fixture
def code(project):
    module = project.module("code")
    module.events.clear()
    return module


@pytest.fixture
def app(project):
    with project.App("memory://") as app:
        yield app


async def test_each_direct_call_has_a_scope_of_its_own(app, code):
    first = await app.handlers.get_user(code.GetUserHandler.Query(7))
    second = await app.handlers.get_user(code.GetUserHandler.Query(8))
    assert (first[0], second[0]) == (7, 8)
    assert first[1] is not second[1]
    assert code.events == ["open", "commit", "open", "commit"]


def test_a_sync_handler_needs_no_event_loop(app, code):
    assert app.handlers.math_double(21) == 42
    assert code.events == ["open", "commit"]


async def test_a_clean_up_sees_the_exception_but_cannot_swallow_it(app, code):
    with pytest.raises(LookupError):
        await app.handlers.get_user(code.GetUserHandler.Query(-1))
    assert code.events == ["open", "rollback no such user"]


async def test_nested_calls_share_their_callers_scope(app, code):
    assert await app.handlers.outer() == [True, True, 8, "pong"]
    assert code.events == ["open", "commit"]


async def test_calls_through_the_app_use_the_open_scope(app, code):
    async with app.scope() as scope:
        _, session = await app.handlers.get_user(code.GetUserHandler.Query(1))
        assert session is scope.get(code.Session)
        assert code.events == ["open"]
    assert app.current_scope() is None


async def test_another_apps_scope_is_not_shared(app, project, code):
    async with app.scope() as mine, project.App("memory://").scope():
        _, session = await app.handlers.get_user(code.GetUserHandler.Query(1))
        assert session is mine.get(code.Session)


async def test_a_task_that_outlives_its_scope_is_refused(app):
    async with app.scope() as scope:
        late = asyncio.create_task(app.handlers.ping())
    with pytest.raises(ScopeError, match="closed"):
        await late
    with pytest.raises(ScopeError, match="closed"):
        await scope.handlers.ping()


async def test_a_streams_scope_lasts_as_long_as_it_and_is_hidden_from_its_consumer(app, code):
    seen = [(item, app.current_scope()) async for item in app.handlers.count(2.0)]
    assert seen == [(True, None), (True, None)]
    assert code.events == ["open", "stream ended", "commit"]


async def test_a_stream_closed_early_ends_before_its_services(app, code):
    async with aclosing(app.handlers.count(5.0)) as items:
        await anext(items)
    assert code.events == ["open", "stream ended", "commit"]


async def test_a_stream_belongs_to_the_scope_that_asked_for_it(app, code):
    async with app.scope():
        read_elsewhere, read_late = app.handlers.count(1.0), app.handlers.count(1.0)
        async with app.scope():
            assert [item async for item in read_elsewhere] == [True]
        assert code.events == ["open", "stream ended"]
    with pytest.raises(ScopeError, match="closed"):
        await anext(read_late)


async def test_a_job_can_be_called_directly_if_it_can_do_without_its_details(app):
    assert await app.handlers.either() is True
    with pytest.raises(ScopeError, match=r"OnlyQueued.*JobDetails \| None"):
        await app.handlers.only_queued()


def test_only_jobs_have_schedulers(app):
    assert hasattr(app.jobs, "either")
    assert not hasattr(app.jobs, "ping")
