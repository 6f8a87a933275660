"""Every declaration is found or refused; none is passed over, and no user code is run."""

import sys

import pytest

from handloom_codegen.read import parser

BODY = "class Extra:\n    def handle(self) -> None: ...\n"
MARKERS = "from handloom import compose, job\nnightly = compose(job(queue='night'))\n"


def inside(block, source):
    return block + "\n" + "".join(f"    {line}\n" for line in source.splitlines())


@pytest.mark.parametrize(
    "head",
    [
        "from handloom import job as dataclass\n@dataclass",
        "import handloom as h\n@h.job()",
        "from handloom import *\n@job",
        "from .markers import nightly\n@nightly",
        "from . import markers\n@ markers . nightly",
        "from . import markers\n@(markers.nightly)",
        "from .markers import *\n@nightly",
        "from .markers import nightly as property\n@property",
        "from .markers import compose, nightly\n@compose(nightly)",
        "from attrs import define\nfrom .markers import nightly\ndefine = nightly\n@define",
        "from attrs import define\nif True:\n  from .markers import nightly as define\n@define",
        "try:\n  from .markers import nightly\nexcept ImportError:\n  raise\n@nightly",
        "from company import nightly\n@nightly",
        "import company\nweekly = company.nightly\n@weekly",
        "from shared import weekly\n@weekly",
        "import shop.markers\n@shop.markers.nightly",
        "import os; from .markers import (  # (all of them)\n  compose,\n  nightly as n,\n)\n@n",
        "from .markers \\\n  import nightly\n@nightly",
        "try: from .markers import nightly\nexcept ImportError: raise\n@nightly",
        "lazy from .markers import nightly\n@nightly",
        "lazy import handloom as h\n@h.job",
    ],
)  # fmt: skip
def test_a_marker_is_recognised_under_any_name(bare, site, head):
    site.write({"company.py": MARKERS, "shared.py": "import company\nweekly = company.nightly"})
    # With an inherited `handle`, only the decorator can give the declaration away.
    heir = f"from .base import Extra as Base\n{head}\nclass Extra(Base): ..."
    bare.write({"shop/markers.py": MARKERS, "shop/base.py": BODY, "shop/extra.py": heir})
    assert list(bare.handlers()) == ["extra"]


@pytest.mark.parametrize(
    ("source", "line", "advice"),
    [
        (inside("def make():", f"@job\n{BODY}"), 3, "inside make()"),
        (inside("class A:", inside("def f(a):", inside("with a:", f"@job\n{BODY}"))), 5, "f()"),
        (inside("if DEBUG:", f"@job\n{BODY}"), 3, "only under a condition"),
        (inside("if __name__ == '__main__':", f"@job\n{BODY}"), 3, "only under a condition"),
        (inside("for _ in range(2):", f"@job\n{BODY}"), 3, "only under a condition"),
        (f"@job\n{BODY}{BODY}", 2, "bound again later"),
        ("class A:\n    @service\n    def make(self) -> int: ...", 3, "top level"),
        (f"{BODY}job(Extra)", 4, "write @job"),
        (f"{BODY}Other = job(name='x')(Extra)", 4, "write @job"),
        (f"def mine(cls):\n    return job(cls)\n@mine\n{BODY}", 4, "compose"),
        (f"mine = lambda cls: job(cls)\n@mine\n{BODY}", 3, "compose"),
        (f"mine = job if DEBUG else print\n@mine\n{BODY}", 3, "compose"),
        (f"if DEBUG:\n    mine = print\nelse:\n    mine = job\n@mine\n{BODY}", 6, "compose"),
        (f"from absent import mine\n@mine\n{BODY}", 3, "'absent' is neither"),
    ],
)  # fmt: skip
def test_what_cannot_be_registered_is_an_error(bare, source, line, advice):
    bare.write({"shop/extra.py": f"from handloom import job, service\n{source}"})
    (error,) = bare.errors()
    assert error.startswith(f"shop/extra.py:{line}:")
    assert advice in error


@pytest.mark.parametrize(
    "wrapper",
    [
        "def mine(cls): return nightly(cls)",
        "def mine(cls): return apply(cls)\ndef apply(cls): return compose(nightly)(cls)",
        "def mine(cls):\n  for each in (nightly, print): each(cls)",
        "def mine(cls):\n  from .markers import job as mark\n  return mark(cls)",
        "def pick(): return nightly\nmine = pick()",
        "class Mine:\n  def __call__(self, cls): return nightly(cls)\nmine = Mine()",
        "class Jobs:\n  def add(self, cls): return job(cls)\njobs = Jobs()\nmine = jobs.add",
    ],
)
def test_a_wrapper_is_refused_though_its_module_never_names_handloom(bare, wrapper):
    bare.write({"shop/markers.py": MARKERS, "shop/wrap.py": f"from .markers import *\n{wrapper}"})
    (error,) = bare.write({"shop/extra.py": f"from .wrap import mine\n@mine\n{BODY}"}).errors()
    assert error.startswith("shop/extra.py:2:2: error: this decorator reaches Handloom's")


