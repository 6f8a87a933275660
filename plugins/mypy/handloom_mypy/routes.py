"""Which calls the plugin looks at, and the name of Handloom's that each stands for."""

from typing import TypeAlias

from mypy.nodes import MypyFile, SymbolNode, TypeInfo, Var
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import Instance, Overloaded, get_proper_type

from handloom_mypy.internals import lookup_fully_qualified

Before: TypeAlias = FunctionSigContext | MethodSigContext
After: TypeAlias = FunctionContext | MethodContext

PARTIAL = "functools.partial.__call__"
"""How a marker made with `functools.partial` is applied."""

STEP_CALL = "a step"
"""Stands for the `__call__` of any step, whose parameters are the user's."""

_FOR_GENERATED_CODE = tuple(
    f"handloom.{name}."
    for name in ("serialization", "staleness", "dispatch.bindings", "dispatch.namespaces")
)
"""Generated code calls these thousands of times, and the plugin has no check for them."""
_SENDING = ("enqueue", "enqueue_sync", "payload")
WITH_OWN_SIGNATURE = {f"handloom.FunctionScheduler.{name}" for name in _SENDING}
"""The methods of a function's scheduler that take the user's parameters, and none of ours."""

_HOOK_DECORATORS = (".register_structure_hook", ".register_unstructure_hook")


def is_ours(fullname: str) -> bool:
    return fullname.startswith("handloom.") and not fullname.startswith(_FOR_GENERATED_CODE)


def function_callee(modules: dict[str, MypyFile], fullname: str) -> str | None:
    """The name itself, if it is Handloom's, an `App`, or a decorator's alias: `task = job`."""
    if is_ours(fullname):
        return fullname
    node = _node(modules, fullname)
    if isinstance(node, TypeInfo):
        return fullname if any(_is_our_class(base, "BaseApp") for base in node.mro) else None
    type_ = get_proper_type(node.type) if isinstance(node, Var) else None
    result = get_proper_type(type_.items[-1].ret_type) if isinstance(type_, Overloaded) else None
    is_alias = isinstance(result, Instance) and _is_our_class(result.type, "Marker")
    return fullname if is_alias else None


def method_callee(modules: dict[str, MypyFile], fullname: str) -> str | None:
    """Handloom's method that this one is, inherits or overrides, or a cattrs decorator."""
    owner, _, name = fullname.rpartition(".")
    if isinstance(info := _node(modules, owner), TypeInfo):
        if name == "__call__" and any(_is_our_class(base, "_StepCaller") for base in info.mro):
            return STEP_CALL
        for base in info.mro:
            is_generated = name in _SENDING and _is_our_class(base, "FunctionScheduler")
            if is_generated or (name in base.names and is_ours(base.fullname)):
                return f"{base.fullname}.{name}"
    return fullname if fullname.endswith(_HOOK_DECORATORS) else None


def _is_our_class(info: TypeInfo, name: str) -> bool:
    return info.name == name and is_ours(info.fullname)


def _node(modules: dict[str, MypyFile], fullname: str) -> SymbolNode | None:
    symbol = lookup_fully_qualified(fullname, modules)
    return symbol.node if symbol else None
