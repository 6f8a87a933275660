"""A user's project: its pyproject.toml and the `[tool.handloom]` table in it."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from handloom._util.suggestions import did_you_mean
from handloom.errors import ConfigError


class Project(NamedTuple):
    """The folder of a pyproject.toml, and its settings."""

    root: Path
    packages: tuple[str, ...] = ()
    roots: tuple[str, ...] = ("src", ".")
    output: str = "generated"
    app: str = ""
    behaviors: tuple[str, ...] = ()
    middleware: tuple[str, ...] = ()
    listeners: tuple[str, ...] = ()

    @property
    def import_roots(self) -> list[Path]:
        return [(self.root / root).resolve() for root in self.roots]

    @property
    def output_dir(self) -> Path:
        return (self.root / self.output).resolve()

    @property
    def output_package(self) -> str:
        """The name that the output is imported by: its path below the nearest import root."""
        output = self.output_dir
        for parent in output.parents:
            if parent in self.import_roots:
                parts = output.relative_to(parent).parts
                if all(part.isidentifier() for part in parts):
                    return ".".join(parts)
        raise ConfigError(
            f"[tool.handloom] output = {self.output!r} must be an importable package directory "
            f"under one of roots = {list(self.roots)}"
        )


def read_pyproject(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {path}: {error}") from None


def find_project(start: Path) -> Project | None:
    """Return the nearest project at or above `start` that has a `[tool.handloom]` table."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (path := folder / "pyproject.toml").is_file():
            table = read_pyproject(path).get("tool", {}).get("handloom")
            if table is not None:
                return Project(folder, **{key: _setting(path, key, table[key]) for key in table})
    return None


def require_project(start: Path) -> Project:
    if project := find_project(start):
        return project
    raise ConfigError(
        f"no pyproject.toml with a [tool.handloom] table in {start} or above; run `handloom init`"
    )


def _setting(path: Path, key: str, value: object) -> Any:
    defaults = Project._field_defaults
    where = f"{path}: [tool.handloom]"
    if key not in defaults:
        raise ConfigError(f"{where} has no setting {key!r}{did_you_mean(key, defaults)}")
    if isinstance(defaults[key], str):
        if isinstance(value, str):
            return value
        raise ConfigError(f"{where} {key} should be a string, found {value!r}")
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise ConfigError(f"{where} {key} should be a list of strings, found {value!r}")
