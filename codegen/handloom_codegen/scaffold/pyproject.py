"""Add to a pyproject.toml, keeping its comments, order and line ends."""

import codecs
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit

from handloom._util.project import Project, read_pyproject
from handloom.errors import ConfigError

_PLUGIN = "handloom_mypy"


def is_configured(root: Path) -> bool:
    path = root / "pyproject.toml"
    return path.exists() and "handloom" in read_pyproject(path).get("tool", {})


def configure(project: Project) -> list[str]:
    """Write the project's settings, and return notes on what else was done or is left to do."""
    path = project.root / "pyproject.toml"
    original = path.read_bytes() if path.exists() else b""
    text = original.decode("utf-8-sig")
    editor = _Editor(text.replace("\r\n", "\n"))

    notes = [_ship_output(editor, project), _enable_plugin(editor, project)]
    settings: dict[str, object] = {"packages": list(project.packages)}
    if project.roots != Project._field_defaults["roots"]:
        settings["roots"] = list(project.roots)
    settings["output"] = project.output
    if project.app:
        settings["app"] = project.app
    editor.add_table("tool.handloom", settings)

    encoding = "utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8"
    path.write_bytes(_with_line_ends_of(text, editor.text).encode(encoding))
    return [note for note in notes if note]


def _with_line_ends_of(original: str, edited: str) -> str:
    """End each line that was kept as it ended before, and the others like the first line."""
    old, new = original.split("\n")[:-1], edited.split("\n")
    usual = "\r" if old and old[0].endswith("\r") else ""
    lines = [line + usual for line in new[:-1]]
    matcher = SequenceMatcher(None, [line.removesuffix("\r") for line in old], new[:-1], False)
    for source, target, count in matcher.get_matching_blocks():
        lines[target : target + count] = old[source : source + count]
    return "\n".join([*lines, new[-1]])


class _Editor:
    def __init__(self, text: str) -> None:
        self.text = text

    def get(self, dotted: str) -> Any:
        return _descend(tomlkit.parse(self.text), dotted)

    def add_table(self, dotted: str, values: dict[str, object]) -> None:
        """Add a table at the very end, where it moves nothing."""
        table = f"[{dotted}]\n{tomlkit.dumps(values)}"
        gap = "\n" * (0 if not self.text else 1 if self.text.endswith("\n") else 2)
        try:
            tomlkit.parse(self.text + gap + table)
        except ValueError:
            raise ConfigError(
                f"pyproject.toml cannot be extended as it is written; add this to it:\n{table}"
            ) from None
        self.text += gap + table

    def add_item(self, dotted: str, key: str, item: str) -> None:
        """Add a string to a list, which is made if need be."""
        document = tomlkit.parse(self.text)
        table = _descend(document, dotted)
        if table is None:
            return self.add_table(dotted, {key: [item]})
        if key not in table:
            table[key] = [item]
        elif item in table[key]:
            return None
        elif isinstance(table[key], str):
            table[key] = f"{table[key]}, {item}"  # mypy also takes its plugins this way.
        else:
            table[key].append(item)
        self.text = tomlkit.dumps(document)
        return None


def _descend(table: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        table = None if table is None else table.get(key)
    return table


def _ship_output(editor: _Editor, project: Project) -> str | None:
    """Build backends take a package's subfolders with it, except setuptools when given a list."""
    parent, _, name = project.output_package.rpartition(".")
    if not parent:
        return f"If you build a wheel, list {name} among its packages."
    if editor.get("tool.setuptools.packages") is None:
        return None
    editor.add_item("tool.setuptools.package-data", parent, f"{name}/**/*")
    return "Added the output to setuptools' package data, so that your wheel includes it."


def _enable_plugin(editor: _Editor, project: Project) -> str:
    for name in ("mypy.ini", ".mypy.ini", "setup.cfg"):
        path = project.root / name
        if path.is_file() and b"[mypy]" in path.read_bytes():
            return f"To check declarations with mypy, add `plugins = {_PLUGIN}` to {name}."
    editor.add_item("tool.mypy", "plugins", _PLUGIN)
    return "Enabled the mypy plugin."
