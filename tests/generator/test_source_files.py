"""Files as people save them, and mistakes in them."""

import pytest

ACCENTS = """\
from dataclasses import dataclass
from handloom import job

@dataclass
class Reçu:
    année: int
    µ: str = '''a
    b'''

@job(name="recu", tags=["été"])
class Émettre:
    def handle(self, request: "Reçu") -> None: ...
"""

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("\n    ", "\n\t").encode(),
    "coding line": lambda text: f"# -*- coding: latin-1 -*-\n{text}".encode("latin-1"),
    "no last newline": lambda text: text.rstrip().encode(),
    "form feed": lambda text: text.replace("\n\n", "\n\f\n").encode(),
    "decomposed names": lambda text: text.replace("Reç", "Rec\u0327").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_how_a_module_is_saved_changes_nothing(bare, way):
    expected = bare.write({"shop/jobs.py": ACCENTS}).generate()
    assert bare.write({"shop/jobs.py": SAVED[way](ACCENTS)}).generate() == expected


@pytest.mark.parametrize("way", ["bom", "crlf"])
def test_how_the_settings_are_saved_changes_nothing(shop, way):
    expected = shop.generate()
    shop.write({"pyproject.toml": SAVED[way](shop.read("pyproject.toml"))})
    assert shop.generate() == expected


@pytest.mark.parametrize("way", ["bom", "crlf", "cr"])
def test_a_place_is_the_same_however_the_file_is_saved(bare, way):
    source = ACCENTS.replace("année: int", "année: type")
    expected = bare.write({"shop/jobs.py": source}).errors()
    assert bare.write({"shop/jobs.py": SAVED[way](source)}).errors() == expected


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ("x = 1\ndef broken(:\n    pass\n", ":2:12:"),
        ("from handloom import job\n\n@job\nclass A\n", ":4:8:"),
        ("type A = int\n\n\nx = = 2\n", ":4:5:"),
        ("if x:\n    a\n  b\n", ":3:"),
        ("x = 1\ny = 'caf\xe9'\n".encode("latin-1"), ":2:"),
        (b"# coding: klingon\n", ":"),
        (b"x = 1\0\n", ":"),
        ("x = " + "(" * 5000 + ")" * 5000, ":"),
        ("from handloom import job\nx = " + "[" * 5000 + "]" * 5000, ":"),
    ],
    ids=range(9),
)
def test_a_syntax_error_is_placed_and_leaves_the_output_alone(shop, content, place):
    before = shop.generate()
    shop.edit("shop/jobs.py", "user_id", "user")
    shop.edit("shop/jobs.py", "template: str", "template: util.Template")
    shop.edit("shop/jobs.py", "import attrs", "import attrs, shop.util as util")
    (error,) = shop.write({"shop/util.py": content}).errors()
    assert error.startswith(f"shop/util.py{place}")
    assert error.endswith("[handloom-syntax]")
    assert shop.snapshot("shop/generated") == before


def test_one_run_reports_every_error_in_order(shop):
    shop.edit("shop/jobs.py", "def handle", "def handel")
    shop.write({"shop/a.py": "from handloom import job\n\n@job(timeout='soon')\nclass A: ..."})
    places = [error.split(": ")[0] for error in shop.errors()]
    assert places == ["shop/a.py:3:2", "shop/a.py:4:1", "shop/jobs.py:12:1"]


def test_a_comment_silences_advice_until_it_is_taken_away(shop):
    comment = "  # type: ignore[handloom-credential]"
    shop.edit("shop/jobs.py", "user_id: int", "password: str")
    (error,) = shop.errors()
    lines = shop.read("shop/jobs.py").split("\n")
    lines[int(error.split(":")[1]) - 1] += comment
    shop.write({"shop/jobs.py": "\n".join(lines)}).generate()
    shop.edit("shop/jobs.py", comment, "")
    assert shop.errors() == [error]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("packages", "pakages", "did you mean 'packages'?"),
        ('["shop"]', '["shpo"]', "pyproject.toml:2:13: error"),
        ('["shop"]', '["shpo"]', "did you mean 'shop'?"),
        ('["shop"]', "[]", "packages is empty"),
        ('["shop"]', '"shop"', "should be a list"),
        ("shop/generated", "shop", "give it a folder of its own"),
        ("shop/generated", "../elsewhere", "under one of roots"),
        ("output", 'behaviors = ["shop.jobs.Audit"]\noutput', "'shop.jobs' has no 'Audit'"),
        ("output", 'middleware = ["shop.jobs:Log"]\noutput', "write 'shop.jobs.Log'"),
        ("[tool.handloom]", "[tool.other]", "run `handloom init`"),
    ],
)
def test_a_mistake_in_the_settings_is_named(shop, old, new, expected):
    shop.edit("pyproject.toml", old, new)
    result = shop.run("generate")
    assert result.exit_code == 1
    assert expected in result.output
