"""Find what the scanned packages decorate, and refuse what generated code could not reach."""

import keyword
from functools import cache, partial

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.model.classes import applied, evaluate
from handloom_codegen.model.refs import Location, Ref
from handloom_codegen.model.values import Call, Name, Value, callee_key
from handloom_codegen.read import summary as s
from handloom_codegen.read.screen import Origin
from handloom_codegen.resolve.catalog import SourceCatalog
from handloom_codegen.resolve.marker_search import COMPOSE, MarkerSearch
from handloom_codegen.resolve.names import External, Missing, Target
from handloom_codegen.resolve.scopes import Binding, SourceModule
from handloom_codegen.rules.markers import DECLARING, is_marker

_REGISTERING = {f"handloom.{kind}" for kind in DECLARING}


class Discovery:
    def __init__(self, catalog: SourceCatalog) -> None:
        self._catalog = catalog
        self._names = catalog.names
        self._search = MarkerSearch(catalog)
        self._is_ours = cache(partial(is_marker, catalog))
        self.candidates: list[Ref] = []
        """The classes and functions that have a decorator of ours, and can be imported."""
        self.diagnostics: list[Diagnostic] = []

    def scan(self, name: str) -> None:
        module = self._names.module(name) if self._search.may_declare(name) else None
        if not isinstance(module, SourceModule):
            return
        for binding, statement in module.scope.definitions():
            written = s.Display(tuple(each.value for each in statement.decorators))
            if written.items and (
                self._could_handle(binding) or self._may_be_ours(written, binding)
            ):
                self._consider(binding, statement)
        for binding in module.scope.bindings:
            if isinstance(binding.statement, s.Assignment):
                self._refuse_call(binding, binding.statement.value)

    def _consider(self, binding: Binding, statement: s.Class | s.Function) -> None:
        ours = []
        for index, value in enumerate(self._catalog.decorators(binding)):
            if self._is_ours(value):
                ours.append(index)
            elif not self._is_surely_another(value):
                self._refuse_indirect(binding, statement.decorators[index].value, index)
        if ours and (obstacle := self._obstacle(binding)):
            problem = f"{statement.name} cannot be registered: {obstacle}"
            self._report(Code.DECLARATION, problem, self._catalog.place(binding, ours[0]))
        elif ours:
            self.candidates.append(binding.ref)

    def _is_surely_another(self, decorator: Value) -> bool:
        """Whether this is a known library's decorator, or composes only those of others."""
        if isinstance(decorator, Name) and self._names.is_unread(decorator.ref.module):
            return True
        if callee_key(evaluate(self._catalog, decorator)) != COMPOSE:
            return False
        parts = (x.callee if isinstance(x, Call) else x for x in applied(self._catalog, decorator))
        return not any(
            isinstance(x, Name) and self._leads_to_marker(External(x.ref)) for x in parts
        )

    def _refuse_indirect(self, binding: Binding, decorator: s.Expression, index: int) -> None:
        """Refuse a decorator that may apply one of ours in a way that only running it shows."""
        for position, name in enumerate(s.names_in(decorator)):
            target = self._names.resolve(name, binding)
            if self._leads_to_marker(target):
                problem = (
                    f"this decorator reaches Handloom's through {name} in a way that only running "
                    "it would show; use ours directly, or bind a name to compose(...)"
                )
                self._report(Code.STATIC, problem, self._catalog.place(binding, index))
            elif position == 0 and isinstance(target, Missing) and self._could_handle(binding):
                problem = f"cannot tell if @{name} declares {binding.ref.name}: {target.reason}"
                self._report(Code.UNRESOLVED, problem, self._catalog.place(binding, index))

    def _could_handle(self, binding: Binding) -> bool:
        members = binding.statement.body if isinstance(binding.statement, s.Class) else ()
        return any(each.name == "handle" for each in members) and not self._obstacle(binding)

    def _obstacle(self, binding: Binding) -> str | None:
        """Why generated code could not import a definition, and how to mend that."""
        module = binding.ref.module
        if binding.scope.owner and isinstance(binding.statement, s.Function):
            return "it is not at the top level of its module; move it there"
        for each in binding.outwards:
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
        written = value.callee.callee if isinstance(value.callee, s.Call) else value.callee
        if not (isinstance(written, s.Dotted) and self._may_be_ours(written, binding)):
            return
        target = self._names.unalias(self._names.resolve(written, binding))
        is_ours = isinstance(target, Binding) and self._is_marker(target)
        if is_ours or (isinstance(target, External) and target.ref.key in _REGISTERING):
            problem = f"{written} is applied by a call, which is not read; write @{written} instead"
            self._report(Code.DECLARATION, problem, self._catalog.place(binding))

    def _is_marker(self, target: Target) -> bool:
        return isinstance(target, Binding | External) and self._is_ours(Name(target.ref))

    def _may_be_ours(self, written: s.Expression, binding: Binding) -> bool:
        """Asked first, since resolving a name parses every module on its way."""
        origins = (Origin(binding.ref.module, name.parts) for name in s.names_in(written))
        return any(map(self._search.leads_to_marker, origins))

    def _leads_to_marker(self, target: Target) -> bool:
        if not isinstance(target, Binding | External):
            return False
        attributes = tuple(target.ref.qualname.split("."))
        return self._search.leads_to_marker(Origin(target.ref.module, attributes))

    def _report(self, code: Code, message: str, place: Location) -> None:
        self.diagnostics.append(Diagnostic(code, message, place))
