import pytest

from handloom import StaleCodeError, handler
from handloom.staleness.comparer import expect
from handloom.staleness.components import HandlerSpec

SOURCE = """
    from __future__ import annotations
    from collections.abc import Iterator
    from typing import TYPE_CHECKING, Generic, Optional, TypeVar
    import attrs
    from handloom import Behavior, ContextExtractor, Next, Scheduler, job, service
    from handloom import uses_behaviors, uses_context

    if TYPE_CHECKING:
        from decimal import Decimal as Money

    Req = TypeVar("Req")
    Res = TypeVar("Res")

    class Session: ...
    class Other: ...

    @service(lifetime="scoped")
    def session() -> Iterator[Session]:
        yield Session()

    class Box(Generic[Req]): ...

    @service
    def box() -> Box[int]:
        return Box()

    @service
    class Mailer:
        def __init__(self, session: Session, box: Box[int], again: Scheduler[Welcome]) -> None: ...

    @service
    class Locale(ContextExtractor[str], key="locale"):
        def capture(self) -> None: ...
        def restore(self, snapshot: str) -> None: ...

    class Audit(Behavior[Req, Res]):
        async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
            return await next(request)

    class Restricted: ...
    Command = TypeVar("Command", bound=Restricted)

    class Authorize(Behavior[Command, Res]):
        async def handle(self, request: Command, next: Next[Command, Res]) -> Res:
            raise PermissionError

    @attrs.frozen
    class Welcome:
        user: int = 1

    @job(max_attempts=2)
    @uses_context(Locale)
    @uses_behaviors(Audit)
    @attrs.define
    class Greet:
        mailer: Mailer

        async def handle(self, request: Welcome) -> Optional[Money]: ...
"""

EDITS = [
    ("user: int = 1", "user: int = 1\n    template: str = 'v2'", "Welcome"),
    ("user: int = 1", "user: str = '1'", "Welcome"),
    ("@uses_context(Locale)\n", "", "extractors of .*Greet"),
    ("@uses_context(Locale)", "@uses_context(Locale, required=True)", "extractors of .*Greet"),
    ("@uses_behaviors(Audit)\n", "", "behaviors of .*Greet"),
    ("@uses_behaviors(Audit)", "@uses_behaviors(Audit, replace=True)", "behaviors of .*Greet"),
    ("max_attempts=2", "name='hello'", "name of .*Greet"),
    ("mailer: Mailer", "mailer: Session", "dependencies of .*Greet"),
    ("mailer: Mailer", "mailer: Mailer\n    other: Session | None = None", "dependencies of"),
    ("request: Welcome", "request: Other", "request of .*Greet"),
    (", request: Welcome", "", "request of .*Greet"),
    ("Optional[Money]", "Other", "response of .*Greet"),
    ("async def handle(self, request: W", "def handle(self, request: W", "Greet"),
    ('key="locale"', 'key="language"', "key of .*Locale"),
    ("ContextExtractor[str]", "ContextExtractor[int]", "snapshot of .*Locale"),
    ("def restore", "async def restore", "restore.. of .*Locale"),
    ("@service\nclass Mailer", "@service(provides=Other)\nclass Mailer", "provided type of"),
    ("def box", "async def box", "kind of .*box"),
    ("@job(max_attempts=2)", "", "decorator of .*Greet"),
    ('"scoped"', '"singleton"', "lifetime of .*session"),
    ("Iterator[Session]", "Iterator[Other]", "return type of .*session"),
    ("self, session: Session", "self", "dependencies of .*Mailer"),
    ("box: Box[int]", "box: Box[str]", "dependencies of .*Mailer"),
    ("Scheduler[Welcome]", "Scheduler[Other]", "dependencies of .*Mailer"),
    ("class Welcome:", "class Welcome(Restricted):", "match with Authorize of .*Greet"),
    ("Behavior[Command, Res]", "Behavior[Req, Res]", "match with Authorize of .*Greet"),
    ("Audit(Behavior[Req, Res])", "Audit(Behavior[Other, Res])", "match with Audit of .*Greet"),
    ("class Greet", "class Salute", "Greet"),
]


@pytest.fixture
def project(make_project):
    return make_project({"code.py": SOURCE}, behaviors=["code.Authorize"]).generate()


