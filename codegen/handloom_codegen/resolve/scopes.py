"""The statements of modules and class bodies, arranged for looking names up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from handloom_codegen.dotted import absolute
from handloom_codegen.model.refs import Ref
from handloom_codegen.read import summary as s
from handloom_codegen.read.finder import ModuleFile

_DEFINITIONS = (s.Class, s.Function)


class SourceModule:
    def __init__(self, name: str, file: ModuleFile, summary: s.Summary) -> None:
        self.name = name
        self.file = file
        self.summary = summary
        self.scope = Scope(self, None, summary.body)
        self.defers_annotations = summary.postpones_annotations or file.path.endswith(".pyi")


class Scope:
    """The body of a module, or of its `owner`: a class or a function."""

    def __init__(
        self, module: SourceModule, owner: Binding | None, body: Sequence[s.Statement]
    ) -> None:
        self.module = module
        self.owner = owner
        self.is_class = owner is not None and isinstance(owner.statement, s.Class)
        self.bindings = [Binding(self, index, each) for index, each in enumerate(body)]
        self.names: dict[str, list[Binding]] = {}
        for binding in self.bindings:
            self.names.setdefault(binding.statement.name, []).append(binding)
        self.stars = self.names.get("*", [])

    def definitions(self) -> Iterator[tuple[Binding, s.Class | s.Function]]:
        """Every class and function at any depth, in the order of the source."""
        for binding in self.bindings:
            if isinstance(statement := binding.statement, _DEFINITIONS):
                yield binding, statement
                if any(isinstance(each, _DEFINITIONS) for each in statement.body):
                    yield from binding.body.definitions()


class Binding:
    """A statement that binds a name, and the place from which the names in it are looked up."""

    def __init__(self, scope: Scope, index: int, statement: s.Statement) -> None:
        self.scope = scope
        self.index = index
        self.statement = statement
        self.outwards: tuple[Binding, ...] = (
            (self, *scope.owner.outwards) if scope.owner else (self,)
        )
        """This, and then each definition around it."""
        declared: Sequence[s.TypeParameter] = getattr(statement, "type_parameters", ())
        self.type_parameters = {each.name: each for each in declared}
        owner, name = scope.owner, statement.name
        self.ref: Ref = owner.ref.member(name) if owner else Ref(scope.module.name, name)

    @cached_property
    def body(self) -> Scope:
        return Scope(self.scope.module, self, getattr(self.statement, "body", ()))

    @cached_property
    def parameters(self) -> frozenset[str]:
        return frozenset(each.name for each in getattr(self.statement, "parameters", ()))

    @cached_property
    def source(self) -> str:
        """The full name of the module that an import statement takes from."""
        assert isinstance(self.statement, s.Import)
        module = self.scope.module
        return absolute(self.statement.module, module.name, is_package=module.file.is_package)

    @property
    def same_name(self) -> Sequence[Binding]:
        """Every statement of its scope that binds its name, itself included."""
        return self.scope.names[self.statement.name]


def in_effect(bindings: Sequence[Binding]) -> Sequence[Binding]:
    """Of one name's bindings, the last that is no fallback, followed by its fallbacks."""
    bindings = [each for each in bindings if not _only_annotates(each.statement)] or bindings
    for index in range(len(bindings) - 1, 0, -1):
        if not bindings[index].statement.guard.is_fallback:
            return bindings[index:]
    return bindings


def _only_annotates(statement: s.Statement) -> bool:
    return isinstance(statement, s.Assignment) and statement.value is None
