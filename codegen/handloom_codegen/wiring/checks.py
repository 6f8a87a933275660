"""Wiring that would fail at run time, each reported with the chain that leads to it."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import key_of, members_of, plain
from handloom_codegen.program import (
    Behavior,
    Component,
    Handler,
    HandlerKind,
    Service,
    lacks_injected,
)
from handloom_codegen.shapes.known import SCALAR_NAMES
from handloom_codegen.wiring.plan import Plan
from handloom_codegen.wiring.sources import (
    Ambient,
    Missing,
    Provided,
    Publishing,
    Receiving,
    Source,
    needs_a_journal,
)

Chain: TypeAlias = tuple[Component, ...]

_NEEDS_A_JOB = (Ambient.DETAILS, Ambient.EXECUTION)


def check(plan: Plan) -> Iterator[Diagnostic]:
    program = plan.program
    entries: list[Chain] = [chain for handler in program.handlers for chain in _parts(handler)]
    entries += [(each,) for each in (*program.middleware, *program.listeners, *program.services)]
    visited: set[object] = set()
    for chain in entries:
        yield from _check_sources(plan, chain, visited)

    singletons = [each for each in program.services if each.lifetime == "singleton"]
    for component in (*singletons, *program.middleware, *program.listeners):
        yield from _check_built_once(plan, component)

    for handler in program.handlers:
        yield from _check_sent(plan, handler)
        yield from _check_inboxes(plan, handler)
        for chain in _parts(handler):
            yield from _check_part(plan, handler, chain)


def _parts(handler: Handler) -> Iterator[Chain]:
    """Yield a chain to each thing that is built for a handler."""
    yield (handler,)
    for part in (*handler.behaviors, *(use.extractor for use in handler.context)):
        yield (handler, part)


def _check_sources(plan: Plan, chain: Chain, visited: set[object]) -> Iterator[Diagnostic]:
    component = chain[-1]
    if (component.ref, component.dependencies) in visited:
        return
    visited.add((component.ref, component.dependencies))
    for index, (dependency, source) in enumerate(plan.arguments(component)):
        if dependency.positional_only and dependency.position != index:
            message = (
                f"{dependency.name} of {component.ref.qualname} can only be passed by position, "
                "but follows a parameter that keeps its default; put it first, or remove the `/`"
            )
            yield Diagnostic(Code.CONSTRUCTOR, message, dependency.site)
        match source:
            case Missing(advice, ambiguous):
                code = Code.AMBIGUOUS_PROVIDER if ambiguous else Code.MISSING_PROVIDER
                problem = "more than one class fits" if ambiguous else "nothing provides"
                message = f"{problem} {dependency.type} ({_draw(chain, dependency.type)}); {advice}"
                yield Diagnostic(code, message, dependency.site)
            case Ambient.HANDLER_INFO if not isinstance(component, Behavior):
                message = f"only a behavior can inject HandlerInfo ({_draw(chain, 'HandlerInfo')})"
                yield Diagnostic(Code.MISSING_PROVIDER, message, dependency.site)
            case Provided(service=service) if service in chain:
                cycle = _draw((*chain[chain.index(service) :], service))
                message = f"dependency cycle: {cycle}; move what they share into its own service"
                yield Diagnostic(Code.CYCLE, message, dependency.site)
            case Provided(service=service):
                yield from _check_sources(plan, (*chain, service), visited)


def _check_sent(plan: Plan, handler: Handler) -> Iterator[Diagnostic]:
    for parameter in handler.sent:
        source = plan.source_of(parameter.type)
        # That a factory provides a `str` or a `UUID` does not make each such parameter a service.
        is_value = isinstance(source, Provided) and key_of(source.key) in SCALAR_NAMES
        if not (isinstance(source, Missing) or is_value):
            message = f"{handler.title}() {lacks_injected(parameter.name, parameter.type)}"
            yield Diagnostic(Code.HANDLE, message, parameter.site)


def _check_inboxes(plan: Plan, handler: Handler) -> Iterator[Diagnostic]:
    """`send` goes by a message's type, and the store by the type's name."""
    owners: dict[str, Receiving] = {}
    for inbox in plan.inboxes(handler) if handler.job else ():
        for name in dict.fromkeys([inbox.name, *map(str, members_of(plain(inbox.message)))]):
            if (other := owners.setdefault(name, inbox)) is not inbox:
                message = (
                    f"{handler.title}() has Inbox[{other.message}] and Inbox[{inbox.message}], "
                    f"so a {name} has no one place to go; give each its own classes and names"
                )
                yield Diagnostic(Code.STEP, message, handler.site)


def _check_built_once(plan: Plan, component: Component) -> Iterator[Diagnostic]:
    advice = (
        f"make {component.ref.qualname} scoped"
        if isinstance(component, Service)
        else "reach it through `execution.scope`"
    )
    for dependency, source in plan.arguments(component):
        if (
            isinstance(source, Receiving)
            or (isinstance(source, Provided) and source.service.lifetime == "scoped")
            or (isinstance(source, Ambient) and source not in (Ambient.APP, Ambient.HANDLER_INFO))
        ):
            message = (
                f"{component.ref.qualname} is built once, as a singleton, but holds the scoped "
                f"{dependency.type} ({_draw((component,), dependency.type)}); {advice}"
            )
            yield Diagnostic(Code.LIFETIME, message, dependency.site)


def _check_part(plan: Plan, handler: Handler, chain: Chain) -> Iterator[Diagnostic]:
    def is_async_factory(source: Source) -> bool:
        return isinstance(source, Provided) and source.service.is_async

    is_extractor = not isinstance(chain[-1], Handler | Behavior)
    if handler.kind is HandlerKind.SYNC and (found := _find(plan, chain, is_async_factory, set())):
        message = (
            f"{handler.title}() is sync but needs an async factory ({found}); "
            "make the handler async, or the factory sync"
        )
        yield Diagnostic(Code.ASYNC_DEPENDENCY, message, handler.site)
    for _, source in plan.arguments(chain[-1]) if handler.kind is HandlerKind.SYNC else ():
        for event in source.events if isinstance(source, Publishing) else ():
            if awaited := [each for each in plan.program.subscribers_of(event) if each.is_awaited]:
                message = (
                    f"{handler.title}() is sync but publishes {event}, to which the async "
                    f"{awaited[0].title}() subscribes; make both sync, both async, or that a @job"
                )
                yield Diagnostic(Code.ASYNC_DEPENDENCY, message, handler.site)
    if (is_extractor or not handler.job) and (found := _find(plan, chain, needs_a_journal, set())):
        what = "an extractor" if is_extractor else "a step" if handler.step else "a plain handler"
        message = f"only a job can call steps and receive messages ({found}), and this is {what}"
        yield Diagnostic(Code.STEP, f"{message}; move those calls into the job", chain[-1].site)
    if (is_extractor or not handler.is_stored) and (
        found := _find(plan, chain, lambda source: source in _NEEDS_A_JOB, set())
    ):
        where = "an extractor also runs at enqueue" if is_extractor else "this is a plain handler"
        message = f"only a running job has this ({found}), and {where}; add `| None` to its type"
        yield Diagnostic(Code.MISSING_PROVIDER, message, chain[-1].site)


def _find(plan: Plan, chain: Chain, test: Callable[[Source], bool], seen: set[Ref]) -> str | None:
    """Draw the chain to the first source below this one that meets the test."""
    for dependency, source in plan.arguments(chain[-1]):
        if test(source):
            if isinstance(source, Provided):
                return _draw((*chain, source.service))
            return _draw(chain, dependency.type)
        if isinstance(source, Provided) and source.service.ref not in seen:
            seen.add(source.service.ref)
            if found := _find(plan, (*chain, source.service), test, seen):
                return found
    return None


def _draw(chain: Chain, *last: object) -> str:
    return " -> ".join([*map(_label, chain), *map(str, last)])


def _label(component: Component) -> str:
    if isinstance(component, Service) and component.is_factory:
        return f"{component.type} from {component.ref.qualname}()"
    return component.ref.qualname
