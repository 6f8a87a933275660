"""Choose the checks that a call needs."""

from mypy.nodes import Expression
from mypy.plugin import MethodContext

from handloom_mypy.calls.data import check_data_read
from handloom_mypy.calls.literals import check_literals
from handloom_mypy.calls.overrides import check_overrides
from handloom_mypy.calls.payloads import check_arguments, check_payloads
from handloom_mypy.calls.replays import check_step_arguments
from handloom_mypy.catalog import Library
from handloom_mypy.checked_module import CheckedModule
from handloom_mypy.declarations import Declarations
from handloom_mypy.internals import TypeChecker, applies_decorator, place_of
from handloom_mypy.routes import STEP_CALL, WITH_OWN_SIGNATURE, After, Before
from handloom_mypy.workspace import Workspace


class ModuleChecks:
    def __init__(self, checker: TypeChecker, workspace: Workspace, library: Library) -> None:
        self.module = CheckedModule(checker, workspace, library)
        self._declarations = Declarations(self.module)

    def before_call(self, callee: str, ctx: Before) -> None:
        if callee == STEP_CALL:
            return
        place = place_of(ctx.context, ctx.args)
        # A decorator with a bad option matches no overload, and so never reaches `after_call`.
        if self._declarations.is_decorator(place):
            self._declarations.check(place)
        elif not self._declarations.covers(place):
            ref = self.module.catalog.translate.ref(callee)
            if ref.key not in WITH_OWN_SIGNATURE:
                check_literals(self.module, ref, ctx)

    def after_call(self, callee: str, ctx: After) -> None:
        if callee == STEP_CALL:
            check_step_arguments(self.module, ctx)
            return
        place = place_of(ctx.context, ctx.args)
        if applies_decorator(ctx.args) or self._declarations.is_decorator(place):
            if isinstance(place, Expression):
                self._declarations.check(place)
            return
        ref = self.module.catalog.translate.ref(callee)
        key = ref.key
        if key in WITH_OWN_SIGNATURE and isinstance(ctx, MethodContext):
            check_arguments(self.module, ref.name, ctx)
            return
        check_overrides(self.module, ctx)
        if isinstance(ctx, MethodContext):
            if key.startswith(("handloom.Scheduler.", "handloom.PayloadScheduler.")):
                check_payloads(self.module, ctx)
            elif key in ("handloom.JobData.read", "handloom.JobData.try_read"):
                check_data_read(self.module, ctx)
