"""Every file under cases/ goes through both the generator and the mypy plugin.

A comment names a diagnostic for the next line of code, and a part of its message:

    # expect[handle]: rename handel()

`generator[...]` and `plugin[...]` name one that only that tool can give. Nothing else may be found.
"""

import re
import shutil
from pathlib import Path

import pytest

from handloom_codegen.diagnostics import BuildError, Code
from handloom_codegen.generate import generate
from tests.support.typecheck import SETTINGS, ours, run_module

HERE = Path(__file__).parent
CASES = sorted(
    path.relative_to(HERE).as_posix() for path in HERE.glob("cases/**/*.py") if path.stat().st_size
)
PROJECT = """
[tool.handloom]
packages = ["cases"]
behaviors = ["cases.app_wide.pipeline.Transaction"]
"""
EXPECTATION = re.compile(r"\s*# (expect|generator|plugin)\[([\w-]+)\]:? ?(.*)")


def expected(case, *tools):
    waiting, found = [], []
    for number, line in enumerate((HERE / case).read_text().splitlines(), 1):
        if comment := EXPECTATION.fullmatch(line):
            waiting.append(comment.groups())
        else:
            found += [(number, f"handloom-{c}", text) for tool, c, text in waiting if tool in tools]
            waiting = []
    return found


def check(case, tool, output):
    unexpected = [each for each in ours(output) if each.path == case]
    missing = []
    for line, code, text in expected(case, "expect", tool):
        alike = (r for r in unexpected if (r.line, r.code) == (line, code) and text in r.message)
        if report := next(alike, None):
            unexpected.remove(report)
        else:
            missing.append((line, code, text))
    assert (missing, unexpected) == ([], [])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    shutil.copytree(HERE / "cases", root / "cases")
    (root / "pyproject.toml").write_text(PROJECT + SETTINGS)
    return root


@pytest.fixture(scope="module")
def generator_output(root):
    with pytest.raises(BuildError) as raised:
        generate(root)
    return str(raised.value)


@pytest.mark.parametrize("case", CASES)
def test_the_generator_reports_what_a_case_expects(case, generator_output):
    check(case, "generator", generator_output)


def test_the_plugin_reports_what_each_case_expects(root, subtests):
    cold = run_module(root, "mypy", "cases")
    for case in CASES:
        with subtests.test(case):
            check(case, "plugin", cold)

    # Check the cases again, strictly, while all that they import comes from the cache.
    for path in root.glob("cases/**/*.py"):
        if path.stem in ("calls", "handlers", "jobs", "storage"):
            path.write_text(path.read_text() + "# mypy: disallow-any-generics\n")
    assert ours(run_module(root, "mypy", "cases")) == ours(cold)


def test_every_code_has_a_section_in_the_docs():
    page = (HERE.parents[1] / "docs/diagnostics.md").read_text()
    assert sorted(re.findall(r"^### (\S+)", page, re.MULTILINE)) == sorted(Code)
