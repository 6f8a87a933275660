"""Which generated module holds what.

Each handler gets a module of its own in each part of the package, and services get one for each of
the user's modules. So using one job imports little more than that job, and adding one adds files.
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
        """`doc` is the docstring of each module, with `{}` for its owner."""
        self.name = name
        self.index = Module(f"{package}.{name}", doc.format("the application"))
        self._doc = doc
        self._modules: dict[str, Module] = {}
        self._file_names = source.Names()

    def module_for(self, owner: str, reserved: Iterable[str] = ()) -> Module:
        """The module that goes with the name of a handler, or of one of the user's modules."""
        if owner not in self._modules:
            name = f"{self.index.name}.{self._file_names.claim(source.snake_case(owner))}"
            self._modules[owner] = Module(name, self._doc.format(owner), (*_LOCALS, *reserved))
        return self._modules[owner]

    def define(self, owner: str, name: str) -> Ref:
        """Reserve a name in an owner's module."""
        module = self.module_for(owner)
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
