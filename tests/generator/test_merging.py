"""Two branches that each add a job, merged by git."""

import subprocess

import pytest

from handloom_codegen.generate import generate
from tests.support.projects import Project

HEAD = "from dataclasses import dataclass\nfrom handloom import Injected, handler, job, step\n"


def function(name):
    return f"\n\n@job\ndef {name}(number: int) -> int:\n    return number\n"


def step(name):
    return function(name).replace("@job", "@step")


RUN = "from .generated import Steps\n\n\n@job\ndef run(steps: Injected[Steps]) -> None: ...\n"


def cls(name):
    return (
        f"\n\n@dataclass\nclass {name}Request:\n    text: str\n"
        f"\n\n@job\nclass {name}:\n    def handle(self, request: {name}Request) -> None: ...\n"
    )


def merged(root, *additions):
    """Make each addition on a branch of its own, and return the files in conflict."""

    def git(*arguments, check=True):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *settings, *arguments]
        return subprocess.run(command, cwd=root, check=check, capture_output=True, text=True).stdout

    def commit():
        project.generate()
        git("add", project.package, "pyproject.toml")
        git("commit", "--no-gpg-sign", "-m", "Change")

    base = {
        "accounts.py": HEAD + "\n\n@handler\ndef whoami() -> None: ...\n",
        "billing.py": HEAD + cls("Charge") + step("bill"),
        "mail.py": HEAD + function("send_mail") + step("sign"),
        "runs.py": HEAD + RUN + step("wrap_up"),
    }
    project = Project(root, base)
    git("init", "-b", "base")
    commit()
    for branch, (module, added, at_end) in enumerate(additions):
        git("switch", "-c", f"branch-{branch}", "base")
        text = base.get(module, HEAD)
        project.write({module: text + added if at_end else text.replace(HEAD, HEAD + added)})
        commit()
    git("merge", "--no-gpg-sign", "branch-0", check=False)
    return git("diff", "--name-only", "--diff-filter=U").split()


@pytest.mark.parametrize(
    "additions",
    [
        [("billing.py", function("send_a"), True), ("mail.py", function("send_b"), True)],
        [("billing.py", cls("Zap"), True), ("mail.py", cls("Add"), True)],
        [("accounts.py", function("zap"), True), ("billing.py", cls("Add"), True)],
        [("archive.py", cls("One"), True), ("reports.py", function("two"), True)],
        [("mail.py", function("bounce"), False), ("mail.py", function("unsubscribe"), True)],
        [("billing.py", step("refund"), True), ("mail.py", step("render"), True)],
    ],
    ids=["like names", "classes", "a module's first job", "new modules", "one module", "steps"],
)
def test_additions_merge_cleanly_and_the_result_is_up_to_date(tmp_path, additions):
    assert merged(tmp_path, *additions) == []
    assert generate(tmp_path, check=True) == []


def test_additions_at_one_spot_conflict_in_the_lists_alone_and_generate_mends_them(tmp_path):
    additions = [("refunds.py", function("one"), True), ("reports.py", function("two"), True)]
    conflicts = merged(tmp_path, *additions)
    assert conflicts
    assert {each.rpartition("/")[2] for each in conflicts} <= {
        "__init__.py",
        "app.py",
        "contracts.json",
    }
    generate(tmp_path)
    assert not any("<<<<<<<" in (tmp_path / each).read_text() for each in conflicts)
