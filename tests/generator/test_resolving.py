"""However a type is spelt or imported, the generator finds the same one."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from handloom_codegen.generate import load_plan
from handloom_codegen.model.enums import enum_of
from handloom_codegen.model.records import record_of
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import AliasType, Instance
from tests.support.sizes import FULL_SIZE

MODELS = """
    import attrs

    @attrs.frozen
    class Order:
        id: int
"""
ORDER = Instance(Ref("shop.core.models", "Order"))
THIS_PYTHON = sys.version_info[:2]


def taking(project, preamble, annotation):
    """The handler of a module that starts with `preamble` and takes `annotation`."""
    handler = f"""
        import handloom

        @handloom.handler
        class Take:
            def handle(self, request: {annotation}) -> None: ...
    """
    project.write({"shop/take.py": textwrap.dedent(preamble) + textwrap.dedent(handler)})
    return project.handlers()["take"]


def fields_of(project, instance):
    record = record_of(load_plan(project.root).program.catalog, instance)
    return {field.name: str(field.type) for field in record.fields}


@pytest.mark.parametrize(
    ("preamble", "annotation"),
    [
        ("import shop.core.models", "shop.core.models.Order"),
        ("import shop.core.models as m", "m.Order"),
        ("from shop.core.models import Order as O", "O"),
        ("from .core import models", "models.Order"),
        ("from . import core", "core.models.Order"),
        ("from .core import Order", "Order"),
        ("from .core import *", "Order"),
        ("from .core.models import *", "Order"),
        ("from .everything import *", "Order"),
        ("from .core import Order\nfrom .rival import *", "Order"),
        ("from .rival import Order\nfrom .core import *", "Order"),
        ("from .rival import Order\nfrom .core import Order", "Order"),
        ("from .core import Order\nAlias = Order\nAgain = Alias", "Again"),
        (
            "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n from .core import Order",
            "'Order'",
        ),
        (
            "import typing as t\nif not t.TYPE_CHECKING:\n Order = t.Any\n"
            "else:\n from .core import Order",
            "Order",
        ),
        ("from __future__ import annotations\nfrom .core import Order", "Order"),
        ("try:\n from absent import Order\nexcept ImportError:\n from .core import Order", "Order"),
        ("try:\n from .core import Order\nexcept ImportError:\n Order = None", "Order"),
        (
            f"import sys\nif sys.version_info >= {THIS_PYTHON}:\n from .core import Order\n"
            "else:\n from .rival import Order",
            "Order",
        ),
        (
            f"import sys\nif sys.version_info[:2] < {THIS_PYTHON}:\n from .rival import Order\n"
            "elif sys.platform == 'vms':\n from .rival import Order\n"
            "else:\n from .core import Order",
            "Order",
        ),
        ("from .core import Order\ntype Wanted = Order", "Wanted"),
        ("from typing import TypeAlias\nW: TypeAlias = 'Order'\nfrom .core import Order", "W"),
    ],
)
def test_a_class_is_found_however_it_is_imported(bare, preamble, annotation):
    bare.write(
        {
            "shop/core/__init__.py": "from . import models\nfrom .models import Order\n"
            "__all__ = ['models']\n__all__ += ['Order']",
            "shop/core/models.py": MODELS,
            "shop/rival.py": "__all__ = ['Other']\nclass Order: ...\nclass Other: ...",
            "shop/everything.py": "from .circle import *\nfrom .core import *",
            "shop/circle.py": "from .everything import *",
        }
    )
    assert taking(bare, preamble, annotation).request == ORDER


@pytest.mark.parametrize(
    ("preamble", "annotation", "expected"),
    [
        ("from typing import *", "Optional[List['int']]", "list[int] | None"),
        ("import typing_extensions as te", "te.Dict[str, te.Any]", "dict[str, Any]"),
        ("import collections.abc", "collections.abc.Mapping[str, int]", "Mapping[str, int]"),
        ("", "'''\n tuple[int, ...]\n | tuple[()]'''", "tuple[int, ...] | tuple[()]"),
        ("from typing import Literal as L\nA = L['a']", "L[A, -1]", "Literal['a'] | Literal[-1]"),
        ("from typing import *\nT = TypeVar('T')\nP = tuple[T, T]", "P[int]", "tuple[int, int]"),
        ("type Table[K, V = str] = dict[K, list[V]]", "Table[int]", "dict[int, list[str]]"),
        (
            "from typing_extensions import *\nK = TypeVar('K')\nV = TypeVar('V')\n"
            "Flip = TypeAliasType('Flip', dict[V, K], type_params=(K, V))",
            "Flip[int, str]",
            "dict[str, int]",
        ),
        ("from typing import Callable", "Callable[[int], str]", "Callable[[int], str]"),
        ("Id = int\nId = list[Id]", "Id", "list[int]"),
    ],
)  # fmt: skip
def test_each_spelling_of_a_type_is_read(bare, preamble, annotation, expected):
    assert str(taking(bare, preamble, annotation.replace("\n", "\n        ")).request) == expected


def test_only_an_alias_that_reaches_itself_stays_folded(bare):
    preamble = "type Tree = Leaf | Forest\ntype Forest = list[Tree]\ntype Leaf = int"
    request = taking(bare, preamble, "tuple[Leaf, Tree]").request
    assert str(request.items[0]) == "int"
    assert request.items[1] == AliasType(Ref("shop.take", "Tree"))


@pytest.mark.parametrize(
    ("preamble", "reason"),
    [
        ("", "it is not defined"),
        ("from absent import X", "'absent' is neither under the roots nor installed"),
        ("try:\n from absent import X\nexcept ImportError:\n X = None", "'absent' is neither"),
        ("from shop import X", "module 'shop' has no 'X'"),
        ("from ... import X", "'...' is neither"),
        ("from shop.take import X", "circle"),
        ("X = Y\nY = X", "in terms of itself"),
        ("type X = X | int", "in terms of itself"),
        ("from typing import NewType\nX = NewType('X', 'X')", "in terms of itself"),
        ("X = make_type()", "it is a value"),
        ("import os as X", "it is a module"),
        ("class Y: ...\nX = Y\nclass Y: ...", "bound again"),
        ("class Y: ...\nX = Y.Z", "it is not defined"),
    ],
)
def test_a_name_that_leads_nowhere_is_an_error_that_says_why(bare, preamble, reason):
    job = "\nfrom handloom import job\n@job\nclass Take:\n def handle(self, x: X) -> None: ..."
    (error,) = bare.write({"shop/take.py": preamble + job}).errors()
    assert reason in error
    assert error.endswith("[handloom-unresolved]")


def test_handle_and_fields_come_from_generic_bases_in_other_modules(bare):
    base = """
        import dataclasses, typing

        Item = typing.TypeVar("Item")

        @dataclasses.dataclass
        class Page(typing.Generic[Item]):
            items: list[Item]

        class Base[Request, Response]:
            def handle(self, request: Request) -> Response: ...
    """
    jobs = """
        from dataclasses import dataclass
        from handloom import job
        from .base import Base, Page

        @dataclass
        class Names(Page[str]):
            total: int

        @job
        class Count(Base[Names, int]): ...
    """
    count = bare.write({"shop/base.py": base, "shop/jobs.py": jobs}).handlers()["count"]
    assert str(count.response) == "int"
    assert fields_of(bare, count.request) == {"items": "list[str]", "total": "int"}


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_a_field_or_method_does_not_hide_the_type_of_its_name(bare, header):
    preamble = f"""
        {header}
        from dataclasses import dataclass
        from datetime import date

        @dataclass
        class Day:
            def list(self): ...
            date: date
            others: "list[date]"
    """
    request = taking(bare, preamble, "Day").request
    assert fields_of(bare, request) == {"date": "date", "others": "list[date]"}


def test_a_nested_class_is_found_through_a_subclass(bare):
    preamble = "class Base:\n class Query: ...\nclass Child(Base): ..."
    assert taking(bare, preamble, "Child.Query").request.ref.qualname == "Base.Query"


def test_classes_made_by_a_call_have_their_members(bare):
    preamble = """
        from enum import Enum
        from typing import NamedTuple, TypedDict

        Colour = Enum("Colour", "RED, GREEN")
        Point = NamedTuple("Point", [("x", int), ("colour", "Colour")])
        Line = TypedDict("Line", {"from": Point})
    """
    line = taking(bare, preamble, "Line").request
    assert fields_of(bare, line) == {"from": "Point"}
    assert fields_of(bare, Instance(Ref("shop.take", "Point"))) == {"x": "int", "colour": "Colour"}
    colour = enum_of(load_plan(bare.root).program.catalog, Ref("shop.take", "Colour"))
    assert [name for name, _ in colour.members] == ["RED", "GREEN"]


@pytest.mark.parametrize(
    "files",
    [
        {"money/__init__.py": "from ._core import Price", "money/_core.py": "{}"},
        {"money/__init__.pyi": "from ._core import Price as Price", "money/_core.pyi": "{}"},
        {
            "money/__init__.py": "from ._core import *",
            "money/_core.so": "",
            "money/_core.pyi": "{}",
        },
        {
            "money/__init__.py": "from ._core import Price",
            "money/_core.so": "",
            "money-stubs/__init__.pyi": "",
            "money-stubs/_core.pyi": "{}",
        },
        {
            "money/__init__.py": "def __getattr__(name): ...",
            "money/__init__.pyi": "from ._core import Price as Price",
            "money/_core.py": "{}",
        },
    ],
    ids=["source", "stubs alone", "stub beside an extension", "stub package", "lazy exports"],
)
def test_an_installed_type_is_read_from_its_source_or_stubs(bare, site, files):
    price = "import dataclasses\n@dataclasses.dataclass\nclass Price:\n cents: int"
    site.write({name: text.format(price) for name, text in files.items()})
    request = taking(bare, "from money import Price", "Price").request
    assert request.ref == Ref("money._core", "Price")
    assert fields_of(bare, request) == {"cents": "int"}


def test_a_namespace_package_is_scanned_in_every_root(folder):
    job = "from handloom import job\n@job\nclass {}:\n def handle(self) -> None: ..."
    folder.write(
        {
            "pyproject.toml": '[tool.handloom]\npackages = ["acme"]\noutput = "src/acme/generated"',
            "src/acme/billing/jobs.py": job.format("Bill"),
            "acme/mail.py": job.format("Mail"),
        }
    )
    found = {name: handler.ref.module for name, handler in folder.handlers().items()}
    assert found == {"bill": "acme.billing.jobs", "mail": "acme.mail"}


def test_a_constant_has_the_value_that_it_had_where_it_was_used(bare):
    job = "NAME = '{0}'\n@job(name=NAME)\nclass {0}:\n def handle(self) -> None: ...\n"
    bare.write({"shop/jobs.py": "from handloom import job\n" + job.format("a") + job.format("b")})
    assert {name: each.ref.name for name, each in bare.handlers().items()} == {"a": "a", "b": "b"}


def test_a_constant_that_depends_on_a_branch_is_not_guessed(shop):
    shop.edit("shop/jobs.py", "@job", "if DEBUG:\n N = 'a'\nelse:\n N = 'b'\n@job(name=N)")
    (error,) = shop.errors()
    assert error.endswith("[handloom-static]")


def test_a_job_may_name_output_that_does_not_exist_yet(shop):
    chain = """
        from handloom import job
        from shop import generated
        from shop.generated.schedulers import *

        @job
        class Chain:
            def __init__(self, app: generated.App, welcome: SendWelcomeScheduler) -> None: ...
            def handle(self) -> None: ...
    """
    first = shop.write({"shop/chain.py": chain}).generate()
    shop.edit("shop/generated/schedulers/__init__.py", "import", "nonsense here")
    assert shop.generate() == first


def test_a_scheduler_is_not_taken_for_a_handler_of_its_name(make_project):
    source = """
        from typing import TYPE_CHECKING
        from handloom import Injected, job

        if TYPE_CHECKING:
            from .generated import *
            from .generated.schedulers import ReportScheduler

        @job
        def report() -> None: ...

        @job
        def report_scheduler(reports: "Injected[ReportScheduler]", _: "Injected[Scope]") -> None:
            reports.enqueue_sync()
    """
    with make_project({"jobs.py": source}).generate().App("memory://") as app:
        app.handlers.report_scheduler()
        assert [each.name for each in app.admin.list_sync()] == ["report"]


def test_an_enum_made_by_a_call_counts_from_its_start(make_project):
    source = """
        from enum import Enum
        from handloom import job

        Level = Enum("Level", "LOW HIGH", start=0)

        @job
        def alert(level: Level) -> None: ...
    """
    project = make_project({"jobs.py": source}).generate()
    with project.App("memory://") as app:
        handle = app.jobs.alert.enqueue_sync(project.module("jobs").Level.HIGH)
        assert app.admin.get_sync(handle.id).payload == '{"level":1}'


def test_names_that_are_shared_or_reserved_do_not_collide(make_project):
    source = """
        import attrs
        from handloom import job

        @attrs.frozen
        class App:
            scope: {type}
            self_: int = 0
            isinstance: int = 0

        @job(name="{name}")
        class Scheduler:
            def handle(self, request: App) -> App:
                return request
    """
    files = {
        "a/b.py": source.format(type="int", name="import"),
        "a_b.py": source.format(type="str", name="scope"),
    }
    project = make_project(files).generate()
    with project.App("memory://") as app:
        for job, payload in [
            (app.jobs.import_, project.module("a.b").App(1)),
            (app.jobs.scope, project.module("a_b").App("one")),
        ]:
            assert job.serializer.loads(job.serializer.dumps(payload)) == payload


def test_the_resolver_agrees_with_get_type_hints(tmp_path):
    packages = ["_pytest", "dishka", "fastapi", "rich"]
    if FULL_SIZE:
        packages += ["hypothesis", "sqlalchemy"]
    # In a process of its own, because it imports every module of those packages.
    script = Path(__file__).with_name("type_hints.py")
    printed = subprocess.check_output([sys.executable, script, *packages], cwd=tmp_path)
    for package, (agreed, disagreements) in zip(packages, json.loads(printed), strict=True):
        assert disagreements == []
        assert agreed > 15, package