def test_a_wrapper_is_refused_behind_modules_that_import_each_other(bare):
    files = {
        "shop/markers.py": MARKERS,
        "shop/a.py": "from . import b, markers\ndef mark(c): return markers.nightly(b.other(c))",
        "shop/b.py": "from . import a\ndef mine(cls): return a.mark(cls)\ndef other(cls): ...",
        "shop/fine.py": "from .b import other\n@other\ndef f(): ...",
        "shop/extra.py": "from .b import mine\n@mine\ndef f(): ...",
    }
    (error,) = bare.write(files).errors()
    assert error.startswith("shop/extra.py:2:2: error: this decorator reaches Handloom's")


def test_a_marker_is_refused_when_called_in_a_module_that_never_names_handloom(bare):
    source = f"from .markers import nightly\n{BODY}nightly(Extra)"
    (error,) = bare.write({"shop/markers.py": MARKERS, "shop/extra.py": source}).errors()
    assert error.startswith("shop/extra.py:4:1: error: nightly is applied by a call")


@pytest.mark.parametrize("binding", ["for job in cls.jobs", "with cls.lock as job"])
def test_a_variable_named_like_our_decorator_is_not_ours(shop, binding):
    source = f"def wrap(cls):\n  {binding}: print(job)\n  return cls\n@wrap\n{BODY}"
    shop.write({"shop/extra.py": f"from handloom import job\n{source}"})
    assert list(shop.handlers()) == ["send-welcome"]


def test_composing_the_decorators_of_others_declares_nothing(shop):
    source = "import attrs\nfrom handloom import compose\nplain = compose(attrs.define)\n@plain\n"
    assert list(shop.write({"shop/extra.py": source + BODY}).handlers()) == ["send-welcome"]


def test_a_local_class_is_noticed_in_a_module_that_never_names_handloom(bare):
    source = inside("def make():", f"from .markers import nightly\n@nightly\n{BODY}")
    (error,) = bare.write({"shop/markers.py": MARKERS, "shop/extra.py": source}).errors()
    assert error.startswith("shop/extra.py:3:6: error: Extra cannot be registered")


@pytest.mark.parametrize("name", ["my-jobs.py", "import/jobs.py", "0001_jobs.py"])
def test_a_declaration_in_a_module_that_cannot_be_imported_is_an_error(bare, name):
    (error,) = bare.write({f"shop/{name}": f"from handloom import job\n@job\n{BODY}"}).errors()
    assert "rename the file or folder" in error


def test_a_declaration_for_another_python_is_left_out(shop):
    block = inside("if sys.version_info < (3, 8):", f"@job\n{BODY}")
    shop.write({"shop/extra.py": f"import sys\nfrom handloom import job\n{block}"})
    assert list(shop.handlers()) == ["send-welcome"]


def test_a_parameter_named_like_our_decorator_is_not_ours(shop):
    source = inside("def wrap(job):", f"@job\n{BODY}return job(Extra)") + "@wrap\ndef f(): ..."
    shop.write({"shop/extra.py": f"from handloom import job\n{source}"})
    assert list(shop.handlers()) == ["send-welcome"]


def test_a_link_back_to_the_package_is_not_followed(shop):
    (shop.root / "shop/again").symlink_to(shop.root / "shop")
    (shop.root / "shop/itself").symlink_to("itself")
    assert [each.ref.module for each in shop.handlers().values()] == ["shop.jobs"]


def test_user_code_is_never_run(shop):
    trap = "open('ran', 'w')\nraise SystemExit\n"
    shop.write({"shop/__init__.py": trap, "shop/jobs.py": trap + shop.read("shop/jobs.py")})
    shop.generate()
    assert not (shop.root / "ran").exists()
    assert str(shop.root) not in str(getattr(sys.modules.get("shop"), "__path__", ""))


def test_only_modules_that_matter_are_parsed(shop, monkeypatch):
    views = """
        import dataclasses
        from absent import patch
        from handloom import Retry
        from .util import logged

        @logged
        @patch("shop")
        @dataclasses.dataclass
        class View:
            @property
            def title(self): ...
    """
    parsed, summarize = [], parser.summarize
    monkeypatch.setattr(parser, "summarize", lambda t, **k: parsed.append(t) or summarize(t, **k))
    util = "from .jobs import Welcome\ndef logged(f): return f(Welcome)"
    shop.write({"shop/views.py": views, "shop/util.py": util, "shop/draft.py": "def ("}).generate()
    assert parsed == [shop.read("shop/jobs.py")]
