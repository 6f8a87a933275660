import textwrap

import pytest
from click.testing import CliRunner

from handloom.cli import main
from handloom_codegen.generate import load_plan

SETTINGS = '[tool.handloom]\npackages = ["shop"]\noutput = "shop/generated"\n'

JOBS = """\
import attrs
from handloom import job


@attrs.frozen
class Welcome:
    user_id: int
    template: str = "v2"


@job
class SendWelcome:
    async def handle(self, request: Welcome) -> None: ...
"""


class Folder:
    """The working directory, as a user's project of any layout."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            path.write_bytes(textwrap.dedent(content).encode() if is_text else content)
        return self

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write({name: self.read(name).replace(old, new)})

    def run(self, *arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def generate(self):
        result = self.run("generate")
        assert result.exit_code == 0, result.output
        return self.snapshot("shop/generated")

    def errors(self):
        result = self.run("generate")
        assert result.exit_code == 1, result.output
        return result.stdout.splitlines()

    def handlers(self):
        return {handler.name: handler for handler in load_plan(self.root).program.handlers}

    def snapshot(self, below="."):
        paths = (self.root / below).rglob("*")
        return {str(p.relative_to(self.root)): p.is_file() and p.read_bytes() for p in paths}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    return Folder(root)


@pytest.fixture
def bare(folder):
    """A project with settings and an empty package."""
    return folder.write({"pyproject.toml": SETTINGS, "shop/__init__.py": ""})


@pytest.fixture
def shop(bare):
    """A project with one job."""
    return bare.write({"shop/jobs.py": JOBS})


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed packages."""
    packages = Folder(tmp_path / "site-packages")
    packages.root.mkdir()
    monkeypatch.syspath_prepend(packages.root)
    return packages
