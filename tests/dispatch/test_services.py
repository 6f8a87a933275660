import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from handloom import ScopeError
from handloom_codegen.diagnostics import BuildError

SOURCE = """
    import asyncio, threading, time
    from collections.abc import AsyncIterator, Iterator
    from typing import Generic, NewType, Protocol, TypeVar
    import attrs
    from handloom import handler, service
    from .generated import App

    events = []
    both_building = threading.Barrier(2)
    T = TypeVar("T")

    class Mailer(Protocol):
        def send(self) -> str: ...

    @service(provides=Mailer)
    class Smtp:
        def send(self) -> str:
            return "smtp"

    class Db:
        pass

    Primary = NewType("Primary", Db)
    Replica = NewType("Replica", Db)

    @service
    def primary() -> Iterator[Primary]:
        try:
            yield Primary(Db())
        except Exception as error:
            events.append(f"primary saw {error}")
            raise
        events.append("primary closed")

    @service
    async def replica(primary: Primary) -> AsyncIterator[Replica]:
        await asyncio.sleep(0)
        yield Replica(Db())
        events.append("replica closed")

    class Commit:
        pass

    @service
    def commit(primary: Primary) -> Iterator[Commit]:
        yield Commit()
        raise OSError("a failed commit")

    @service(lifetime="singleton")
    class Config:
        def __init__(self, retries: int = 3) -> None:
            events.append("config")
            self.retries = retries
            time.sleep(0.02)

    @attrs.define
    class Pool:
        config: Config

    @service(lifetime="singleton")
    async def pool(config: Config) -> AsyncIterator[Pool]:
        events.append("pool")
        await asyncio.sleep(0.02)
        try:
            yield Pool(config)
        finally:
            events.append("pool closed")

    @attrs.define
    class Box(Generic[T]):
        content: T

    @service
    def number() -> Box[int]:
        return Box(1)

    @service
    def text() -> Box[str]:
        return Box("a")

    class Flusher:
        pass

    @service(lifetime="singleton")
    def flusher(app: App) -> Flusher:
        events.append(app.current_scope())
        return Flusher()

    @service
    class Basket:
        def __init__(self) -> None:
            both_building.wait(30)

    @handler
    @attrs.define
    class Send:
        mailer: Mailer
        box: Box[str]
        copies: int = 2
        config: Config | None = None

        def handle(self) -> list[object]:
            return [self.mailer.send(), self.box.content, self.copies, self.config.retries]

    @handler
    @attrs.define
    class Save:
        commit: Commit

        async def handle(self) -> str:
            return "saved"
"""


@pytest.fixture(scope="module")
def project(make_project):
    return make_project({"code.py": SOURCE}).generate()


@pytest.fixture
def code(project):
    module = project.module("code")
    module.events.clear()
    return module


class Fake:
    def send(self):
        return "fake"


def test_parameters_get_their_providers_or_keep_their_defaults(project):
    assert project.App().handlers.send() == ["smtp", "a", 2, 3]


def test_a_class_and_the_protocol_it_provides_are_one_instance(project, code):
    with project.App().scope() as scope:
        assert scope.get(code.Mailer) is scope.get(code.Smtp)
        assert scope.get(code.Box[int]).content == 1


def test_overrides_apply_to_an_app_or_to_one_scope(project, code):
    assert project.App(overrides={code.Mailer: Fake()}).handlers.send()[0] == "fake"
    app = project.App()
    with app.scope({code.Mailer: Fake()}):
        assert app.handlers.send()[0] == "fake"
    assert app.handlers.send()[0] == "smtp"


async def test_a_singleton_never_keeps_what_one_scope_supplied(project, code):
    async with project.App() as app, app.scope({code.Config: "this scope's"}) as scope:
        assert isinstance((await scope.aget(code.Pool)).config, code.Config)


async def test_clean_ups_run_in_reverse_order(project, code):
    async with project.App().scope() as scope:
        first, second = await asyncio.gather(scope.aget(code.Replica), scope.aget(code.Replica))
        assert first is second is not scope.get(code.Primary)
    assert code.events == ["replica closed", "primary closed"]


async def test_a_clean_up_that_raises_fails_the_call_and_is_seen_by_the_rest(project, code):
    with pytest.raises(OSError, match="a failed commit"):
        await project.App().handlers.save()
    assert code.events == ["primary saw a failed commit"]


async def test_a_singleton_is_built_once_for_many_tasks_and_closed_with_the_app(project, code):
    async with project.App() as app:
        pools = await asyncio.gather(*(app.scope().aget(code.Pool) for _ in range(20)))
        assert len(set(map(id, pools))) == 1
        assert code.events == ["config", "pool"]
    assert code.events == ["config", "pool", "pool closed"]


