"""Run mypy on a throw-away project."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

import pytest

# Libraries that no diagnostic depends on, and that would take most of a cold run's time.
SETTINGS = """
[tool.mypy]
plugins = ["handloom_mypy"]
show_column_numbers = true

[[tool.mypy.overrides]]
module = ["psycopg.*", "sqlalchemy.*", "django.*", "asyncpg.*", "rich.*", "click.*", "numpy.*"]
follow_imports = "skip"
follow_imports_for_stubs = true
"""

_LINE = re.compile(r"(.+?):(\d+):\d+: error: (.*?)  \[([\w-]+)\]")


class Report(NamedTuple):
    path: str
    line: int
    message: str
    code: str


def run_module(root, *arguments):
    """Return the output of `python -m ...`, which may report findings but must not fail."""
    path = filter(None, [str(root), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(path)}
    done = subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=root,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1) and not done.stderr, done.stdout + done.stderr
    return done.stdout


def reports(output):
    """Read the error lines of mypy or of the generator."""
    found = filter(None, map(_LINE.fullmatch, output.splitlines()))
    return sorted(Report(each[1], int(each[2]), each[3], each[4]) for each in found)


def ours(output):
    return [each for each in reports(output) if each.code.startswith("handloom-")]


@pytest.fixture
def warm_mypy(tmp_path_factory, monkeypatch):
    """Give `mypy --strict` a copy of the cache of its first run, by whichever runner."""
    base = tmp_path_factory.getbasetemp()
    first = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "first-mypy-cache"
    own = tmp_path_factory.mktemp("mypy") / "cache"
    if first.exists():
        shutil.copytree(first, own)
    monkeypatch.setenv("MYPY_CACHE_DIR", str(own))
    yield
    with suppress(OSError):  # Another run was first, or the test used another checker.
        own.rename(first)
