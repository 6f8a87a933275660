"""The committed readers are what runs, and they defer to the live class."""

import ast
import traceback
from pathlib import Path

import pytest

import handloom
from handloom import PayloadError
from tests.serialization.support import IMPORTS, exactly, job_source

LINE = "@dataclasses.dataclass\nclass Line:\n    sku: str\n    price: Decimal\n"
FROZEN = LINE.replace("dataclass\n", "dataclass(frozen=True)\n")
TUPLE = LINE.replace("@dataclasses.dataclass\nclass Line", "class Line(NamedTuple)")
CHECK = "    def __post_init__(self):\n        assert self.price > 0, 'too cheap'\n"


def lines(make_project, generated_from, live):
    source = IMPORTS + generated_from + job_source("ship", "list[Line]")
    project = make_project({"jobs.py": source}).generate()
    project.edit("jobs.py", generated_from, live)
    return project.App("memory://").jobs.ship.serializer, project.module("jobs")


@pytest.mark.parametrize(
    ("generated_from", "live"), [(LINE, FROZEN), (FROZEN, TUPLE), (TUPLE, LINE), (TUPLE, TUPLE)]
)
def test_a_class_of_another_kind_with_the_same_fields_is_read(make_project, generated_from, live):
    serializer, jobs = lines(make_project, generated_from, live)
    value = [jobs.Line("tea", jobs.Decimal("4.50"))]

    assert exactly(serializer.loads(serializer.dumps(value))) == exactly(value)


@pytest.mark.parametrize("source", [LINE, FROZEN])
def test_a_check_that_the_generator_did_not_see_still_runs(make_project, source):
    serializer, _ = lines(make_project, source, source + CHECK)

    with pytest.raises(PayloadError, match=r"payload\[0\] is refused by its class: too cheap"):
        serializer.loads('[{"sku": "tea", "price": "0"}]')


@pytest.mark.parametrize("source", [LINE, FROZEN])
def test_a_traceback_shows_the_generated_reader(make_project, source):
    serializer, _ = lines(make_project, source, source)

    with pytest.raises(PayloadError, match=r"payload\[0\]\.price should be a decimal") as raised:
        serializer.loads('[{"sku": "tea", "price": "much"}]')

    assert "generated" in Path(traceback.extract_tb(raised.tb)[-1].filename).parts


def test_the_runtime_compiles_no_code():
    calls = [
        f"{path}:{node.lineno}"
        for path in Path(handloom.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Name) and node.id in ("exec", "compile")
    ]

    assert calls == []