@pytest.mark.parametrize(("old", "new", "named"), EDITS)
async def test_an_edit_without_regenerating_stops_producers_and_workers(project, old, new, named):
    project.edit("code.py", old, new)
    async with project.App("memory://") as app:
        with pytest.raises(StaleCodeError, match=f"{named}.*`handloom generate`"):
            await app.jobs.greet.enqueue(project.module("code").Welcome())
        with pytest.raises(StaleCodeError, match=named):
            await app.worker().drain()
        assert sum((await app.admin.counts()).values()) == 0


GUARDED = """
    from __future__ import annotations
    from typing import TYPE_CHECKING, Any, TypeVar
    import httpx, pydantic
    from handloom import Behavior, Data, Injected, handler, job, service

    if TYPE_CHECKING:
        from decimal import Decimal
        from fractions import Fraction
        from .rules import Owned

    Req = TypeVar("Req", bound="Owned")

    class Auth(Behavior[Req, Any]):
        def handle_sync(self, request, next):
            raise PermissionError

    class Note(pydantic.BaseModel):
        text: str = ""

    @service
    class Mailer: ...

    @handler
    class Delete:
        def handle(self, request: Note) -> None: ...

    @handler
    class Proxy:
        def handle(self, request: httpx.Headers) -> None: ...

    @job
    def export(price: Decimal, mailer: Injected[Mailer], size: Data[int] = 1, top: int = 1) -> None:
        ...
"""
RULES = """
    from typing import Protocol

    class Owned(Protocol):
        url: object
"""
GUARDED_EDITS = [
    ("code.py", 'text: str = ""', "url: str", "match with Auth of .*Delete"),
    ("code.py", "httpx.Headers", "httpx.Request", "match with Auth of .*Proxy"),
    ("rules.py", "url: object", "price: object", "match with Auth of .*export"),
    ("code.py", "Injected[Mailer]", "Mailer", "Injected parameters of .*export"),
    ("code.py", "top: int", "top: Injected[int]", "Injected parameters of .*export"),
    ("code.py", "Data[int]", "int", "Data parameters of .*export"),
    ("code.py", "top: int", "top: Data[int]", "Data parameters of .*export"),
    ("code.py", "price: Decimal", "price: Fraction", "parameters of .*export"),
]


def test_a_new_match_or_mark_is_stale(make_project):
    def load():
        project.forget()
        registry = project.App("memory://")._wiring.registry
        return [registry.handler(name) for name in ("delete", "proxy", "export")]

    files = {"code.py": GUARDED, "rules.py": RULES}
    project = make_project(files, behaviors=["code.Auth"]).generate()
    load()
    for number, (file, old, new, named) in enumerate(GUARDED_EDITS, 1):
        # Python takes a file of the same size and second for the one that it has compiled.
        project.write({name: text + "    #" * 20 * number for name, text in files.items()})
        project.edit(file, old, new)
        with pytest.raises(StaleCodeError, match=named):
            load()


async def test_a_changed_app_wide_list_is_stale(project):
    project.configure(behaviors=["code.Audit"])
    with pytest.raises(StaleCodeError, match=r"`behaviors` in pyproject\.toml"):
        await project.App("memory://").handlers.greet(project.module("code").Welcome())


async def test_policy_and_spelling_may_change_freely(project):
    project.edit("code.py", "max_attempts=2", "max_attempts=9, timeout='1m'")
    project.edit("code.py", "Optional[Money]", "None | Money")
    async with project.App("memory://") as app:
        handle = await app.jobs.greet.enqueue(project.module("code").Welcome())
        await app.worker().drain()
        assert (await app.admin.get(handle.id)).state == "succeeded"


@handler
async def send_welcome(user: int, *, template: str) -> bool: ...


@pytest.mark.parametrize(
    ("seen", "named"),
    [
        ({"name": "send"}, "name"),
        ({"kind": "sync"}, "kind"),
        ({"response": str}, "response"),
        ({"context": [object]}, "extractors"),
        ({"parameters": {"user": str, "template": str}}, "parameters"),
    ],
)
def test_a_handler_spec_describes_a_function_too(seen, named):
    parameters = {"user": int, "template": str}
    today = {"name": "send-welcome", "kind": "async", "response": bool, "parameters": parameters}
    expect(send_welcome, HandlerSpec(**today))
    with pytest.raises(StaleCodeError, match=f"{named}.* of .*send_welcome"):
        expect(send_welcome, HandlerSpec(**today | seen))
