"""Runs the manual's examples and the demo.

A block with a `title` is written to that path, `sh` blocks are run in order, and a `text` block
straight after one must appear in its output. An `sh` block must succeed, unless it ends with the
comment `# exits 1`. Other Python blocks are compiled. A page that does not run `handloom init`
starts with the settings that it would write.
"""

import ast
import os
import re
import subprocess
from pathlib import Path

import pytest

import handloom
from tests.support.projects import BIN

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r'^```(?P<language>\w+)(?: title="(?P<title>.+?)")?\n(?P<code>.*?)^```\n'
    r"(?:\n*```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
SETTINGS = '[tool.handloom]\npackages = ["shop"]\noutput = "shop/generated"\n'
GIT_USER = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in [("NAME", "Test"), ("EMAIL", "test@example.com")]
}


def shell(script, folder, **variables):
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env={**os.environ, **GIT_USER, "PATH": path, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_says(page, tmp_path):
    blocks = list(BLOCK.finditer(page.read_text("utf-8")))
    if not any("handloom init" in block["code"] for block in blocks):
        (tmp_path / "pyproject.toml").write_text(SETTINGS)
    for block in blocks:
        if block["title"]:
            path = tmp_path / block["title"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block["code"], "utf-8")
        elif block["language"] == "python":
            compile(block["code"], page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        elif block["language"] == "sh":
            ran = shell(block["code"], tmp_path, MYPY_CACHE_DIR=str(tmp_path.parent / "docs-mypy"))
            assert ran.returncode == int(block["code"].endswith("# exits 1\n")), ran.stdout
            assert (block["output"] or "").strip() in ran.stdout


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")), ids=lambda page: page.name)
def test_links_from_outside_the_site_lead_somewhere(page):
    """`make docs` checks the links of the pages in docs/."""
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_demo_shows_each_part_within_a_terminal():
    ran = shell("python -m shop.demo", ROOT, PYTHONPATH="examples", HANDLOOM_STORE="memory://")
    assert ran.returncode == 0, ran.stdout
    for line in ("will retry in 1s", "is on its way", "was cancelled", "should be Decimal"):
        assert line in ran.stdout
    assert "send-welcome:payload.customer_id: was removed or renamed" in ran.stdout
    assert max(map(len, ran.stdout.splitlines())) <= 80


def test_every_page_is_in_the_navigation_and_the_readme():
    pages = {page.name for page in (ROOT / "docs").glob("*.md")}
    assert set(re.findall(r'"([\w-]+\.md)"', (ROOT / "zensical.toml").read_text())) == pages
    linked = re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8"))
    assert set(linked) == pages - {"index.md"}


def test_every_public_name_is_in_the_api_reference():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    listed = re.findall(r"^::: handloom\.(\w+)$", page, re.MULTILINE)
    assert sorted(listed) == sorted(handloom.__all__)
