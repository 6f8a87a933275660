"""The plugin's `Catalog`: the program as the module that mypy is checking sees it."""

from collections.abc import Callable, Sequence
from functools import cached_property

from mypy import nodes
from mypy.nodes import MypyFile

from handloom_codegen.model.facts import Facts
from handloom_codegen.model.payloads import payload_facts
from handloom_codegen.model.refs import Location, Ref, Site
from handloom_codegen.model.types import Instance
from handloom_mypy import outlines
from handloom_mypy.statements import Definition, definitions
from handloom_mypy.symbols import Symbols
from handloom_mypy.translation import Translator
from handloom_mypy.workspace import is_installed


class Library:
    """What has been read of each module, so that the many that import it share the work."""

    def __init__(self, modules: dict[str, MypyFile]) -> None:
        self.translate = Translator(modules)
        self.modules = modules
        self._read: dict[str, Symbols] = {}

    def symbols(self, module: str) -> Symbols | None:
        if module not in self._read:
            file = self.modules.get(module)
            if file is None or not outlines.is_wanted(file):
                return None
            self._read[module] = Symbols(file, self.translate)
        return self._read[module]


class MypyCatalog:
    def __init__(self, file: MypyFile, library: Library, on_read: Callable[[str], None]) -> None:
        self.file = file
        self.translate = library.translate
        self.ancestries: dict[Ref, Sequence[Instance]] = {}
        self._library = library
        self._on_read = on_read
        self._facts: dict[Ref, Facts | None] = {}

    def lookup(self, ref: Ref) -> Facts | None:
        if ref not in self._facts:
            symbols = self._symbols(ref.module)
            self._facts[ref] = (symbols and symbols.lookup(ref)) or payload_facts(self, ref)
        return self._facts[ref]

    def is_installed(self, ref: Ref) -> bool:
        file = self._library.modules.get(ref.module)
        return file is not None and is_installed(file.path)

    def public_path(self, ref: Ref) -> Ref:
        return ref  # The plugin writes no code.

    def locate(self, site: Site) -> Location:
        """Find a site in `file`, the only module in which mypy lets a plugin report."""
        name = site.ref.qualname
        while name and name not in self._statements:
            name = name.rpartition(".")[0]
        node = _part(self._statements[name], site)
        return Location(self.file.path, node.line, node.column + 1)

    def resolve(self, ref: Ref) -> Ref:
        """Where a name that a module may only import is defined."""
        symbols = self._symbols(ref.module)
        node = symbols and symbols.node(ref.qualname)
        return self.translate.ref(node.fullname) if node else ref

    def functions(self, module: str) -> list[Ref]:
        """The decorated definitions at the top level of a module."""
        symbols = self._symbols(module)
        entries = symbols.outline[""] if symbols else {}
        return [Ref(module, name) for name, (decorators, *_) in entries.items() if decorators]

    def _symbols(self, module: str) -> Symbols | None:
        if symbols := self._library.symbols(module):
            self._on_read(module)
        return symbols

    @cached_property
    def _statements(self) -> dict[str, Definition]:
        return dict(definitions(self.file.defs))


def _part(statement: Definition, site: Site) -> nodes.Context:
    if site.decorator is not None and isinstance(statement, nodes.ClassDef):
        return statement.decorators[site.decorator]
    if site.decorator is not None and isinstance(statement, nodes.Decorator):
        return statement.original_decorators[site.decorator]
    node = statement.func if isinstance(statement, nodes.Decorator) else statement
    for index, argument in enumerate(node.arguments if isinstance(node, nodes.FuncDef) else ()):
        if site.parameter in (argument.variable.name, f"#{index}"):
            return argument
    return node
