"""Route mypy's hooks. It asks at every call in a program, so the answers must come quickly."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from mypy.checker import TypeChecker
from mypy.nodes import MypyFile, TypeInfo, Var
from mypy.options import Options
from mypy.plugin import (
    CheckerPluginInterface,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
    Plugin,
    ReportConfigContext,
)
from mypy.types import FunctionLike, Overloaded, Type, get_proper_type, is_named_instance

from handloom_mypy import outlines
from handloom_mypy.catalog import Library
from handloom_mypy.daemon import add_triggers
from handloom_mypy.workspace import Workspace

if TYPE_CHECKING:
    from handloom_mypy.checks import ModuleChecks

_NEEDING_NO_CHECK = (
    # For generated code.
    "handloom.dispatch.",
    "handloom.serialization.",
    # These give a marker whatever they are given, and it is checked where it is applied.
    "handloom.declarations.decorators.uses_behaviors",
    "handloom.declarations.decorators.uses_context",
)
_APP = "handloom.app.BaseApp"
_MARKER = "handloom.declarations.decorators.Marker"
_APPLYING_A_MARKER = f"{_MARKER}.__call__"
_PARTIAL = "functools.partial.__call__"
_HOOK_DECORATORS = (".register_structure_hook", ".register_unstructure_hook")
_LATE = 25
"""The priority of an import that only type checking needs, which yields in an import cycle."""
_ROUTES = (
    "get_function_hook",
    "get_function_signature_hook",
    "get_method_hook",
    "get_method_signature_hook",
)


def _is_ours(fullname: str) -> bool:
    return fullname.startswith("handloom.") and not fullname.startswith(_NEEDING_NO_CHECK)


class _Answers(dict[str, object]):
    """A memory that is quicker to ask than `functools.cache`."""

    def __init__(self, route: Callable[[str], object]) -> None:
        self._route = route

    def __missing__(self, fullname: str) -> object:
        answer = self[fullname] = self._route(fullname)
        return answer


class HandloomPlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._workspace = Workspace(options.config_file)
        self._unchecked = ("handloom.", *self._workspace.output_prefixes)
        self._checks: dict[str, ModuleChecks] = {}
        self._shared = Library({})
        self._remember_routes()

    def set_modules(self, modules: dict[str, MypyFile]) -> None:
        super().set_modules(modules)
        self._shared = Library(modules)

    def _remember_routes(self) -> None:
        """Answer a repeated question without running any Python."""
        for name in _ROUTES:
            setattr(self, name, _Answers(partial(getattr(type(self), name), self)).__getitem__)

    def report_config_data(self, ctx: ReportConfigContext) -> object:
        # The last hook before mypy writes a module's symbols to its cache.
        if not ctx.is_check and self._modules:
            self._keep_outline(self._modules[ctx.id])
        return self._workspace.cache_key(ctx.id, ctx.path)

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        if self.options.fine_grained_incremental:
            self._remember_routes()
            self._workspace.rescan(file.fullname, file.path)
        modules = self._workspace.modules_needed_by(file.fullname, file.path)
        return [(_LATE, module, -1) for module in modules]

    def get_additional_indirect_deps(self, file: MypyFile) -> set[str]:
        # The last hook before mypy frees a module's syntax tree.
        self._keep_outline(file)
        self._shared.forget(file.fullname)
        checks = self._checks.pop(file.fullname, None)
        if self.options.fine_grained_incremental or self.options.cache_fine_grained:
            add_triggers(file, self._workspace)
        return checks.module.catalog.modules_read if checks else set()

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        if _is_ours(fullname) or self._stands_for_ours(fullname):
            return partial(self._after_call, fullname)
        return None

    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        callee = fullname if fullname.endswith(_HOOK_DECORATORS) else self._our_method(fullname)
        return partial(self._after_call, callee) if callee else None

    def get_function_signature_hook(
        self, fullname: str
    ) -> Callable[[FunctionSigContext], FunctionLike] | None:
        return partial(self._before_call, fullname) if _is_ours(fullname) else None

    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        if fullname == _APPLYING_A_MARKER:
            return None  # It takes no options, and the hook after the call sees it.
        callee = fullname if fullname == _PARTIAL else self._our_method(fullname)
        return partial(self._before_call, callee) if callee else None

    def _our_method(self, fullname: str) -> str | None:
        """The method of Handloom's that this one is, inherits or overrides."""
        if fullname.startswith("builtins."):
            return None
        owner, _, name = fullname.rpartition(".")
        symbol = self.lookup_fully_qualified(owner)
        if symbol and isinstance(symbol.node, TypeInfo):
            for base in symbol.node.mro:
                if name in base.names and _is_ours(base.fullname):
                    return f"{base.fullname}.{name}"
        return None

    def _stands_for_ours(self, fullname: str) -> bool:
        """Whether this is a generated `App`, or another name for a decorator: `task = job`."""
        symbol = self.lookup_fully_qualified(fullname)
        node = symbol and symbol.node
        if isinstance(node, TypeInfo):
            return node.has_base(_APP)
        type_ = get_proper_type(node.type) if isinstance(node, Var) else None
        return isinstance(type_, Overloaded) and is_named_instance(
            type_.items[-1].ret_type, _MARKER
        )

    def _before_call(self, callee: str, ctx: FunctionSigContext | MethodSigContext) -> FunctionLike:
        if checks := self._checks_of(ctx.api):
            checks.before_call(callee, ctx)
        return ctx.default_signature

    def _after_call(self, callee: str, ctx: FunctionContext | MethodContext) -> Type:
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

        self._checks[module] = ModuleChecks(checker, self._workspace, self._library())
        return self._checks[module]

    def _library(self) -> Library:
        """The daemon changes modules in place, so what it has read once cannot be kept."""
        if self.options.fine_grained_incremental:
            return Library(self._modules or {})
        return self._shared

    def _keep_outline(self, file: MypyFile) -> None:
        if outlines.SYMBOL in file.names or not self._modules:
            return
        if not self._workspace.is_output(file.fullname):
            if outlines.is_wanted(file):
                outlines.keep(file, self._shared.take_outline(file), self._modules["builtins"])
        elif self.options.fine_grained_incremental:
            # The daemon watches only Python files, so these tell it when the contracts change.
            stamp: outlines.Outline = {
                "": {"contracts": (None, (), None, self._workspace.contracts.digest)}
            }
            outlines.keep(file, stamp, self._modules["builtins"])
