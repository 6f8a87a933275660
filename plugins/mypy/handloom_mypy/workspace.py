"""What the plugin must know beyond the module in hand: settings, hooks and contracts."""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from mypy.errors import CompileError

from handloom.errors import ConfigError
from handloom.project import find_project

# These only choose the modules that are worth a closer look, so matching too much does no harm.
_HAS_HOOK = re.compile(rb"register_(?:un)?structure_hook")
_MAY_DECLARE = re.compile(
    rb"^[ \t]*@(?!attrs?\.|dataclass|define\b|frozen\b|overload\b|property\b|abstractmethod\b)",
    re.MULTILINE,
)
_MAY_READ_DATA = re.compile(rb"read\([^(),]+,")


class Workspace:
    def __init__(self, config_file: str | None) -> None:
        start = Path(config_file).parent if config_file else Path()
        try:
            self._project = find_project(start) or find_project(Path())
            self._output = f"{self._project.output_package}." if self._project else None
        except ConfigError as error:
            raise CompileError([f"pyproject.toml: error: {error}  [handloom-config]"]) from None
        self._version = version("handloom")
        packages = self._project.packages if self._project else ()
        self._packages = tuple(f"{name}." for name in packages)
        self._contracts: tuple[tuple[int, int], str, str] | None = None

    def is_scanned(self, module: str) -> bool:
        """Whether the generator reads this module."""
        return f"{module}.".startswith(self._packages) and not self.is_output(module)

    def is_output(self, name: str) -> bool:
        return self._output is not None and f"{name}.".startswith(self._output)

    @cached_property
    def hook_modules(self) -> set[str]:
        return {module for module, path in self._sources() if _HAS_HOOK.search(_read(path))}

    @cached_property
    def behaviors(self) -> list[tuple[str, str]]:
        """The module and name of each app-wide behavior whose source is in the project."""
        found = []
        for name in self._project.behaviors if self._project else ():
            parts = name.split(".")
            splits = range(len(parts) - 1, 0, -1)
            if split := next((each for each in splits if self._has_module(parts[:each])), None):
                found.append((".".join(parts[:split]), ".".join(parts[split:])))
        return found

    def rescan(self, module: str, path: str) -> None:
        """Notice a hook that was added or removed while the daemon ran."""
        self.hook_modules.discard(module)
        if self.is_scanned(module) and _HAS_HOOK.search(_read(Path(path))):
            self.hook_modules.add(module)

    def may_declare(self, path: str) -> bool:
        return self._is_own(path) and _MAY_DECLARE.search(_read(Path(path))) is not None

    def modules_needed_by(self, module: str, path: str) -> list[str]:
        """The modules that bear on a module's diagnostics although it does not import them."""
        if not (self.hook_modules or self.behaviors) or self.is_output(module):
            return []
        if self.may_declare(path):
            behaviors = (name for name, _ in self.behaviors if self.is_scanned(module))
            return sorted({*self.hook_modules, *behaviors})
        reads_data = self._is_own(path) and _MAY_READ_DATA.search(_read(Path(path)))
        return sorted(self.hook_modules) if reads_data else []

    def cache_key(self, module: str, path: str) -> list[object]:
        """All that a module's cached diagnostics rest on, other than Python source."""
        if not self._project or not self._is_own(path):
            return [self._version]
        settings = [*self._packages, self._output, *self._project.behaviors]
        contracts = self._read_contracts()[1] if self.may_declare(path) else ""
        return [self._version, settings, self.modules_needed_by(module, path), contracts]

    def contracts(self) -> str:
        """The text of contracts.json, which is empty before the first `handloom generate`."""
        return self._read_contracts()[0]

    def stamp(self, module: str) -> str:
        """For a generated module, a text that changes when the contracts do."""
        return self._read_contracts()[1] if self.is_output(module) else ""

    def _read_contracts(self) -> tuple[str, str]:
        path = self._project and self._project.output_dir / "contracts.json"
        if path is None or not path.is_file():
            return "", ""
        status = path.stat()
        if not self._contracts or self._contracts[0] != (status.st_mtime_ns, status.st_size):
            content = _read(path)
            text, digest = content.decode("utf-8-sig", "replace"), hashlib.sha256(content)
            self._contracts = (status.st_mtime_ns, status.st_size), text, digest.hexdigest()
        return self._contracts[1:]

    def _is_own(self, path: str) -> bool:
        if self._project is None or "site-packages" in path:
            return False
        return Path(path).resolve().is_relative_to(self._project.root)

    def _has_module(self, parts: list[str]) -> bool:
        assert self._project
        folders = (root.joinpath(*parts) for root in self._project.import_roots)
        return any(
            each.with_suffix(".py").is_file() or (each / "__init__.py").is_file()
            for each in folders
        )

    def _sources(self) -> Iterator[tuple[str, Path]]:
        for root in self._project.import_roots if self._project else ():
            for package in self._packages:
                folder = root.joinpath(*package.split("."))
                for path in (folder.with_suffix(".py"), *folder.rglob("*.py")):
                    module = ".".join(path.relative_to(root).with_suffix("").parts)
                    if self.is_scanned(module):
                        yield module.removesuffix(".__init__"), path


def _read(path: Path) -> bytes:
    """A file that cannot be read is mypy's to report."""
    try:
        return path.read_bytes()
    except OSError:
        return b""
