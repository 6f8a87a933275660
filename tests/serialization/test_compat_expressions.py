"""`handloom compat` on the bounds of unions' members, and on values that are not literals."""

import pytest

from handloom_codegen.contracts.compat import breaks_between
from handloom_codegen.contracts.fingerprints import fingerprints
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.generate import load_plan
from tests.serialization.test_compat import commit, compat

SETTINGS = """
    import enum, os

    class Settings:
        def __init__(self):
            self.mail, self.bulk = "mail", "bulk"

    class Lane(enum.StrEnum):
        MAIL = enum.auto()
        BULK = enum.auto()

    def get_settings():
        return Settings()

    settings = Settings()
    MAIL = POST = os.environ.get("MAIL_QUEUE", "mail")
    BULK = os.environ.get("BULK_QUEUE", "bulk")
    FIRST, SECOND = "mail bulk".split()
    TABLE = {"mail": MAIL, "bulk": BULK}
    EAST, WEST = "east", "west"
    PING, PONG = f"{PONG}", f"{PING}"
"""

HEADER = """
import collections, dataclasses, os, pydantic
from typing import Annotated, Literal, TypeAlias
from annotated_types import Gt, Lt, MaxLen, Predicate
from pydantic import Field, NegativeInt, PositiveFloat, PositiveInt
from handloom import Queue, RenamedFrom, job
from . import config
from .config import Lane, get_settings, settings

Short = Annotated[str, MaxLen(3)]
Tree: TypeAlias = "PositiveInt | list[Tree]"

@dataclasses.dataclass
class Cat:
    name: str

@dataclasses.dataclass
class Dog:
    name: str

@dataclasses.dataclass
class Hound:
    name: str
"""

MOVED_QUEUES = [
    ("settings.mail", "settings.bulk"),
    ("settings.mail", "'mail'"),
    ("config.MAIL", "config.BULK"),
    ("config.FIRST", "config.SECOND"),
    ("config.TABLE['mail']", "config.TABLE['bulk']"),
    ("get_settings().mail", "get_settings().bulk"),
    ("Lane.MAIL", "Lane.BULK"),
    ("os.environ['MAIL']", "os.environ['BULK']"),
    ("os.getenv('QUEUE', 'mail')", "os.getenv('QUEUE', 'bulk')"),
    ("os.getenv('QUEUE') or 'mail'", "os.getenv('QUEUE') or 'bulk'"),
    ("'mail' if settings.mail else 'other'", "'bulk' if settings.mail else 'other'"),
    ("f'{config.EAST}-mail'", "f'{config.WEST}-mail'"),
    ("f'{settings.mail}-high'", "f'{settings.mail}' '-low'"),
    ("settings.mail + '-high'", "settings.mail + '-low'"),
    ("Queue(settings.mail)", "Queue(name=settings.bulk)"),
]
KEPT_QUEUES = [
    ("settings.mail", "config.settings.mail"),
    ("settings.mail", "Queue(settings.mail, concurrency=2)"),
    ("config.MAIL", "config.POST"),
    ("config.MAIL", 'os.environ.get(\n"MAIL_QUEUE",  # The usual one.\n"mail",\n)'),
    ("f'{settings.mail}-high'", '(f"{ settings.mail }-high")'),
    ("config.PING", "config.PING"),
]

