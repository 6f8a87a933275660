"""What the plugin must know beyond the module in hand: settings, hooks and contracts."""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mypy.errors import CompileError

from handloom._util.project import find_project
from handloom.errors import ConfigError
from handloom.version import VERSION
from handloom_codegen.contracts.document import FILE_NAME
from handloom_codegen.dotted import is_within, module_at
from handloom_mypy import outlines

# These only choose the modules that are worth a closer look, so matching too much does no harm.
_MAY_DECLARE = re.compile(
    rb"@(?<!\S@)(?!attrs?\.|dataclass|(?:define|frozen|overload|property|\w+method)\b)"
)
_MAY_CALL = re.compile(rb"\.(?:enqueue|payload\(|add_trigger|configure)|read\([^(),]+,")


class Traits(NamedTuple):
    """What a module may do, judged from its text before mypy has parsed it."""

    has_hook: bool
    may_declare: bool
    may_call: bool
    """Whether it may send a payload or read job data."""

    @staticmethod
    def of(text: bytes) -> "Traits":
        may_call = _MAY_CALL.search(text) is not None
        return Traits(b"structure_hook" in text, _MAY_DECLARE.search(text) is not None, may_call)

    @property
    def may_store(self) -> bool:
        return self.may_declare or self.may_call


_PLAIN = Traits(has_hook=False, may_declare=False, may_call=False)


class ContractsFile(NamedTuple):
    text: str
    """Empty before the first `handloom generate`."""
    digest: str


class Workspace:
    def __init__(self, config_file: str | None) -> None:
        start = Path(config_file).parent if config_file else Path()
        try:
            self._project = find_project(start) or find_project(Path())
            self._outputs = [self._project.output_package] if self._project else []
        except ConfigError as error:
            raise CompileError([f"pyproject.toml: error: {error}  [handloom-config]"]) from None
        self._packages = self._project.packages if self._project else ()
        self._traits: dict[str, Traits] = {}

    def is_scanned(self, module: str) -> bool:
        """Whether the generator reads this module."""
        return is_within(module, *self._packages) and not self.is_output(module)

    def is_output(self, module: str) -> bool:
        return is_within(module, *self._outputs)

    def traits(self, module: str, path: str) -> Traits:
        if module not in self._traits:
            is_library = is_installed(path) or module.startswith("handloom.")
            is_plain = is_library or path.endswith(".pyi") or self.is_output(module)
            self._traits[module] = _PLAIN if is_plain else Traits.of(_read(path))
        return self._traits[module]

    @cached_property
    def hook_modules(self) -> set[str]:
        return {name for name, path in self._sources() if self.traits(name, path).has_hook}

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

    @cached_property
    def contracts(self) -> ContractsFile:
        content = _read(self._project.output_dir / FILE_NAME) if self._project else b""
        text = content.decode("utf-8-sig", "replace")
        return ContractsFile(text, hashlib.sha256(content).hexdigest())

    def rescan(self, module: str, path: str) -> None:
        """Take in a file that the daemon has read, perhaps for the second time."""
        self.hook_modules.discard(module)
        self._traits.pop(module, None)
        if self.is_scanned(module) and self.traits(module, path).has_hook:
            self.hook_modules.add(module)
        if self.is_output(module):
            vars(self).pop("contracts", None)

    def modules_needed_by(self, module: str, path: str) -> list[str]:
        """The modules that bear on a module's diagnostics although it does not import them."""
        traits = self.traits(module, path)
        if not traits.may_store:
            return []
        behaviors = self.behaviors if traits.may_declare and self.is_scanned(module) else ()
        return sorted({*self.hook_modules, *(name for name, _ in behaviors)})

    def cache_key(self, module: str, path: str) -> list[object]:
        """All that a module's cached diagnostics rest on, other than Python source."""
        key: list[object] = [VERSION, outlines.FORMAT, self.is_output(module)]
        traits = self.traits(module, path)
        if traits.may_store:
            key += self.modules_needed_by(module, path)
        if traits.may_call or (traits.may_declare and self.is_scanned(module)):
            key += [*map(".".join, self.behaviors), self.contracts.digest]
        return key

    def _has_module(self, parts: list[str]) -> bool:
        assert self._project
        folders = (root.joinpath(*parts) for root in self._project.import_roots)
        return any(
            each.with_suffix(".py").is_file() or (each / "__init__.py").is_file()
            for each in folders
        )

    def _sources(self) -> Iterator[tuple[str, str]]:
        for root in self._project.import_roots if self._project else ():
            for package in self._packages:
                top = root.joinpath(*package.split("."))
                for path in (top.with_suffix(".py"), *top.rglob("*.py")):
                    module = module_at(path.relative_to(root))
                    if path.is_file() and not self.is_output(module):
                        yield module, str(path)


def is_installed(path: str) -> bool:
    """Whether a file is in `site-packages`, or in Debian's `dist-packages`."""
    return "site-packages" in path or "dist-packages" in path


def _read(path: Path | str) -> bytes:
    """A file that cannot be read is mypy's to report."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""
