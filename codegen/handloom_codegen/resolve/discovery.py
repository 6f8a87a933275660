"""Find what the scanned packages decorate, and refuse what generated code could not reach."""

import keyword
from collections.abc import Iterator
from functools import cache, partial

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.model.refs import Location, Ref
from handloom_codegen.model.values import Name
from handloom_codegen.read import summary as s
from handloom_codegen.read.screen import Origin
from handloom_codegen.resolve.catalog import SourceCatalog
from handloom_codegen.resolve.names import External, Missing, Target
from handloom_codegen.resolve.scopes import Binding, SourceModule, absolute
from handloom_codegen.rules.markers import is_marker

_REGISTERING = ("handloom.handler", "handloom.job", "handloom.service")


class Discovery:
    def __init__(self, catalog: SourceCatalog) -> None:
        self._catalog = catalog
        self._names = catalog.names
        self._sources = catalog.sources
        self._could_be_ours = cache(self._origin_could_be_ours)
        self._is_ours = cache(partial(is_marker, catalog))
        self._leads_to_marker = cache(self._search_for_marker)
        self.candidates: list[Ref] = []
        """The classes and functions that have a decorator of ours, and can be imported."""
        self.diagnostics: list[Diagnostic] = []

    def scan(self, name: str) -> None:
        module = self._names.module(name) if self._may_declare(name) else None
        if not isinstance(module, SourceModule):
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
        target = names.attributes(names.imported(origin.module), origin.attributes)
        if isinstance(target, External) and target.ref.package == "handloom":
            return True
        return isinstance(target, Missing) or self._leads_to_marker(target)

    def _consider(self, binding: Binding, statement: s.Class | s.Function) -> None:
        ours = []
        for index, value in enumerate(self._catalog.decorators(binding)):
            if self._is_ours(value):
                ours.append(index)
            elif not (isinstance(value, Name) and self._names.is_unread(value.ref.module)):
                self._refuse_indirect(binding, statement.decorators[index].value, index)
        if ours and (obstacle := self._obstacle(binding)):
            problem = f"{statement.name} cannot be registered: {obstacle}"
            self._report(Code.DECLARATION, problem, self._catalog.place(binding, ours[0]))
        elif ours:
            self.candidates.append(binding.ref)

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
        return "handle" in binding.body.names and not self._obstacle(binding)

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
        if not isinstance(written, s.Dotted):
            return
        target = self._names.unalias(self._names.resolve(written, binding))
        is_ours = isinstance(target, Binding) and self._is_marker(target)
        if is_ours or (isinstance(target, External) and target.ref.key in _REGISTERING):
            problem = f"{written} is applied by a call, which is not read; write @{written} instead"
            self._report(Code.DECLARATION, problem, self._catalog.place(binding))

    def _is_marker(self, target: Target) -> bool:
        return isinstance(target, Binding | External) and self._is_ours(Name(target.ref))

    def _search_for_marker(self, start: Target) -> bool:
        """Whether this is a marker, or a function or a value that is made from one."""
        pending, seen = [start], {start}
        while pending:
            target = pending.pop()
            if self._is_marker(target):
                return True
            found = set(self._made_from(target)) - seen
            seen |= found
            pending += found
        return False

    def _made_from(self, target: Target) -> Iterator[Target]:
        names = self._names
        if isinstance(target, External):
            yield from self._method_behind(target.ref)
        for branch in target.same_name if isinstance(target, Binding) else ():
            statement = branch.statement
            if isinstance(statement, s.Assignment):
                yield from (names.resolve(each, branch) for each in s.names_in(statement.value))
            elif isinstance(statement, s.Class):
                yield names.attributes(branch, ["__call__"])
            elif isinstance(statement, s.Function) and self._may_use_us(branch.scope.module):
                inside = branch.body.bindings[-1] if statement.body else branch
                uses = (each for each in statement.uses if each.parts[0] not in branch.parameters)
                yield from (names.resolve(each, inside, deferred=True) for each in uses)

    def _method_behind(self, member: Ref) -> Iterator[Target]:
        """The method that `registry.task` names, where `registry = Registry()`."""
        variable = member.qualname.rpartition(".")[0]
        owner = self._names.definition(Ref(member.module, variable)) if variable else None
        match owner:
            case Binding(statement=s.Assignment(value=s.Call(s.Dotted() as cls))):
                maker = self._names.unalias(self._names.resolve(cls, owner))
                if isinstance(maker, Binding) and isinstance(maker.statement, s.Class):
                    yield self._names.attributes(maker, [member.name])

    def _may_use_us(self, module: SourceModule) -> bool:
        """Whether a module may apply our decorators. If not, what it calls need not be read."""
        statements = (each.statement for each in module.scope.bindings)
        imports = (each.module for each in statements if isinstance(each, s.Import))
        return self._sources.is_own(module.name) or any(
            each.partition(".")[0] == "handloom" for each in imports
        )

    def _report(self, code: Code, message: str, place: Location) -> None:
        self.diagnostics.append(Diagnostic(code, message, place))