WIDENED = [
    ("int", "int | Short"),
    ("PositiveInt | str", "PositiveInt | PositiveFloat | str"),
    ("Annotated[int, Gt(0)] | str", "Annotated[int | float, Gt(0)] | str"),
    ("PositiveInt | PositiveFloat", "Annotated[int | float, Field(gt=0)]"),
    ("Literal['a', 'abc'] | int", "Short | int"),
    ("Literal[1, -1]", "PositiveInt | Literal[-1]"),
    ("PositiveInt", "PositiveInt | NegativeInt"),
    ("PositiveInt | Literal[-1]", "PositiveInt | Literal[-1, -2] | None"),
    ("PositiveInt | Literal[0]", "pydantic.NonNegativeInt"),
    ("PositiveInt", "PositiveInt | int"),
    ("list[PositiveInt]", "list[PositiveInt] | list[NegativeInt]"),
    ("dict[str, list[int]]", "dict[str, list[int | Short]]"),
    ("collections.deque[int]", "collections.deque[int | Short]"),
    ("tuple[PositiveInt, Short] | str", "tuple[PositiveInt | Short, ...] | str"),
    ("Tree", "Tree | Short"),
    (
        "Annotated[Dog, Predicate(bool)] | Cat",
        "Annotated[Hound, RenamedFrom('Dog'), Predicate(bool)] | Cat",
    ),
]
NARROWED = [
    ("int | str", "int | Short", "max_length=3"),
    ("PositiveInt | float", "Annotated[int | float, Field(gt=0)]", "gt=0"),
    ("Literal['a', 'abcd'] | int", "Short | int", "max_length=3"),
    ("PositiveInt | Literal[-1]", "PositiveInt | Literal[-2]", "gt=0"),
    ("PositiveInt | NegativeInt", "PositiveInt | None", "gt=0"),
    ("int", "PositiveInt | Literal[0]", "gt=0"),
    ("list[int | str] | None", "list[int | Short] | None", "max_length=3"),
    ("tuple[PositiveInt, int]", "tuple[PositiveInt, ...]", "gt=0"),
    ("Dog | Cat", "Annotated[Hound, RenamedFrom('Dog'), Predicate(bool)] | Cat", "predicate="),
    ("Annotated[int, Lt(8 * 1024)]", "Annotated[int, Lt(4 * 1024)]", "lt='?4 * 1024'"),
]
RETYPED = ("PositiveInt | str", "PositiveFloat | str")

QUEUES = MOVED_QUEUES + KEPT_QUEUES
TYPES = [*WIDENED, *NARROWED, RETYPED]


def source(version):
    queues = (
        f"@job(queue={case[version]})\ndef queue{index}() -> None: ...\n"
        for index, case in enumerate(QUEUES)
    )
    types = (
        f"@job\ndef type{index}(value: {case[version]}) -> {case[version]}: ...\n"
        for index, case in enumerate(TYPES)
    )
    return "\n".join([HEADER, *queues, *types])


@pytest.fixture(scope="module")
def report(make_project):
    project = commit(make_project({"config.py": SETTINGS, "jobs.py": source(0)}).generate())
    assert compat(project, "--against", "HEAD").exit_code == 0
    project.write({"jobs.py": source(1)})
    return compat(project, "--against", "HEAD").stdout.splitlines()


def breaks(report, job):
    return sorted(x.removeprefix(f"{job}:") for x in report if x.startswith(f"{job}:"))


@pytest.mark.parametrize("case", QUEUES, ids=" to ".join)
def test_a_computed_queue_has_moved_if_it_comes_from_elsewhere(report, case):
    places = [x.partition(":")[0] for x in breaks(report, f"queue{QUEUES.index(case)}")]

    assert places == (["queue"] if case in MOVED_QUEUES else [])


def test_a_moved_queue_is_shown_with_both_of_its_sources(report):
    [line] = breaks(report, "queue7")

    assert "the queue os.environ['MAIL'] became os.environ['BULK']" in line


def test_the_source_of_a_queue_counts_whatever_its_value_and_is_in_no_fingerprint(make_project):
    job = "import os\nfrom handloom import job\n@job(queue=os.environ['A'])\ndef a() -> None: ..."
    project = make_project({"jobs.py": job})
    old = Contracts.of(load_plan(project.root))
    project.edit("jobs.py", "'A'", "'B'")
    new = Contracts.of(load_plan(project.root))

    assert breaks_between(old, old, {"a": "mail"}) == []
    assert [each.name for each in breaks_between(old, new, {"a": "mail"})] == ["a:queue"]
    assert fingerprints(old) == fingerprints(new)


@pytest.mark.parametrize("case", WIDENED, ids=" to ".join)
def test_a_bound_that_every_stored_value_meets_or_escapes_narrows_nothing(report, case):
    assert breaks(report, f"type{TYPES.index(case)}") == []


@pytest.mark.parametrize("case", NARROWED, ids=" to ".join)
def test_a_bound_that_a_stored_value_may_break_is_named(report, case):
    of_field, of_result = breaks(report, f"type{TYPES.index(case)}")

    assert of_field.startswith(f"payload.value: was narrowed by {case[2]}")
    assert of_result.startswith(f"result: was narrowed by {case[2]}")


def test_a_member_that_changes_type_and_keeps_its_bound_is_not_also_narrowed(report):
    assert breaks(report, f"type{TYPES.index(RETYPED)}") == [
        "payload.value: was int, and is now float",
        "result: was int, and is now float",
    ]
