"""The `expect` calls with which a generated module refuses classes that have changed."""

import sys
from collections.abc import Iterable
from functools import lru_cache

from handloom_codegen.emit.source import Module, bracketed, call, literal
from handloom_codegen.model import types
from handloom_codegen.model.program import (
    Component,
    Extractor,
    Handler,
    Service,
)
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, NONE, Type
from handloom_codegen.wiring.plan import Plan
from handloom_codegen.wiring.sources import Provided


def expectations(module: Module, plan: Plan, components: Iterable[Component]) -> list[str]:
    return list(dict.fromkeys(line for each in components for line in _checks(module, plan, each)))


def _checks(module: Module, plan: Plan, component: Component) -> list[str]:
    expect = module.use(Ref("handloom.staleness", "expect"))
    target = module.use(component.ref)

    def line(check: str, *arguments: str) -> str:
        return call(f"{expect}.{check}", [target, *arguments])

    def live(type_: Type, *, is_used: bool = True) -> str:
        return module.expression(_evaluable(type_, None if is_used else component.ref.package))

    lines = []
    # A parameter that keeps its default is checked by name and order.
    expected = {each.name: (each.position, live(ANY)) for each in component.dependencies} | {
        each.name: (each.position, live(each.type, is_used=isinstance(source, Provided)))
        for each, source in plan.arguments(component)
    }

    if isinstance(component, Handler):
        expected |= {each.name: (each.position, live(each.type)) for each in component.data_fields}
        kind = literal(component.kind.name.lower())
        request = live(component.request or NONE, is_used=component.job is not None)
        response = live(component.response, is_used=component.job is not None)
        lines.append(line("handler", literal(component.name), *_declared(module, component)))
        lines.append(line("handle", kind, f"[{request}]" if component.request else "[]", response))
        applied = {each.ref: True for each in component.behaviors}
        applied |= dict.fromkeys(component.skipped_behaviors, False)
        if choices := [f"{module.use(ref)}: {value}" for ref, value in applied.items()]:
            lines.append(line("selection", request, response, bracketed("{", choices, "}")))
    elif isinstance(component, Service):
        kind = literal(_kind(component))
        lines.append(
            line("service", literal(component.lifetime), kind, *map(live, component.provides))
        )
        if component.is_factory:
            is_key = component.type in component.provides
            lines.append(line("returns", live(component.type, is_used=is_key)))
    elif isinstance(component, Extractor):
        restore = literal("async" if component.restore_is_async else "sync")
        lines.append(line("extractor", literal(component.key), live(component.snapshot), restore))

    in_order = sorted(expected, key=expected.__getitem__)
    entries = [f"{literal(name)}: {expected[name][1]}" for name in in_order]
    return [*lines, bracketed(f"{expect}.parameters({target}, {{", entries, "})")]


def _declared(module: Module, handler: Handler) -> list[str]:
    def listed(refs: Iterable[Ref]) -> str:
        names = ", ".join(map(module.use, refs))
        return names and f"[{names}]"

    options = {
        "job": handler.job is not None,
        "context": listed(use.extractor.ref for use in handler.context),
        "required": listed(use.extractor.ref for use in handler.context if use.required),
        "behaviors": listed(handler.declared_behaviors),
        "replace": handler.replaces_behaviors,
    }
    return [f"{name}={value}" for name, value in options.items() if value]


def _kind(service: Service) -> str:
    if service.has_cleanup:
        return "stream" if service.is_async else "generator"
    return "async" if service.is_async else "sync"


@lru_cache(maxsize=4096)
def _evaluable(type_: Type, home: str | None) -> Type:
    """Leave out of a type whatever may exist for type checkers only.

    `home` is the user's package, given for a type that no other generated code evaluates. Such a
    type may come from a package of stubs, or be generic only there.
    """

    def each(parts: Iterable[Type]) -> tuple[Type, ...]:
        return tuple(_evaluable(part, home) for part in parts)

    match type_:
        case types.Instance(ref) | types.NewType(ref) if not _is_importable(ref, home):
            return ANY
        case types.Instance(ref, args):
            is_sure = home is None or ref.package in (home, "builtins", "collections", "handloom")
            return types.Instance(ref, each(args)) if is_sure or not args else ANY
        case types.TupleType(items):
            return types.TupleType(each(items))
        case types.UnionType(members):
            return types.union(each(members))
        case types.Annotated(inner):
            return _evaluable(inner, home)
        case types.NoneType() | types.LiteralType() | types.NewType():
            return type_
    return ANY


def _is_importable(ref: Ref, home: str | None) -> bool:
    if ref.module.startswith("_") or ref.key == "handloom.Json":
        return False
    if ref.package in sys.stdlib_module_names:
        return not ref.name.startswith("_")
    return home is None or ref.package in (home, "handloom")
