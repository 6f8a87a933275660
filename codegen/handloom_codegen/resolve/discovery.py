"""Find what the scanned packages decorate, and refuse what generated code could not reach."""

import keyword
from functools import cache

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.model.refs import Location, Ref
from handloom_codegen.model.values import Name
from handloom_codegen.read import summary as s
from handloom_codegen.read.screen import Origin
from handloom_codegen.resolve.catalog import SourceCatalog
from handloom_codegen.resolve.names import External, Missing, Target, takes_parameter
from handloom_codegen.resolve.scopes import Binding, Module, absolute
from handloom_codegen.rules.markers import is_marker

_REGISTERING = ("handloom.handler", "handloom.job", "handloom.service")


class Discovery:
    def __init__(self, catalog: SourceCatalog) -> None:
        self._catalog = catalog
        self._names = catalog.names
        self._sources = catalog.sources
        self._could_be_ours = cache(self._origin_could_be_ours)
        self.candidates: list[Ref] = []
        """Decorated classes and functions that can be imported. The rules pick ours from them."""
        self.diagnostics: list[Diagnostic] = []

    def scan(self, name: str) -> None:
        module = self._names.module(name) if self._may_declare(name) else None
        if not isinstance(module, Module):
            return
        for binding, statement in module.scope.definitions():
            if statement.decorators:
                self._consider(binding, statement)
        for binding in module.scope.bindings:
            if isinstance(binding.statement, s.Assignment):
                self._refuse_call(binding, binding.statement.value)

    def _may_declare(self, name: str) -> bool:
        file = self._sources.find(name)
        assert file
        origins = self._sources.screening(file.path).decorators
        return origins is None or any(
            self._could_be_ours(Origin(absolute(each.module, name, file), each.attributes))
            for each in origins
        )

    def _origin_could_be_ours(self, origin: Origin) -> bool:
        names = self._names
        target = names.unalias(names.attributes(names.imported(origin.module), origin.attributes))
        if isinstance(target, External) and target.ref.package == "handloom":
            return True
        return isinstance(target, Missing) or self._is_marker(target) or self._wraps_marker(target)

    def _consider(self, binding: Binding, statement: s.Class | s.Function) -> None:
        obstacle = self._obstacle(binding)
        if not obstacle:
            self.candidates.append(binding.ref)
        for index, decorator in enumerate(statement.decorators):
            if obstacle and is_marker(self._catalog, self._catalog.value(decorator, binding)):
                problem = f"{statement.name} cannot be registered: {obstacle}"
                return self._report(Code.DECLARATION, problem, self._catalog.place(binding, index))
            written = _callee(decorator.value)
            target = self._resolve(written, binding)
            if self._wraps_marker(target):
                problem = (
                    f"@{written} applies Handloom's decorators as it runs, which cannot be read; "
                    f"write `{written} = compose(...)` in its place"
                )
                self._report(Code.DECLARATION, problem, self._catalog.place(binding, index))
            elif isinstance(target, Missing) and binding.body.named("handle"):
                problem = (
                    f"cannot tell whether @{written} declares {statement.name}: {target.reason}"
                )
                self._report(Code.UNRESOLVED, problem, self._catalog.place(binding, index))
        return None

    def _obstacle(self, binding: Binding) -> str | None:
        """Why generated code could not import a definition, and how to mend that."""
        module = binding.ref.module
        if binding.scope.owner and isinstance(binding.statement, s.Function):
            return "it is not at the top level of its module; move it there"
        for each in binding.outwards():
            if each is not binding and isinstance(each.statement, s.Function):
                return f"it is inside {each.statement.name}(); move it to the top level"
            if each.statement.guard.is_conditional:
                return "it is defined only under a condition; move it out of the block"
        if not all(
            part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")
        ):
            return f"no import statement can name {module!r}; rename the file or folder"
        if self._names.definition(binding.ref) is not binding:
            return "its name is bound again later in the module; rename one of them"
        return None

    def _refuse_call(self, binding: Binding, value: s.Expression | None) -> None:
        """Refuse `job(SendWelcome)` and `job(name="x")(SendWelcome)`."""
        if not (isinstance(value, s.Call) and len(value.args) == 1):
            return
        written = _callee(value.callee)
        target = self._resolve(written, binding)
        is_ours = isinstance(target, Binding) and self._is_marker(target)
        if is_ours or (isinstance(target, External) and target.ref.key in _REGISTERING):
            problem = f"{written} is applied by a call, which is not read; write @{written} instead"
            self._report(Code.DECLARATION, problem, self._catalog.place(binding))

    def _resolve(self, name: s.Dotted | None, place: Binding) -> Target | None:
        return self._names.unalias(self._names.resolve(name, place)) if name else None

    def _is_marker(self, target: Target | None) -> bool:
        return isinstance(target, Binding | External) and is_marker(self._catalog, Name(target.ref))

    def _wraps_marker(self, target: Target | None) -> bool:
        """Whether this is a function that calls one of our decorators."""
        if not (isinstance(target, Binding) and isinstance(target.statement, s.Function)):
            return False
        calls = (
            each for each in target.statement.calls if not takes_parameter(target, each.parts[0])
        )
        return any(self._is_marker(self._names.resolve(c, target, deferred=True)) for c in calls)

    def _report(self, code: Code, message: str, place: Location) -> None:
        self.diagnostics.append(Diagnostic(code, message, place))


def _callee(written: s.Expression) -> s.Dotted | None:
    name = written.callee if isinstance(written, s.Call) else written
    return name if isinstance(name, s.Dotted) else None
