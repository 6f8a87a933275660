"""Find the file of a module as the import system would, without importing anything."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from typing import NamedTuple

_SUFFIXES = (".py", ".pyi", *EXTENSION_SUFFIXES)


class ModuleFile(NamedTuple):
    path: str
    """Its source, else its stub, else its compiled form. Empty for a namespace package."""
    folders: tuple[str, ...] = ()
    """Where its submodules are, if it is a package."""

    @property
    def is_package(self) -> bool:
        return bool(self.folders)

    @property
    def is_compiled(self) -> bool:
        return bool(self.path) and not self.path.endswith((".py", ".pyi"))


class Finder:
    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = roots
        # The working directory is left out: output must not depend on where the command is run.
        installed = sys.path[1:] if sys.path[:1] == [os.getcwd()] else sys.path
        self._search_path = [*roots, *filter(os.path.isabs, installed)]
        self._list = cache(_entries)
        self.find = cache(self._search)

    def is_standard(self, package: str) -> bool:
        """Whether a top-level name is the standard library's, and not hidden by the project."""
        if package not in sys.stdlib_module_names:
            return False
        own = self._search_in(self._roots, package)
        return not (own and own.path)

    def is_under_roots(self, package: str) -> bool:
        return self._search_in(self._roots, package) is not None

    def walk(self, name: str, *, skip: str) -> Iterator[str]:
        """Name a module and all those below it, in a fixed order, less the package `skip`."""
        pending, seen = [name], set()
        while pending:
            name = pending.pop()
            module = self.find(name) if name != skip else None
            if module is None:
                continue
            # A symbolic link may lead back to a folder above it.
            folders = [each for each in map(os.path.realpath, module.folders) if each not in seen]
            seen.update(folders)
            if module.path.endswith(".py") and (folders or not module.folders):
                yield name
            children = {
                entry if is_folder else entry.removesuffix(".py")
                for folder in folders
                for entry, is_folder in self._list(folder).items()
                if (is_folder or entry.endswith(".py")) and entry.isprintable()
            } - {"__init__", "__pycache__", ""}
            pending += sorted((f"{name}.{c}" for c in children if "." not in c), reverse=True)

    def _search(self, name: str) -> ModuleFile | None:
        parent_name, _, last = name.rpartition(".")
        if parent_name:
            parent = self.find(parent_name)
            found = parent and self._search_in(parent.folders, last)
        else:
            found = self._search_in(self._search_path, name) or _ask_import_hooks(name)
        if name.partition(".")[0].endswith("-stubs") or (found and not found.is_compiled):
            return found
        package, dot, rest = name.partition(".")
        return self.find(f"{package}-stubs{dot}{rest}") or found

    def _search_in(self, folders: Sequence[str], name: str) -> ModuleFile | None:
        portions = []
        for folder in folders:
            if self._list(folder).get(name):
                package = os.path.join(folder, name)
                if init := self._file(package, "__init__"):
                    return ModuleFile(init, (package,))
                portions.append(package)
            if path := self._file(folder, name):
                return ModuleFile(path)
        return ModuleFile("", tuple(portions)) if portions else None

    def _file(self, folder: str, stem: str) -> str | None:
        listing = self._list(folder)
        found = next((stem + end for end in _SUFFIXES if listing.get(stem + end) is False), None)
        return found and os.path.join(folder, found)


def _entries(folder: str) -> dict[str, bool]:
    """Each entry of a folder, and whether it is one too. Names match by case, as in imports."""
    try:
        with os.scandir(folder) as entries:
            return {
                entry.name: os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                for entry in entries
            }
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}


def _ask_import_hooks(name: str) -> ModuleFile | None:
    """Find a package that an editable install maps by a hook. Finding one does not run it."""
    for hook in sys.meta_path:
        spec = None if hook is PathFinder else hook.find_spec(name, None)
        if spec and spec.has_location and spec.origin:
            return ModuleFile(spec.origin, tuple(spec.submodule_search_locations or ()))
    return None
