"""Which calls the plugin looks at. mypy asks at every call, so answers must be quick."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from mypy.lookup import lookup_fully_qualified
from mypy.nodes import MypyFile, SymbolNode, TypeInfo, Var
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import FunctionLike, Overloaded, Type, get_proper_type, is_named_instance

Before: TypeAlias = FunctionSigContext | MethodSigContext
After: TypeAlias = FunctionContext | MethodContext
_Route: TypeAlias = tuple[Callable[[Before], FunctionLike] | None, Callable[[After], Type] | None]

HOOKS = (
    "get_function_signature_hook",
    "get_function_hook",
    "get_method_signature_hook",
    "get_method_hook",
)

_NO_HOOKS = (None, None)
_FOR_GENERATED_CODE = ("handloom.dispatch.", "handloom.serialization.", "handloom.staleness.")
_APP = "handloom.app.BaseApp"
_DECORATORS = "handloom.declarations.decorators."
_MARKER = f"{_DECORATORS}Marker"
_SEEN_AFTERWARDS = {
    _DECORATORS + name for name in ("Marker.__call__", "uses_behaviors", "uses_context")
}
"""These have no overloads to fail, so the hook after the call is always reached."""
_PARTIAL = "functools.partial.__call__"
_HOOK_DECORATORS = (".register_structure_hook", ".register_unstructure_hook")


class Routes:
    """`before` and `after` take the full name of the callee, and mypy's context.

    Making that context costs mypy more than most hooks do. So Handloom's decorators get no hook
    while `is_cleared` says that they are known to be sound.
    """

    def __init__(
        self,
        modules: dict[str, MypyFile],
        output_prefixes: tuple[str, ...],
        before: Callable[[str, Before], FunctionLike],
        after: Callable[[str, After], Type],
        is_cleared: Callable[[], bool],
    ) -> None:
        self._modules = modules
        self._output_prefixes = output_prefixes
        self._before = before
        self._after = after
        self._is_cleared = is_cleared

    def hooks(self) -> Mapping[str, Callable[[str], object]]:
        """By the method of `Plugin` that each replaces. A repeated question runs no Python."""
        each = (*self._answers(self._function), *self._answers(self._method))
        return {name: answers.__getitem__ for name, answers in zip(HOOKS, each, strict=True)}

    def _answers(self, route: Callable[[str], _Route]) -> tuple["_Answers", "_Answers"]:
        """mypy asks about a name before its call and after, so both answers are kept at once."""

        def learn(fullname: str) -> _Route:
            is_decorator = fullname.startswith(_DECORATORS)
            if is_decorator and self._is_cleared():
                return _NO_HOOKS
            before, after = hooks = route(fullname)
            # A decorator's hooks are not kept, because `is_cleared` changes its answer.
            if not (is_decorator and before):
                befores[fullname] = before
            if not (is_decorator and after):
                afters[fullname] = after
            return hooks

        befores, afters = _Answers(learn, 0), _Answers(learn, 1)
        return befores, afters

    def _function(self, fullname: str) -> _Route:
        if _is_ours(fullname):
            return self._both(fullname)
        is_wanted = self._stands_for_ours(fullname)
        return (None, partial(self._after, fullname)) if is_wanted else _NO_HOOKS

    def _method(self, fullname: str) -> _Route:
        if fullname == _PARTIAL:
            return partial(self._before, fullname), None
        if callee := self._our_method(fullname):
            return self._both(callee)
        is_wanted = fullname.endswith(_HOOK_DECORATORS)
        return (None, partial(self._after, fullname)) if is_wanted else _NO_HOOKS

    def _both(self, callee: str) -> _Route:
        before = None if callee in _SEEN_AFTERWARDS else partial(self._before, callee)
        return before, partial(self._after, callee)

    def _our_method(self, fullname: str) -> str | None:
        """The method of Handloom's that this one is, inherits or overrides."""
        if fullname.startswith("builtins."):
            return None
        owner, _, name = fullname.rpartition(".")
        if isinstance(info := self._node(owner), TypeInfo):
            for base in info.mro:
                if name in base.names and _is_ours(base.fullname):
                    return f"{base.fullname}.{name}"
        return None

    def _stands_for_ours(self, fullname: str) -> bool:
        """Whether this is an `App`, or another name for a decorator: `task = job`."""
        if fullname.startswith(self._output_prefixes):
            return fullname.endswith(".app.App")
        node = self._node(fullname)
        if isinstance(node, TypeInfo):
            return node.has_base(_APP)
        type_ = get_proper_type(node.type) if isinstance(node, Var) else None
        return isinstance(type_, Overloaded) and is_named_instance(
            type_.items[-1].ret_type, _MARKER
        )

    def _node(self, fullname: str) -> SymbolNode | None:
        symbol = lookup_fully_qualified(fullname, self._modules)
        return symbol.node if symbol else None


class _Answers(dict[str, object]):
    """One side of each route, in a memory that is twice as quick to ask as `functools.cache`."""

    __slots__ = ("_learn", "_side")

    def __init__(self, learn: Callable[[str], _Route], side: int) -> None:
        self._learn = learn
        self._side = side

    def __missing__(self, fullname: str) -> object:
        return self._learn(fullname)[self._side]


def _is_ours(fullname: str) -> bool:
    return fullname.startswith("handloom.") and not fullname.startswith(_FOR_GENERATED_CODE)