def test_a_singleton_is_built_once_for_many_threads_and_outlives_their_loops(project, code):
    with project.App() as app, ThreadPoolExecutor(8) as threads:
        configs = list(threads.map(lambda _: app.scope().get(code.Config), range(8)))
        pools = list(threads.map(lambda _: asyncio.run(app.scope().aget(code.Pool)), range(8)))
        assert len(set(map(id, configs))) == len(set(map(id, pools))) == 1
        assert code.events == ["config", "pool"]
    assert code.events == ["config", "pool", "pool closed"]


async def test_cancelling_the_task_that_builds_a_singleton_leaves_it_to_the_next(project, code):
    async with project.App() as app:
        first, second = (asyncio.create_task(app.scope().aget(code.Pool)) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        assert isinstance(await second, code.Pool)


def test_a_singleton_is_built_outside_the_scope_that_first_asks(project, code):
    with project.App().scope() as scope:
        scope.get(code.Flusher)
        assert code.events == [None]
        assert scope.app.current_scope() is scope


def test_threads_that_share_a_scope_share_its_services(project, code):
    with project.App().scope() as scope, ThreadPoolExecutor(2) as threads:
        first, second = threads.map(scope.get, [code.Basket] * 2)
    assert first is second


async def test_a_factory_that_outlasts_its_scope_is_still_cleaned_up(project, code):
    async with project.App() as app:
        late = asyncio.create_task(app.scope().aget(code.Pool))
        await asyncio.sleep(0)
    with pytest.raises(ScopeError, match="closed"):
        await late
    assert code.events == ["config", "pool", "pool closed"]


def test_get_says_why_it_cannot_supply_a_service(project, code):
    with project.App().scope() as scope:
        with pytest.raises(ScopeError, match=r"await scope.aget\(Pool\)"):
            scope.get(code.Pool)
        with pytest.raises(ScopeError, match="nothing provides Db"):
            scope.get(code.Db)


BROKEN = """
    from __future__ import annotations
    import attrs
    from handloom import Invoker, JobDetails, JobMiddleware, Scheduler, handler, job, service

    class Unknown: ...
    class Twice: ...
    class Remote: ...

    @service
    @attrs.define
    class Repo:
        unknown: Unknown

    @service
    def one() -> Twice: ...

    @service
    def two() -> Twice: ...

    @service
    @attrs.define
    class Hen:
        egg: Egg

    @service
    @attrs.define
    class Egg:
        hen: Hen

    @service
    class Scoped: ...

    @service(lifetime="singleton")
    @attrs.define
    class Cache:
        scoped: Scoped

    @attrs.define
    class Wrap(JobMiddleware):
        scoped: Scoped
        async def invoke(self, execution, next): ...

    @service
    async def remote() -> Remote: ...

    @service
    @attrs.define
    class Client:
        remote: Remote

    @handler
    @attrs.define
    class Report:
        repo: Repo
        client: Client
        details: JobDetails
        nobody: Scheduler[bytes]
        either: Scheduler[int]
        sync: Invoker[str, None]
        def handle(self, request: str) -> None: ...

    @service
    class Positional:
        def __init__(self, size: int = 1, scoped: Scoped | None = None, /) -> None: ...

    @job
    class First:
        def handle(self, request: int) -> None: ...

    @job
    class Second:
        def handle(self, request: int) -> None: ...
"""


@pytest.fixture(scope="module")
def findings(make_project):
    with pytest.raises(BuildError) as failure:
        make_project({"code.py": BROKEN}, middleware=["code.Wrap"]).generate()
    return failure.value.findings


@pytest.mark.parametrize(
    ("code_", "text"),
    [
        ("missing-provider", "Report -> Repo -> Unknown"),
        ("ambiguous-provider", "Twice is provided by both"),
        ("cycle", "Egg -> Hen -> Egg"),
        ("lifetime", "Cache -> Scoped"),
        ("lifetime", "Wrap -> Scoped"),
        ("async-dependency", "Report -> Client -> Remote from remote()"),
        ("missing-provider", "Report -> JobDetails"),
        ("missing-provider", "no job takes bytes"),
        ("ambiguous-provider", "FirstScheduler or SecondScheduler"),
        ("missing-provider", "called by a SyncInvoker"),
        ("constructor", "scoped of Positional can only be passed by position"),
    ],
)
def test_one_run_reports_every_wiring_error_with_its_chain(findings, code_, text):
    assert len(findings) == 11
    assert [each.code for each in findings if text in each.message] == [f"handloom-{code_}"]
