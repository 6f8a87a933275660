"""A class edited since the code was generated cannot be written or read."""

import pytest

from handloom import StaleCodeError
from tests.serialization.support import IMPORTS, job_source

SOURCE = f"""from __future__ import annotations
{IMPORTS}
class Size(enum.Enum):
    BIG = "big"

from handloom import converter

class Sku: ...

@converter.register_unstructure_hook
def sku_to_text(sku: Sku) -> str: ...

@converter.register_structure_hook
def text_to_sku(text: str, _: type) -> Sku: ...

@dataclasses.dataclass
class Line:
    sku: Sku
    size: Size
    count: int = 1

class Order(TypedDict):
    lines: list[Line]

{job_source("ship", "Order")}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("count: int = 1", "count: int = 1\n    note: str = ''", "Line has a new field 'note'"),
        ("count: int = 1", "", "Line has lost its field 'count'"),
        ("count: int = 1", "count: int | None = 1", "Line.count has a new type"),
        ("count: int = 1", "count: int", "Line.count has lost its default"),
        ("list[Line]", "set[Line]", "Order.lines has a new type"),
        ("@dataclasses.dataclass", "", "Line is no longer"),
        ("@dataclasses", "@retired_fields('a')\n@dataclasses", "Line has other retired fields"),
        ('BIG = "big"', 'BIG = "big"\n    SMALL = "small"', "Size has a new member SMALL"),
        ('BIG = "big"', 'BIG = "huge"', "Size.BIG has a new value"),
        ('BIG = "big"', "pass", "Size has lost its member BIG"),
        ("@converter.register_structure_hook", "", "Sku no longer has its hooks in .*jobs"),
    ],
)
def test_an_edit_at_any_depth_is_found_on_first_use(make_project, old, new, message):
    project = make_project({"jobs.py": SOURCE}).generate()
    project.edit("jobs.py", old, new)

    with project.App("memory://") as app, pytest.raises(StaleCodeError, match=message):
        app.jobs.ship.enqueue_sync({"lines": []})
