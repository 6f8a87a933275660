"""Choose the checks that a call needs."""

from mypy.checker import TypeChecker
from mypy.nodes import Expression, TempNode
from mypy.plugin import MethodContext

from handloom_mypy.calls.data import check_data_read
from handloom_mypy.calls.literals import check_literals
from handloom_mypy.calls.overrides import check_overrides
from handloom_mypy.calls.payloads import check_payloads
from handloom_mypy.catalog import Library
from handloom_mypy.declarations import Declarations
from handloom_mypy.module import Module
from handloom_mypy.routes import After, Before
from handloom_mypy.workspace import Workspace


class ModuleChecks:
    def __init__(self, checker: TypeChecker, workspace: Workspace, library: Library) -> None:
        self.module = Module(checker, workspace, library)
        self._declarations = Declarations(self.module)

    def is_cleared(self) -> bool:
        """Whether mypy is at the top level of this module, and every decorator there is sound."""
        checker = self.module.checker
        # In an import cycle, mypy moves on to the next module with no word to the plugin.
        is_current = checker.tscope.module is not None
        return self._declarations.are_sound and is_current and len(checker.scope.stack) == 1

    def before_call(self, callee: str, ctx: Before) -> None:
        # Also here, because a call with a bad option matches no overload, and gets no further.
        if self._declarations.is_decorator(ctx.context):
            self._declarations.check(ctx.context)
        elif not self._declarations.covers(ctx.context):
            check_literals(self.module, self.module.catalog.translate.ref(callee), ctx)

    def after_call(self, callee: str, ctx: After) -> None:
        place = ctx.context
        # mypy applies a decorator by calling it on a placeholder.
        is_applied = bool(ctx.args) and TempNode in map(type, ctx.args[0])
        if is_applied or self._declarations.is_decorator(place):
            if isinstance(place, Expression):
                self._declarations.check(place)
            return
        check_overrides(self.module, ctx)
        if isinstance(ctx, MethodContext):
            key = self.module.catalog.translate.ref(callee).key
            if key.startswith("handloom.Scheduler."):
                check_payloads(self.module, ctx)
            elif key in ("handloom.JobData.read", "handloom.JobData.try_read"):
                check_data_read(self.module, ctx)
