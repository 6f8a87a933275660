"""Which generated module holds what.

Each of the user's modules gets its own in each part of the package, so that using one job
imports little more than that job.
"""

from collections import defaultdict
from collections.abc import Iterable

from handloom_codegen.emit import source
from handloom_codegen.emit.source import Module, literal
from handloom_codegen.model.refs import Ref

_LOCALS = ("handler", "instances", "nested", "request", "response", "scope", "PROVIDERS")


class Part:
    """A sub-package of the output, such as `invokers`."""

    def __init__(self, package: str, name: str, doc: str) -> None:
        """`doc` is the docstring of each module, with `{}` for the user's module."""
        self.name = name
        self.index = Module(f"{package}.{name}", doc.format("the application"))
        self._doc = doc
        self._modules: dict[str, Module] = {}
        self._file_names = source.Names()

    def module_for(self, origin: Ref) -> Module:
        if origin.module not in self._modules:
            name = f"{self.index.name}.{self._file_names.claim(source.snake_case(origin.module))}"
            self._modules[origin.module] = Module(name, self._doc.format(origin.module), _LOCALS)
        return self._modules[origin.module]

    def define(self, origin: Ref, name: str) -> Ref:
        """Reserve a name in the module that goes with a user's definition."""
        module = self.module_for(origin)
        return Ref(module.name, module.names.claim(name))

    def place(self, ref: Ref) -> str:
        """Spell a definition as the manifest does."""
        return f"{self.name}.{source.file_stem(ref.module)}:{ref.qualname}"

    def export(self, refs: Iterable[Ref]) -> None:
        """Make definitions importable from the sub-package itself, lazily."""
        by_module = defaultdict(list)
        for ref in refs:
            by_module[source.file_stem(ref.module)].append(self.index.mention(ref))
        if not by_module:
            return
        modules = [f"{literal(m)}: {literal(' '.join(names))}" for m, names in by_module.items()]
        lazy = self.index.use(source.runtime("export_lazily"))
        exported = sorted(literal(name) for names in by_module.values() for name in names)
        self.index.add(
            source.bracketed("__all__ = [", exported, "]"),
            "",
            "if not TYPE_CHECKING:",
            source.indent(source.bracketed(f"{lazy}(__name__, {{", modules, "})", column=4)),
        )

    def files(self) -> dict[str, str]:
        modules = {source.file_stem(module.name): module for module in self._modules.values()}
        return {
            f"{self.name}/{stem}.py": module.render()
            for stem, module in {"__init__": self.index, **modules}.items()
        }
