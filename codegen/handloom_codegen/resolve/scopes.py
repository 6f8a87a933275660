"""The statements of modules and class bodies, arranged for looking names up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from handloom_codegen.model.refs import Ref
from handloom_codegen.read import summary as s
from handloom_codegen.read.finder import ModuleFile


class Module:
    def __init__(self, name: str, file: ModuleFile, summary: s.Summary) -> None:
        self.name = name
        self.file = file
        self.summary = summary
        self.scope = Scope(self, None, summary.body)
        self.defers_annotations = summary.postpones_annotations or file.path.endswith(".pyi")


class Scope:
    """The body of a module, or of its `owner`: a class or a function."""

    def __init__(self, module: Module, owner: Binding | None, body: Sequence[s.Statement]) -> None:
        self.module = module
        self.owner = owner
        self.bindings = [Binding(self, index, each) for index, each in enumerate(body)]
        self._by_name: dict[str, list[Binding]] = {}
        for binding in self.bindings:
            self._by_name.setdefault(binding.statement.name, []).append(binding)

    def named(self, name: str) -> Sequence[Binding]:
        return self._by_name.get(name, ())

    def definitions(self) -> Iterator[tuple[Binding, s.Class | s.Function]]:
        """Every class and function at any depth, in the order of the source."""
        for binding in self.bindings:
            if isinstance(binding.statement, s.Class | s.Function):
                yield binding, binding.statement
                if binding.statement.body:
                    yield from binding.body.definitions()


class Binding:
    """A statement that binds a name, and the place from which the names in it are looked up."""

    def __init__(self, scope: Scope, index: int, statement: s.Statement) -> None:
        self.scope = scope
        self.index = index
        self.statement = statement
        self.ref: Ref = (
            scope.owner.ref.member(statement.name)
            if scope.owner
            else Ref(scope.module.name, statement.name)
        )

    @cached_property
    def body(self) -> Scope:
        statement = self.statement
        body = statement.body if isinstance(statement, s.Class | s.Function) else ()
        return Scope(self.scope.module, self, body)

    def outwards(self) -> Iterator[Binding]:
        """This, and then each definition around it."""
        binding: Binding | None = self
        while binding:
            yield binding
            binding = binding.scope.owner


def in_effect(bindings: Sequence[Binding]) -> Sequence[Binding]:
    """Of one name's bindings, the last that is no fallback, followed by its fallbacks."""
    for index in range(len(bindings) - 1, 0, -1):
        if not bindings[index].statement.guard.is_fallback:
            return bindings[index:]
    return bindings


def absolute(name: str, importer: str, file: ModuleFile) -> str:
    """Spell out a module name that may be relative. One that climbs too far stays as it is."""
    rest = name.lstrip(".")
    levels = len(name) - len(rest)
    package = importer.split(".") if file.folders else importer.split(".")[:-1]
    if not 0 < levels <= len(package):
        return name
    return ".".join(filter(None, [*package[: len(package) - levels + 1], rest]))
