"""The first release's real code, taken from the history, and the sample project that it runs."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.databases import connect, kind_of
from tests.support.projects import Project

COMMIT = "c204955"
HERE = Path(__file__).parent
FIXTURES = HERE / "fixtures"


class Depot(Project):
    """A copy of the sample project, run by today's code."""

    def __init__(self, root):
        self.root, self.package = Path(root), "depot"
        shutil.copytree(HERE / "project", root, dirs_exist_ok=True)

    def output(self, *command):
        result = self.run(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


class ReleasedDepot(Depot):
    """The same, generated and run by the first release."""

    def __init__(self, folder):
        super().__init__(folder / "project")
        archive = ["git", "archive", COMMIT, "handlers", "codegen"]
        files = subprocess.run(archive, cwd=HERE.parents[1], check=True, stdout=subprocess.PIPE)
        subprocess.run(["tar", "-x"], cwd=folder, input=files.stdout, check=True)
        self._path = [self.root, folder / "handlers", folder / "codegen"]
        found = self.output("python", "-c", "import handloom; print(handloom.__file__)")
        assert found.startswith(str(folder))
        self.output("python", "-m", "handloom", "generate")

    def start(self, *command, **options):
        path = os.pathsep.join(map(str, self._path))
        # Nothing here is edited, so one process can compile for the next.
        environment = {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}
        return super().start(*command, env=environment, **options)


def restore(url):
    """Fill an empty database with the store that the first release left."""
    dump = (FIXTURES / kind_of(url) / "store.sql").read_text("utf-8")
    with connect(url, autocommit=True) as connection:
        if kind_of(url) == "sqlite":
            connection.executescript(f"PRAGMA journal_mode = WAL; {dump}")
        else:
            connection.execute(dump)
    return url
