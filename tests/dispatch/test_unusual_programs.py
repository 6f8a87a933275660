"""Valid programs that are easily mistaken for stale ones, or that trip up generated code."""

import typing
from collections.abc import Callable

import pytest
from typing_extensions import TypeAliasType

from handloom import ConfigError

SOURCE = """
    import functools, threading, typing
    from collections.abc import AsyncIterator
    from typing import Annotated, Literal
    import attrs
    from typing_extensions import TypeAliasType
    from handloom import handler, service
    from library import Settings

    def unwrapped(function):
        def wrapper(*arguments):
            return function(*arguments)
        return wrapper

    def made_async(function):
        @functools.wraps(function)
        async def wrapper(*arguments):
            return function(*arguments)
        return wrapper

    Clock = typing.Callable[[], int]

    @service
    @unwrapped
    def clock() -> Clock:
        return lambda: 1

    @unwrapped
    @service
    def lock() -> threading.Lock:
        return threading.Lock()

    @service
    def modes() -> typing.Dict[Literal["r", "w"], typing.Optional[Annotated[int, "bits"]]]:
        return {"r": 4}

    Tree = TypeAliasType("Tree", "int | list[Branch]")
    Branch = TypeAliasType("Branch", "dict[str, Tree]")

    @service
    def tree() -> Tree:
        return 7

    @service
    class Config(Settings):
        pass

    @handler
    @attrs.define
    class Wrapped:
        clock: Clock
        lock: threading.Lock
        config: Config

        @unwrapped
        async def handle(self, request: int) -> int:
            return request + self.clock()

    @handler
    class HandsOn:
        def handle(self) -> AsyncIterator[int]:
            return self.items()

        async def items(self):
            yield 1

    @handler(name="Member")
    class Größe:
        def handle(self) -> int:
            return 1

    @handler(name="import")
    class Import:
        def handle(self) -> int:
            return 2
"""

# As in pydantic's BaseSettings, the constructor that runs has options that its stub leaves out.
LIBRARY = {
    "library.py": "class Settings:\n    def __init__(self, _env_file: str = '') -> None: ...\n",
    "library.pyi": "class Settings:\n    def __init__(self) -> None: ...\n",
}

NEVER_AWAITED = """
    from handloom import handler
    from .code import made_async

    @handler
    class NeverAwaited:
        @made_async
        def handle(self) -> None: ...
"""

TOO_EARLY = """
    from handloom import handler
    from .generated import App

    early = App().handlers.late

    @handler
    class Late:
        def handle(self) -> None: ...
"""


@pytest.fixture(scope="module")
def project(make_project):
    project = make_project({"code.py": SOURCE, "never.py": NEVER_AWAITED, "early.py": TOO_EARLY})
    for name, text in LIBRARY.items():
        (project.root / name).write_text(text)
    project.generate().module("code")
    return project


async def test_decorators_and_libraries_that_hide_a_signature_are_not_staleness(project):
    assert await project.App().handlers.wrapped(1) == 2


async def test_a_plain_method_may_hand_on_a_stream(project):
    assert [item async for item in project.App().handlers.hands_on()] == [1]


def test_a_handler_may_be_named_like_a_keyword_or_an_import_of_ours(project):
    handlers = project.App().handlers
    assert (handlers.Member(), handlers.import_()) == (1, 2)


def test_a_service_is_found_by_any_spelling_of_its_type(project):
    written = typing.get_type_hints(project.module("code").modes, include_extras=True)["return"]
    with project.App().scope() as scope:
        assert scope.get(written) == {"r": 4}
        assert scope.get(project.module("code").Tree) == 7
        assert scope.get(typing.Annotated[Callable[[], int], "clock"])() == 1


@pytest.mark.parametrize(
    "spelling", [typing.Callable[[], int], TypeAliasType("Clock", Callable[[], int])]
)
async def test_an_override_applies_by_any_spelling_of_its_type(project, spelling):
    app = project.App(overrides={spelling: lambda: 10})
    assert await app.handlers.wrapped(1) == 11
    async with app.scope({spelling: lambda: 20}):
        assert await app.handlers.wrapped(1) == 21


def test_a_sync_handler_that_a_decorator_makes_async_is_refused(project):
    with pytest.raises(ConfigError, match="nobody would await"):
        project.App().handlers.never_awaited()


def test_using_a_handler_before_it_is_defined_is_not_called_staleness(project):
    """This is also the canary for importlib's private `_initializing`."""
    with pytest.raises(ConfigError, match="early uses a handler"):
        project.module("early")


STAND_INS = """
    from typing import TYPE_CHECKING, Any
    import attrs
    from handloom import ContextExtractor, Data, Injected, job, service, uses_context

    if TYPE_CHECKING:
        from .mail import Mailer
        Id = int
    else:
        Mailer = Id = Any

    @service
    class Outbox:
        def __init__(self, mailer: Mailer) -> None:
            self.mailer = mailer

    @service
    def blocked() -> list[Id]:
        return [3]

    class Tenant(ContextExtractor[Id], key="tenant"):
        def capture(self) -> Id: return 1
        def restore(self, snapshot: Id) -> None: ...

    @job
    @attrs.define
    class Send:
        mailer: Mailer
        to: Data[Id] = 1
        def handle(self) -> str:
            return f"{type(self.mailer).__name__} {self.to}"

    @job
    @uses_context(Tenant)
    def resend(outbox: Injected[Outbox], ids: Injected[list[int]], to: Data[Id] = 2) -> str:
        return f"{type(outbox.mailer).__name__} {to} {ids}"
"""


def test_a_name_with_a_stand_in_at_run_time_is_not_stale(make_project):
    mail = "from handloom import service\n@service\nclass Mailer: ..."
    with make_project({"jobs.py": STAND_INS, "mail.py": mail}).generate().App("memory://") as app:
        handles = [app.jobs.send.enqueue_sync(), app.jobs.resend.enqueue_sync()]
        app.worker().drain_sync()
        assert [each.result_sync(timeout=1) for each in handles] == ["Mailer 1", "Mailer 2 [3]"]
