"""The `expect` calls with which a generated module refuses classes that have changed."""

import sys
from collections.abc import Iterable

from handloom_codegen.emit.source import Module, bracketed, call, literal
from handloom_codegen.model import types
from handloom_codegen.model.program import (
    Component,
    DataField,
    Dependency,
    Extractor,
    Handler,
    Service,
)
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, Type
from handloom_codegen.wiring.plan import Plan
from handloom_codegen.wiring.sources import Provided


def expectations(module: Module, plan: Plan, component: Component) -> str:
    expect = module.use(Ref("handloom.dispatch", "expect"))
    target = module.use(component.ref)

    def line(check: str, *arguments: str) -> str:
        return call(f"{expect}.{check}", [target, *arguments])

    def live(type_: Type) -> str:
        return module.expression(_evaluable(type_))

    lines = []
    parameters: list[Dependency | DataField] = [*component.dependencies]
    if isinstance(component, Handler):
        parameters += component.data_fields
        kind = literal(component.kind.name.lower())
        requests = f"[{live(component.request)}]" if component.request else "[]"
        lines.append(line("handler", literal(component.name), *_declared(module, component)))
        lines.append(line("handle", kind, requests, live(component.response)))
    elif isinstance(component, Service):
        kind = literal(_kind(component))
        lines.append(
            line("service", literal(component.lifetime), kind, *map(live, component.provides))
        )
        if component.is_factory:
            lines.append(line("returns", live(component.type)))
    elif isinstance(component, Extractor):
        restore = literal("async" if component.restore_is_async else "sync")
        lines.append(line("extractor", literal(component.key), live(component.snapshot), restore))

    # Only these types are sure to be importable; the rest are checked by name and order.
    typed = {
        each.name for each, source in plan.arguments(component) if isinstance(source, Provided)
    }
    entries = [
        f"{literal(each.name)}: "
        + live(each.type if each.name in typed or isinstance(each, DataField) else ANY)
        for each in sorted(parameters, key=lambda each: each.position)
    ]
    lines.append(bracketed(f"{expect}.parameters({target}, {{", entries, "})"))
    return "\n".join(lines)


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


def _evaluable(type_: Type) -> Type:
    """Leave out of a type whatever may exist for type checkers only."""
    match type_:
        case types.Instance(ref) if ref.module.startswith("_") or ref.key == "handloom.Json":
            return ANY
        case types.Instance(ref, args) if ref.module in ("builtins", "collections.abc"):
            return types.Instance(ref, tuple(map(_evaluable, args)))
        case types.Instance(ref):
            is_private = ref.name.startswith("_") and ref.package in sys.stdlib_module_names
            return ANY if is_private else types.Instance(ref)
        case types.TupleType(items):
            return types.TupleType(tuple(map(_evaluable, items)))
        case types.UnionType(members):
            return types.union(map(_evaluable, members))
        case types.Annotated(inner):
            return _evaluable(inner)
        case types.NoneType() | types.LiteralType() | types.NewType():
            return type_
    return ANY
