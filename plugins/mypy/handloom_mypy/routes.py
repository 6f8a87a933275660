"""Which calls the plugin looks at. mypy asks at every call, so answers must be quick."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

from mypy.lookup import lookup_fully_qualified
from mypy.nodes import MypyFile, SymbolNode, TypeInfo, Var
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import FunctionLike, Overloaded, Type, get_proper_type, is_named_instance

T = TypeVar("T")
Before: TypeAlias = FunctionSigContext | MethodSigContext
After: TypeAlias = FunctionContext | MethodContext

HOOKS = (
    "get_function_signature_hook",
    "get_function_hook",
    "get_method_signature_hook",
    "get_method_hook",
)

_FOR_GENERATED_CODE = ("handloom.dispatch.", "handloom.serialization.")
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
        each = self._before_function, self._after_function, self._before_method, self._after_method
        return {
            name: _Answers(answer, self._is_cleared).__getitem__
            for name, answer in zip(HOOKS, each, strict=True)
        }

    def _before_function(self, fullname: str) -> Callable[[Before], FunctionLike] | None:
        is_wanted = _is_ours(fullname) and fullname not in _SEEN_AFTERWARDS
        return partial(self._before, fullname) if is_wanted else None

    def _after_function(self, fullname: str) -> Callable[[After], Type] | None:
        is_wanted = _is_ours(fullname) or self._stands_for_ours(fullname)
        return partial(self._after, fullname) if is_wanted else None

    def _before_method(self, fullname: str) -> Callable[[Before], FunctionLike] | None:
        if fullname in _SEEN_AFTERWARDS:
            return None
        callee = fullname if fullname == _PARTIAL else self._our_method(fullname)
        return partial(self._before, callee) if callee else None

    def _after_method(self, fullname: str) -> Callable[[After], Type] | None:
        callee = fullname if fullname.endswith(_HOOK_DECORATORS) else self._our_method(fullname)
        return partial(self._after, callee) if callee else None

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


class _Answers(dict[str, T | None]):
    """A memory that is twice as quick to ask as `functools.cache`."""

    __slots__ = ("_answer", "_is_cleared")

    def __init__(self, answer: Callable[[str], T], is_cleared: Callable[[], bool]) -> None:
        self._answer = answer
        self._is_cleared = is_cleared

    def __missing__(self, fullname: str) -> T | None:
        if fullname.startswith(_DECORATORS):
            return None if self._is_cleared() else self._answer(fullname)
        answer = self[fullname] = self._answer(fullname)
        return answer


def _is_ours(fullname: str) -> bool:
    return fullname.startswith("handloom.") and not fullname.startswith(_FOR_GENERATED_CODE)
