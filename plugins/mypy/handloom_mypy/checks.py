"""Choose the checks that a call needs."""

from mypy.nodes import Expression
from mypy.plugin import MethodContext

from handloom_mypy.calls.data import check_data_read
from handloom_mypy.calls.literals import check_literals
from handloom_mypy.calls.overrides import check_overrides
from handloom_mypy.calls.payloads import check_payloads
from handloom_mypy.catalog import Library
from handloom_mypy.checked_module import CheckedModule
from handloom_mypy.declarations import Declarations
from handloom_mypy.internals import TypeChecker, applies_decorator, place_of
from handloom_mypy.routes import After, Before
from handloom_mypy.workspace import Workspace


class ModuleChecks:
    def __init__(self, checker: TypeChecker, workspace: Workspace, library: Library) -> None:
        self.module = CheckedModule(checker, workspace, library)
        self._declarations = Declarations(self.module)

    def before_call(self, callee: str, ctx: Before) -> None:
        place = place_of(ctx.context, ctx.args)
        # A decorator with a bad option matches no overload, and so never reaches `after_call`.
        if self._declarations.is_decorator(place):
            self._declarations.check(place)
        elif not self._declarations.covers(place):
            check_literals(self.module, self.module.catalog.translate.ref(callee), ctx)

    def after_call(self, callee: str, ctx: After) -> None:
        place = place_of(ctx.context, ctx.args)
        if applies_decorator(ctx.args) or self._declarations.is_decorator(place):
            if isinstance(place, Expression):
                self._declarations.check(place)
            return
        check_overrides(self.module, ctx)
        if isinstance(ctx, MethodContext):
            key = self.module.catalog.translate.ref(callee).key
            if key.startswith(("handloom.Scheduler.", "handloom.PayloadScheduler.")):
                check_payloads(self.module, ctx)
            elif key in ("handloom.JobData.read", "handloom.JobData.try_read"):
                check_data_read(self.module, ctx)
