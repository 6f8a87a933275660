"""The `expect` calls with which a generated module refuses classes that have changed."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from handloom_codegen.emit.source import Module, runtime
from handloom_codegen.emit.text import bracketed, call, literal
from handloom_codegen.model import types
from handloom_codegen.model.classes import find_method, lineage
from handloom_codegen.model.facts import FunctionFacts
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, Type
from handloom_codegen.program import Component, Extractor, Handler, Service
from handloom_codegen.wiring.plan import Plan
from handloom_codegen.wiring.sources import Provided, Receiving, Sent


def expectations(module: Module, plan: Plan, components: Iterable[Component]) -> list[str]:
    """Write one call for each class, with a spec for each role that it plays."""
    specs: dict[Ref, list[str]] = defaultdict(list)
    for component in components:
        specs[component.ref].append(_spec(module, plan, component))
    expect = module.use(runtime("expect"))
    return [call(expect, [module.use(ref), *dict.fromkeys(specs[ref])]) for ref in specs]


def _spec(module: Module, plan: Plan, component: Component) -> str:
    def live(type_: Type, *, is_used: bool = True) -> str:
        return module.expression(_evaluable(type_, None if is_used else component.ref.package))

    def listed(refs: Iterable[Ref]) -> str:
        names = ", ".join(map(module.use, refs))
        return names and f"[{names}]"

    def named(names: Iterable[str]) -> str:
        quoted = list(map(literal, names))
        return bracketed("[", quoted, "]", column=17) if quoted else ""

    is_stored = isinstance(component, Handler) and component.is_stored
    used = (Provided, Receiving, Sent) if is_stored else (Provided, Receiving)
    varying = _varying(plan, component)
    passed = {each: x for each, x in plan.arguments(component) if not each.varies}
    # A parameter that keeps its default is checked by name and order.
    expected = {
        each.name: (
            each.position,
            live(each.type if each in passed else ANY, is_used=isinstance(passed.get(each), used)),
        )
        for each in component.dependencies
    }
    spec = "ComponentSpec"
    options: dict[str, object] = {}
    if isinstance(component, Handler):
        expected |= {
            x.name: (x.position, live(ANY if x.varies else x.type)) for x in component.data_fields
        }
        context = component.context
        request = component.request and (ANY if varying - {"return"} else component.request)
        response = ANY if "return" in varying else component.response
        matches = {each.ref: True for each in component.behaviors}
        matches |= {x: False for x in component.skipped_behaviors if not _bases_vary(plan, x)}
        injected = [each.name for each in component.dependencies if not each.is_sent]
        spec = "HandlerSpec"
        options = {
            "name": literal(component.name),
            "job": bool(component.job),
            "step": bool(component.step),
            "subscribes": bool(component.events),
            "kind": literal(component.kind.name.lower()),
            "request": request and live(request, is_used=is_stored),
            "defaults": _mapping([*_defaults(component)]),
            "injected": component.is_function and named(injected),
            "data": named(each.name for each in component.data_fields),
            "response": live(response, is_used=is_stored),
            "varies": bool(varying),
            "context": listed(use.extractor.ref for use in context),
            "required_context": listed(use.extractor.ref for use in context if use.required),
            "behaviors": listed(component.declared_behaviors),
            "replaces_behaviors": component.replaces_behaviors,
            "wrapped_by": _mapping([f"{module.use(ref)}: {matches[ref]}" for ref in matches]),
        }
    elif isinstance(component, Service):
        is_key = component.type in component.provides
        returns = ANY if "return" in varying else component.type
        spec = "ServiceSpec"
        options = {
            "lifetime": literal(component.lifetime),
            "kind": literal(_kind(component)),
            "provides": f"[{', '.join(map(live, component.provides))}]",
            "returns": component.is_factory and live(returns, is_used=is_key),
        }
    elif isinstance(component, Extractor):
        snapshot = ANY if _bases_vary(plan, component.ref) else component.snapshot
        spec = "ExtractorSpec"
        options = {
            "key": literal(component.key),
            "snapshot": live(snapshot),
            "restore": literal("async" if component.restore_is_async else "sync"),
        }
    in_order = sorted(expected, key=expected.__getitem__)
    options["parameters"] = _mapping([f"{literal(name)}: {expected[name][1]}" for name in in_order])
    arguments = [f"{name}={value}" for name, value in options.items() if value]
    return call(module.use(runtime(spec)), arguments, column=5)


def _defaults(handler: Handler) -> Iterator[str]:
    for each in handler.sent:
        if each.has_default:
            yield f"{literal(each.name)}: {literal(each.literal.value) if each.literal else '...'}"


def _varying(plan: Plan, component: Component) -> frozenset[str]:
    """The annotations of a function, or of `handle`, that may mean another type at run time."""
    catalog = plan.program.catalog
    facts = find_method(catalog, types.Instance(component.ref), "handle")
    function = facts or catalog.lookup(component.ref)
    return function.varying if isinstance(function, FunctionFacts) else frozenset()


def _bases_vary(plan: Plan, ref: Ref) -> bool:
    return any(facts.bases_vary for facts, _ in lineage(plan.program.catalog, types.Instance(ref)))


def _mapping(entries: list[str]) -> str:
    return bracketed("{", entries, "}", column=20) if entries else ""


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
