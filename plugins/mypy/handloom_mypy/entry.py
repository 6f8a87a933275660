"""The plugin as mypy sees it: what happens as each module is read, checked and cached."""

import json
from collections.abc import Callable
from functools import cache, partial
from itertools import islice

from mypy.nodes import MypyFile
from mypy.options import Options
from mypy.plugin import CheckerPluginInterface, Plugin, ReportConfigContext
from mypy.types import FunctionLike, Type

from handloom_mypy import internals, outlines, routes
from handloom_mypy.calls.type_forms import bind_type_form
from handloom_mypy.catalog import Library
from handloom_mypy.checks import ModuleChecks
from handloom_mypy.daemon import add_triggers
from handloom_mypy.routes import After, Before
from handloom_mypy.workspace import Workspace

_LATE = 25
"""The priority of an import that only type checking needs, which yields in an import cycle."""


class HandloomPlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._is_daemon = options.fine_grained_incremental
        self._workspace = Workspace(options.config_file)
        self._checks: ModuleChecks | None = None
        self.set_modules({})

    def set_modules(self, modules: dict[str, MypyFile]) -> None:
        super().set_modules(modules)
        self._library = Library(modules)
        self._function = cache(partial(routes.function_callee, modules))
        self._method = cache(partial(routes.method_callee, modules))

    def get_function_signature_hook(self, fullname: str) -> Callable[[Before], FunctionLike] | None:
        return partial(self._before_call, fullname) if routes.is_ours(fullname) else None

    def get_function_hook(self, fullname: str) -> Callable[[After], Type] | None:
        return partial(self._after_call, callee) if (callee := self._function(fullname)) else None

    def get_method_signature_hook(self, fullname: str) -> Callable[[Before], FunctionLike] | None:
        callee = fullname if fullname == routes.PARTIAL else self._method(fullname)
        return partial(self._before_call, callee) if callee else None

    def get_method_hook(self, fullname: str) -> Callable[[After], Type] | None:
        return partial(self._after_call, callee) if (callee := self._method(fullname)) else None

    def report_config_data(self, ctx: ReportConfigContext) -> object:
        # A newer mypy caches a module's symbols just after this, before `_finish` is reached.
        if not ctx.is_check and internals.HAS_MODULE_HOOK:
            self._keep_outline(self._library.modules[ctx.id])
        return self._workspace.cache_key(ctx.id, ctx.path)

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        if self._is_daemon:
            self._function.cache_clear()
            self._method.cache_clear()
            self._workspace.rescan(file.fullname, file.path)
        modules = self._workspace.modules_needed_by(file.fullname, file.path)
        return [(_LATE, module, -1) for module in modules]

    def get_additional_indirect_deps(self, file: MypyFile) -> set[str]:
        self._finish(file)
        return set()

    def _before_call(self, callee: str, ctx: Before) -> FunctionLike:
        if checks := self._checks_of(ctx.api):
            checks.before_call(callee, ctx)
        return ctx.default_signature if internals.HAS_TYPE_FORM else bind_type_form(ctx)

    def _after_call(self, callee: str, ctx: After) -> Type:
        if checks := self._checks_of(ctx.api):
            checks.after_call(callee, ctx)
        return ctx.default_return_type

    def _checks_of(self, api: CheckerPluginInterface) -> ModuleChecks | None:
        checker = internals.checker_of(api)
        # The daemon makes a new checker whenever it returns to a module, and so nothing goes stale.
        if self._checks and self._checks.module.checker is checker:
            return self._checks
        module = internals.file_of(checker).fullname
        is_ours = module.startswith("handloom.") or self._workspace.is_output(module)
        if is_ours or internals.ignores_errors(checker):
            return None
        # The daemon changes modules in place, so what has been read of them cannot be kept.
        library = Library(self._library.modules) if self._is_daemon else self._library
        self._checks = ModuleChecks(checker, self._workspace, library)
        return self._checks

    def _finish(self, file: MypyFile) -> None:
        """Save what needs an analysed module's syntax tree, which mypy is about to free."""
        self._keep_outline(file)
        if self._is_daemon or self.options.cache_fine_grained:
            add_triggers(file, self._workspace)

    def _keep_outline(self, file: MypyFile) -> None:
        if internals.hidden_text(file) is not None or not outlines.is_wanted(file):
            return
        builtins = self._library.modules["builtins"]
        if not self._workspace.is_output(file.fullname):
            internals.hide_text(file, json.dumps(outlines.harvest(file)), builtins)
        elif self._is_daemon:
            # The daemon watches only Python files, so these tell it when the contracts change.
            internals.hide_text(file, json.dumps({self._workspace.contracts.digest: {}}), builtins)


class ProbingPlugin(HandloomPlugin):
    """For a mypy with no hook for each module: a probe in each module leads to `_finish`."""

    _modules_seen = 0

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        self._probe(file)
        return super().get_additional_deps(file)

    def get_type_analyze_hook(self, fullname: str) -> None:
        # A module whose imports alone have changed is parsed without `get_additional_deps`.
        # mypy asks for this hook as it begins to analyse any module, for the type of `__name__`.
        modules = self._library.modules
        if (added := len(modules) - self._modules_seen) > 0:
            for file in islice(reversed(modules.values()), added):
                self._probe(file)
        self._modules_seen = len(modules)

    def get_method_hook(self, fullname: str) -> Callable[[After], Type] | None:
        return self._on_probe if fullname == internals.PROBE else super().get_method_hook(fullname)

    def _probe(self, file: MypyFile) -> None:
        if outlines.is_wanted(file):
            internals.add_probe(file)

    def _on_probe(self, ctx: After) -> Type:
        self._finish(internals.file_of(internals.checker_of(ctx.api)))
        return ctx.default_return_type
