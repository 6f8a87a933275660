"""Which behaviors wrap which handlers, and what the app-wide lists must hold."""

import pytest

from handloom.staleness.selection import surely_matches, surely_misses
from handloom.staleness.subtyping import Reader
from handloom_codegen.diagnostics import BuildError
from handloom_codegen.generate import load_plan

PRELUDE = """
from collections.abc import Awaitable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, NewType, Protocol, TypeVar
from handloom import Behavior, JobListener, compose, handler, uses_behaviors

T = TypeVar("T")

class Command: ...
class Cancel(Command): ...
class Page(Generic[T]): ...
class Numbers(Page[int]): ...
OrderId = NewType("OrderId", int)

class Owned(Protocol):
    owner: str

class Node(Protocol):
    def parent(self) -> "Node | None": ...

class Locking(Protocol):
    def lock(self) -> AbstractContextManager[None]: ...

@dataclass
class ByField:
    owner: str

class ByInheritance(ByField): ...

class ByProperty:
    @property
    def owner(self) -> str: ...

class ByAssignment:
    def __init__(self): self.owner = "ann"

@dataclass
class ByNumber:
    owner: int

class ByClass:
    owner: ClassVar[str] = "ann"

class ByMethod:
    def owner(self) -> str: ...

class Boxed(Generic[T]):
    owner: T

class ByArgument(Boxed[str]): ...

class ByMagic: ...
ByMagic.owner = "ann"

class Loads(Protocol[T]):
    async def load(self) -> T: ...

class Later:
    def load(self) -> Awaitable[bool]: ...

class AtOnce:
    def load(self) -> int: ...

class Folder:
    def parent(self) -> "Folder | None": ...
    def __len__(self) -> int: ...
    @contextmanager
    def lock(self) -> Iterator[None]: yield

class Wraps:
    def handle_sync(self, request, next): ...
"""


@pytest.mark.parametrize(
    ("variable", "pattern", "matching", "others"),
    [
        ("", "Command", ["Command", "Annotated[Command, 1]"], ["Cancel", "Command | None", "int"]),
        ("", "None", [None], ["int"]),
        ("", "Any", ["int", None], []),
        ("", "Req", ["int", "Cancel", None], []),
        ("", "int | str", ["str | int"], ["int", "int | str | None"]),
        ("", "list[Req]", ["list[int]"], ["set[int]", "int"]),
        ("", "Req | None", ["int | None", "None | int | str"], ["int"]),
        ("", "tuple[Req, Req]", ["tuple[int, int]"], ["tuple[int, str]", "tuple[int]"]),
        ("bound=Command", "Req", ["Cancel", "Cancel | Command"], ["Cancel | None", "int", None]),
        ("bound=int", "Req", ["bool", "OrderId"], ["str"]),
        ("int, str", "Req", ["int", "str"], ["bytes"]),
        ("bound=Page[int]", "Req", ["Numbers", "Page[int]"], ["Page[str]"]),
        ("bound=Sequence[int]", "Req", ["list[int]", "tuple[int, int]"], ["list[str]", "set[int]"]),
        ("bound=Sized", "Req", ["Folder", "str"], ["Command"]),
        ("bound=Node", "Req", ["Folder"], ["Command"]),
        ("bound=Locking", "Req", ["Folder"], ["Command"]),
        (
            "bound=Owned",
            "Req",
            ["ByField", "ByInheritance", "ByProperty", "ByAssignment"],
            ["ByNumber", "ByMethod", "ByMagic", "Command", None],
        ),
        ("bound='Owned'", "Req", ["ByClass", "ByArgument", "Boxed[str]", "Boxed"], ["Boxed[int]"]),
        ("bound=Loads[int]", "Req", ["Later"], ["AtOnce"]),
        ("bound=float", "Req", ["int", "Literal[1, 2]"], ["Literal['1']"]),
        ("", "Page[Req]", ["Page[int]", "Page"], ["Numbers"]),
        ("", "tuple[Req, ...]", ["tuple[int, ...]"], ["tuple[int]"]),
    ],
)
def test_a_behavior_wraps_the_requests_that_match(
    make_project, variable, pattern, matching, others
):
    requests = [*matching, *others]
    source = PRELUDE + f"Req = TypeVar('Req', {variable})\n"
    source += f"class Wrapper(Wraps, Behavior[{pattern}, T]): ...\n"
    for index, request in enumerate(requests):
        parameters = f"self, request: {request}" if request else "self"
        source += f"@handler\nclass H{index}:\n    def handle({parameters}) -> None: ...\n"

    project = make_project({"app.py": source}, behaviors=["app.Wrapper"])
    program = load_plan(project.root).program

    assert [requests[int(h.ref.name[1:])] for h in program.handlers if h.behaviors] == matching

    # The live classes give the same answers, which is how stale code is noticed.
    app = project.module("app")
    read = Reader(app).read
    assert [x for x in requests if surely_matches(app.Wrapper, read(x), read(None))] == matching
    assert not [x for x in matching if surely_misses(app.Wrapper, read(x), read(None))]


def test_behaviors_nest_from_the_app_inwards_and_each_runs_once(make_project):
    source = PRELUDE + "".join(f"class {n}(Wraps, Behavior[Any, Any]): ...\n" for n in "ABCD")
    source += """
class ForNumbers(Wraps, Behavior[Any, int]): ...
marker = compose(uses_behaviors(C, ForNumbers), uses_behaviors(A))

@uses_behaviors(B)
class Base:
    def handle(self) -> str: ...

@marker
@handler
@uses_behaviors(D, B)
class Added(Base): ...

@handler
@uses_behaviors(D, replace=True)
class Replaced(Base): ...
"""
    program = load_plan(make_project({"app.py": source}, behaviors=["app.A"]).root).program

    pipelines = {h.name: "".join(b.ref.name for b in h.behaviors) for h in program.handlers}
    assert pipelines == {"added": "ABCD", "replaced": "BD"}


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("behaviors", "derive it from Behavior"),
        ("middleware", "async def invoke"),
        ("listeners", "derive it from JobListener"),
    ],
)
def test_an_app_wide_list_refuses_a_class_of_another_kind(make_project, setting, advice):
    project = make_project({"app.py": "class Stray: ...\n"}, **{setting: ["app.Stray"]})

    with pytest.raises(BuildError, match=f"app.py:1:1: error: Stray .*{advice}"):
        load_plan(project.root)
