"""A cached run gives the bytes of a cold one."""

import os
import random
import shutil

import pytest

from handloom_codegen.emit.serializers.definitions import DefinitionWriter
from handloom_codegen.read import parser
from handloom_codegen.resolve import program

JOB = """\
from {source} import Line
from .markers import mark

@mark
class Job{number}:
    def handle(self, request: Line) -> None:
        return {body}
"""
LINE = "import dataclasses\n@dataclasses.dataclass\nclass Line:\n    amount: {}\n"


def cold_result(shop):
    """What a fresh checkout of the sources would print and generate."""
    copy = type(shop)(shop.root.with_name("cold"))
    shutil.rmtree(copy.root, ignore_errors=True)
    shutil.copytree(shop.root, copy.root, ignore=shutil.ignore_patterns(".handloom_cache"))
    os.chdir(copy.root)
    try:
        return copy.run("generate").stdout, copy.snapshot("shop/generated")
    finally:
        os.chdir(shop.root)


@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_edits_gives_what_a_cold_run_gives(shop, site, seed):
    choose = random.Random(seed).choice
    field_types = ["int", "str", "list[int]", "bytes | None", "object"]
    versions = {
        "shop/markers.py": [
            "from handloom import job as mark",
            "from handloom import handler as mark",
            "from dataclasses import dataclass as mark",
        ],
        "shop/lines.py": [*map(LINE.format, field_types), "from money import *"],
        "shop/lines/__init__.py": [None, None, LINE.format("float")],
        "src/money.py": [None, LINE.format("bool")],
        "../site-packages/money.py": list(map(LINE.format, field_types)),
        **{
            f"shop/job{number}.py": [None]
            + [
                JOB.format(number=number, source=source, body=body)
                for source in (".lines", "money")
                for body in ("None", "print()", "(yield)")
            ]
            for number in range(3)
        },
    }
    shop.write({name: texts[0] for name, texts in versions.items() if texts[0]})
    for _ in range(25):
        name = choose(list(versions))
        if text := choose(versions[name]):
            # A coarse clock can give two versions of a file one time stamp.
            os.utime(shop.write({name: text}).root / name, (0, 0))
        else:
            (shop.root / name).unlink(missing_ok=True)
        expected = cold_result(shop)
        assert (shop.run("generate").stdout, shop.snapshot("shop/generated")) == expected


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"user_id", b"user_ix")],
    ids=["emptied", "cut short", "altered"],
)
def test_a_damaged_cache_is_ignored(shop, damage):
    expected = shop.generate()
    entries = shop.root / ".handloom_cache/entries"
    entries.write_bytes(damage(entries.read_bytes()))
    shutil.rmtree(shop.root / "shop/generated")
    assert shop.generate() == expected


def test_a_cache_that_cannot_be_written_is_no_error(shop):
    assert shop.write({".handloom_cache": "a file in the way"}).generate()


def test_a_change_of_settings_is_noticed(shop):
    shop.write({"more.py": shop.read("shop/jobs.py").replace("SendWelcome", "More")}).generate()
    shop.edit("pyproject.toml", '["shop"]', '["shop", "more"]')
    assert shop.run("generate", "--check").exit_code == 1


def test_an_edit_parses_only_its_own_file(shop, monkeypatch):
    shop.write(
        {"shop/more.py": shop.read("shop/jobs.py").replace("SendWelcome", "More")}
    ).generate()
    parsed, summarize = [], parser.summarize
    monkeypatch.setattr(parser, "summarize", lambda t, **k: parsed.append(t) or summarize(t, **k))
    shop.edit("shop/more.py", "user_id", "customer_id")
    shop.generate()
    assert parsed == [shop.read("shop/more.py")]


CHAIN = """\
import attrs, enum, typing
from handloom import job

class Size(enum.Enum):
    SMALL = 1

@attrs.frozen
class Leaf:
    size: Size

@attrs.frozen
class Branch:
    leaves: list[Leaf]

@attrs.frozen
class Tree:
    branches: list[Branch]

@job
class Plant:
    def handle(self, request: Tree) -> None: ...
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("size: Size", "size: Size\n    height: int"),
        ("size: Size", "size: Size | int"),
        ("size: Size", "size: 'Tree | None'"),
        ("SMALL = 1", "SMALL = 'small'"),
        ("@attrs.frozen\nclass Leaf:", "class Leaf(typing.TypedDict):"),
        ("size: Size", "size: 'leaf'\n@attrs.frozen\nclass leaf: ..."),
    ],
)
def test_an_edit_reaches_the_serializers_above_it_and_no_others(shop, monkeypatch, old, new):
    shop.write({"shop/trees.py": CHAIN}).generate()
    shop.generate()
    shop.edit("shop/trees.py", old, new)
    _, expected = cold_result(shop)
    written, write = [], DefinitionWriter.write
    monkeypatch.setattr(DefinitionWriter, "write", lambda w: written.append(w._name) or write(w))
    assert shop.generate() == expected
    assert "shop.trees.Tree" in written and "shop.jobs.Welcome" not in written


def test_an_edit_inside_a_function_stops_before_the_rules(shop, monkeypatch):
    expected = shop.generate()
    monkeypatch.delattr(program, "analyse")
    shop.edit("shop/jobs.py", "-> None: ...", "-> None:\n        print('hello')")
    assert shop.generate() == expected
