"""Which generated module holds what.

Each handler gets a module of its own in each part of the package, and services get one for each of
the user's modules. So using one job imports little more than that job, and adding one adds files.
"""

from collections.abc import Iterable, Mapping, Sequence

from handloom_codegen.emit.source import TYPE_CHECKING, Module, Names, file_stem, runtime
from handloom_codegen.emit.text import indent, literal, snake_case
from handloom_codegen.model.refs import Ref
from handloom_codegen.program import Program

_LOCALS = ("handler", "instances", "nested", "request", "response", "scope", "PROVIDERS")


class Sections:
    """Lays out the few lists that name every handler, so that branches which add to them merge.

    git merges two additions if a line stands between them. So each entry takes one line, under a
    heading for its module, and every module that has a handler keeps its heading in every list.
    """

    def __init__(self, program: Program) -> None:
        self.homes = {handler.name: handler.ref.module for handler in program.handlers}
        """The module of each handler, by name."""

    def lines(self, entries: Mapping[str, str]) -> str:
        """The key of an entry is a handler's name, or else the full name of a class."""
        sections: dict[str, list[str]] = {module: [] for module in self.homes.values()}
        for name in sorted(entries):
            home = self.homes.get(name) or name.rpartition(".")[0]
            sections.setdefault(home, []).append(entries[name])
        return "\n".join(
            line for home in sorted(sections) for line in (f"# {home}", *sections[home])
        )

    def mapping(self, entries: Mapping[str, str]) -> str:
        lines = self.lines({name: f"{entry}," for name, entry in entries.items()})
        return f"{{\n{indent(lines)}\n}}" if lines else "{}"


class Part:
    """A sub-package of the output, such as `invokers`."""

    def __init__(self, package: str, name: str, doc: str, owner: str = "handler") -> None:
        """`doc` is the docstring of each module, with `{}` for its owner."""
        self.name = name
        self.index = Module(f"{package}.{name}", doc.format(f"each {owner}"))
        self._doc = doc
        self._modules: dict[str, Module] = {}
        self._file_names = Names()

    def module_for(self, owner: str, reserved: Iterable[str] = ()) -> Module:
        """The module that goes with the name of a handler, or of one of the user's modules."""
        if owner not in self._modules:
            name = f"{self.index.name}.{self._file_names.claim(snake_case(owner))}"
            self._modules[owner] = Module(name, self._doc.format(owner), (*_LOCALS, *reserved))
        return self._modules[owner]

    def define(self, owner: str, name: str) -> Ref:
        """Reserve a name in an owner's module."""
        module = self.module_for(owner)
        return Ref(module.name, module.names.claim(name))

    def place(self, ref: Ref) -> str:
        """Spell a definition as the manifest does."""
        return f"{self.name}.{file_stem(ref.module)}:{ref.qualname}"

    def export(self, sections: Sections, names: Mapping[str, Sequence[Ref]]) -> None:
        """Make each handler's definitions importable from the sub-package itself, lazily."""
        if not names:
            return
        imports, entries = {}, {}
        for handler, refs in names.items():
            module, listed = refs[0].module, [ref.name for ref in refs]
            imports[handler] = f"from {module} import {', '.join(f'{x} as {x}' for x in listed)}"
            entries[handler] = f"{literal(file_stem(module))}: {literal(' '.join(listed))}"
        lazily = self.index.use(runtime("export_lazily"))
        self.index.add(
            f"if {self.index.use(TYPE_CHECKING)}:",
            indent(sections.lines(imports)),
            "else:",
            indent(f"{lazily}(__name__, {sections.mapping(entries)})"),
        )

    def files(self) -> dict[str, str]:
        modules = {file_stem(module.name): module for module in self._modules.values()}
        return {
            f"{self.name}/{stem}.py": module.render()
            for stem, module in {"__init__": self.index, **modules}.items()
        }
