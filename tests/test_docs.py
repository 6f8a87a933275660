"""Runs the manual's examples.

A block with a `title` is written to that path, `sh` blocks are run in order, and a `text` block
straight after one must appear in its output. Other Python blocks are compiled.
"""

import ast
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.projects import BIN

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r'^```(?P<language>\w+)(?: title="(?P<title>.+?)")?\n(?P<code>.*?)^```\n'
    r"(?:\n*```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_says(page, tmp_path):
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if block["title"]:
            path = tmp_path / block["title"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block["code"], "utf-8")
        elif block["language"] == "python":
            compile(block["code"], page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        elif block["language"] == "sh":
            ran = subprocess.run(
                ["bash", "-ec", block["code"]],
                cwd=tmp_path,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert ran.returncode == 0, ran.stdout
            assert (block["output"] or "").strip() in ran.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
