"""Types that cannot be stored fail the build, with the path to the field and what to do."""

import pytest

from handloom_codegen.diagnostics import BuildError
from tests.serialization.support import IMPORTS, job_source

DEFINITIONS = """
import abc, logging, sqlite3, threading, pydantic.v1
from sqlalchemy.orm import DeclarativeBase, MappedAsDataclass, Session
T = TypeVar("T")
class Sender(Protocol):
    def send(self) -> None: ...
@dataclasses.dataclass
class Figure(abc.ABC):
    @abc.abstractmethod
    def area(self) -> float: ...
class Plain: ...
class Old(pydantic.v1.BaseModel): ...
class MailClient: ...
class Row(MappedAsDataclass, DeclarativeBase): ...
@attrs.frozen
class Box(Generic[T]):
    item: T
@attrs.frozen
class Growing(Generic[T]):
    inner: "Growing[list[T]] | None"
@attrs.frozen
class Login:
    apiKey: str
    reset_password: bool
@retired_fields("a")
@attrs.frozen
class Reused:
    a: int
Quoted = TypedDict("Quoted", {"$type": int})
"""

CASES = [
    ("collections.defaultdict[str, int]", "", "unstorable", "pass dict(value)"),
    ("bytes | typing.IO[bytes]", "", "live-object", "inject it"),
    ("pydantic.PostgresDsn", "", "credential", "password"),
    ("Box", "", "unstorable", "type arguments"),
    ("Box[Box[Callable[[], int]]]", ".item.item", "unstorable", "inject it"),
    ("tuple[int, type[int]]", "[1]", "unstorable", "inject it"),
    ("Sender | None", "", "unstorable", "protocol"),
    ("Figure", "", "unstorable", "abstract"),
    ("Plain", "", "unstorable", "handloom.converter"),
    ("dict[float, int]", "", "unstorable", "keys of type float"),
    ("frozenset[Sequence[int]]", "", "unstorable", "unhashable"),
    ("Growing[int]", ".inner" * 8, "unstorable", "without end"),
    ("Old", "", "unstorable", "pydantic 2"),
    ("Reused", "", "unstorable", "two meanings"),
    ("Quoted", "", "unstorable", "'$type'"),
    ("sqlite3.Connection", "", "live-object", "pass an id"),
    ("logging.Logger", "", "live-object", "inject it"),
    ("threading.Lock", "", "live-object", "inject it"),
    ("MailClient", "", "live-object", "inject it"),
    ("Session", "", "live-object", "a live object"),
    ("Row", "", "live-object", "pass an id"),
    ("pydantic.SecretStr", "", "secret", "backup"),
    ("Login", ".apiKey", "credential", "backup"),
]
WHOLLY_ANY = ["Any", "object", "Any | None"]


@pytest.fixture(scope="module")
def findings(make_project):
    files = {"kinds.py": IMPORTS + DEFINITIONS}
    for index, (type_, *_) in enumerate(CASES):
        files[f"case{index}.py"] = (
            f"from .kinds import *\n@attrs.frozen\nclass Payload:\n    field: {type_}\n"
        ) + job_source(f"j{index}", "Payload")
    for index, whole in enumerate(WHOLLY_ANY):
        files[f"any{index}.py"] = IMPORTS + job_source(f"any{index}", whole)
    with pytest.raises(BuildError) as failed:
        make_project(files).generate()
    return failed.value.findings


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case[0] for case in CASES])
def test_the_finding_has_the_path_and_advice(findings, index):
    _, path, code, advice = CASES[index]

    [finding] = [each for each in findings if each.location.path.endswith(f"case{index}.py")]

    assert finding.code == f"handloom-{code}"
    assert f".field{path} " in finding.message
    assert advice in finding.message


@pytest.mark.parametrize("index", range(len(WHOLLY_ANY)), ids=WHOLLY_ANY)
def test_a_request_that_could_be_anything_is_refused(findings, index):
    [finding] = [each for each in findings if each.location.path.endswith(f"any{index}.py")]

    assert "handloom.Json" in finding.message
