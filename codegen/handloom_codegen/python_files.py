"""All the Python files that are a project's own, scanned packages or not."""

import os
from collections.abc import Iterator
from pathlib import Path

_FOREIGN = ("node_modules", "site-packages", "build", "dist")


def python_files(top: Path) -> Iterator[Path]:
    """Pass over hidden folders, virtual environments and what builds leave behind."""
    for folder, children, names in os.walk(top):
        children[:] = sorted(each for each in children if _is_own(Path(folder, each)))
        paths = (Path(folder, name) for name in sorted(names) if name.endswith(".py"))
        yield from filter(Path.is_file, paths)


def _is_own(folder: Path) -> bool:
    is_foreign = folder.name in _FOREIGN and not os.path.exists(folder / "__init__.py")
    return not (folder.name.startswith(".") or is_foreign or os.path.exists(folder / "pyvenv.cfg"))
