"""Throw-away user projects: written to a folder, generated, and imported or run."""

import importlib
import os
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

BIN = Path(sys.executable).parent


class Project:
    """A project of one package, whose output is `<package>.generated`.

    The package's name is unique, so that many can be imported into one test process. Sources
    refer to their own package by relative imports.
    """

    def __init__(self, root, files, **settings):
        self.root = Path(root)
        self.package = f"sample_{uuid.uuid4().hex[:10]}"
        self.configure(**settings)
        self.write({"__init__.py": "", **files})

    def configure(self, **lists):
        """Write pyproject.toml. App-wide lists name classes from the package down: "jobs.Audit"."""
        lines = [
            "[tool.handloom]",
            f'packages = ["{self.package}"]',
            f'output = "{self.package}/generated"',
        ]
        for setting, names in lists.items():
            if setting == "app":
                lines.append(f'app = "{self.package}.{names}"')
            else:
                lines.append(f"{setting} = {[f'{self.package}.{name}' for name in names]}")
        (self.root / "pyproject.toml").write_text("\n".join(lines) + "\n")

    def write(self, files):
        """Write modules of the package, given as text or as the path of a file to copy."""
        for name, source in files.items():
            path = self.root / self.package / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = source.read_text("utf-8") if isinstance(source, Path) else source
            path.write_text(textwrap.dedent(text), "utf-8")

    def edit(self, name, old, new):
        text = (self.root / self.package / name).read_text("utf-8")
        assert old in text
        self.write({name: text.replace(old, new)})

    def generate(self):
        from handloom_codegen.generate import generate

        generate(self.root)
        return self

    def module(self, name):
        importlib.invalidate_caches()
        sys.path.insert(0, str(self.root))
        try:
            return importlib.import_module(f"{self.package}.{name}")
        finally:
            sys.path.remove(str(self.root))

    @property
    def App(self):
        return self.module("generated").App

    def forget(self):
        """Drop the package's modules, as a new process would have none."""
        for name in [name for name in sys.modules if name.partition(".")[0] == self.package]:
            del sys.modules[name]

    def start(self, *command, env=None, **options):
        """Start `handloom`, `python` or another installed program in the project's folder."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        environment = {**os.environ, "PYTHONPATH": str(self.root), **(env or {})}
        program, *arguments = map(str, command)
        return subprocess.Popen(
            [BIN / program, *arguments], cwd=self.root, env=environment, **options
        )

    def run(self, *command, input="", **options):
        with self.start(*command, stdin=subprocess.PIPE, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=150)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
