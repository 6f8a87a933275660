"""The plugin as mypy sees it: what happens as each module is read, checked and cached."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy.checker import TypeChecker
from mypy.nodes import MypyFile
from mypy.options import Options
from mypy.plugin import CheckerPluginInterface, Plugin, ReportConfigContext
from mypy.types import FunctionLike, Type

from handloom_mypy import outlines
from handloom_mypy.catalog import Library
from handloom_mypy.daemon import add_triggers
from handloom_mypy.routes import HOOKS, After, Before, Routes
from handloom_mypy.workspace import Workspace

if TYPE_CHECKING:
    from handloom_mypy.checks import ModuleChecks

_LATE = 25
"""The priority of an import that only type checking needs, which yields in an import cycle."""


class HandloomPlugin(Plugin):
    # mypy looks up a hook for every name and call, which is quicker with no `__dict__` to search.
    # The slots named in `HOOKS` hide inherited methods, and are empty until `set_modules`.
    __slots__ = ("_checks", "_is_daemon", "_latest", "_library", "_unchecked", "_workspace", *HOOKS)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._is_daemon = options.fine_grained_incremental
        self._workspace = Workspace(options.config_file)
        self._unchecked = ("handloom.", *self._workspace.output_prefixes)
        self._checks: dict[str, ModuleChecks] = {}
        self._latest: ModuleChecks | None = None
        self._library = Library({})

    def set_modules(self, modules: dict[str, MypyFile]) -> None:
        super().set_modules(modules)
        self._library = Library(modules)
        self._install_routes()

    def report_config_data(self, ctx: ReportConfigContext) -> object:
        # The last hook before mypy writes a module's symbols to its cache.
        if not ctx.is_check and self._modules:
            self._keep_outline(self._modules[ctx.id])
        return self._workspace.cache_key(ctx.id, ctx.path)

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        if self._is_daemon:
            self._install_routes()
            self._workspace.rescan(file.fullname, file.path)
        modules = self._workspace.modules_needed_by(file.fullname, file.path)
        return [(_LATE, module, -1) for module in modules]

    def get_additional_indirect_deps(self, file: MypyFile) -> set[str]:
        # The last hook before mypy frees a module's syntax tree.
        self._keep_outline(file)
        self._library.forget(file.fullname)
        self._latest = None
        checks = self._checks.pop(file.fullname, None)
        if self._is_daemon or self.options.cache_fine_grained:
            add_triggers(file, self._workspace)
        return checks.module.catalog.modules_read if checks else set()

    def _install_routes(self) -> None:
        """Replace the `get_*_hook` methods for calls, forgetting their earlier answers."""
        modules, prefixes = self._library.modules, self._workspace.output_prefixes
        routes = Routes(modules, prefixes, self._before_call, self._after_call, self._is_cleared)
        for name, hook in routes.hooks().items():
            setattr(self, name, hook)

    def _is_cleared(self) -> bool:
        return self._latest is not None and self._latest.is_cleared()

    def _before_call(self, callee: str, ctx: Before) -> FunctionLike:
        if checks := self._checks_of(ctx.api):
            checks.before_call(callee, ctx)
        return ctx.default_signature

    def _after_call(self, callee: str, ctx: After) -> Type:
        if checks := self._checks_of(ctx.api):
            checks.after_call(callee, ctx)
        return ctx.default_return_type

    def _checks_of(self, checker: CheckerPluginInterface) -> ModuleChecks | None:
        assert isinstance(checker, TypeChecker)
        module = checker.tree.fullname
        checks = self._checks.get(module)
        # The daemon makes a new checker whenever it returns to a module, and so nothing goes stale.
        if checks and checks.module.checker is checker:
            return checks
        if checker.can_skip_diagnostics or module.startswith(self._unchecked):
            return None
        from handloom_mypy.checks import ModuleChecks

        # The daemon changes modules in place, so what has been read of them cannot be kept.
        library = Library(checker.modules) if self._is_daemon else self._library
        self._latest = self._checks[module] = ModuleChecks(checker, self._workspace, library)
        return self._latest

    def _keep_outline(self, file: MypyFile) -> None:
        if outlines.SYMBOL in file.names or not self._modules:
            return
        if not self._workspace.is_output(file.fullname):
            if outlines.is_wanted(file):
                outlines.keep(file, self._library.take_outline(file), self._modules["builtins"])
        elif self._is_daemon:
            # The daemon watches only Python files, so these tell it when the contracts change.
            stamp = outlines.of_constant("contracts", self._workspace.contracts.digest)
            outlines.keep(file, stamp, self._modules["builtins"])
