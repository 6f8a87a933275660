"""Matches each parameter to its source."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from handloom_codegen.diagnostics import Code, Diagnostic
from handloom_codegen.dotted import is_within
from handloom_codegen.model import types as t
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.subtyping import is_subtype
from handloom_codegen.model.types import Instance, Type
from handloom_codegen.program import (
    INJECTABLE_OUTPUT,
    Component,
    Dependency,
    Handler,
    HandlerKind,
    Program,
    Service,
    message_of,
    pascal_case,
)
from handloom_codegen.wiring.sources import (
    Ambient,
    Argument,
    Caller,
    Missing,
    Provided,
    Publishing,
    Receiving,
    Sent,
    Source,
    needs_a_journal,
)

INVOKERS = {
    HandlerKind.ASYNC: "Invoker",
    HandlerKind.SYNC: "SyncInvoker",
    HandlerKind.STREAM: "StreamInvoker",
}
"""The runtime class that calls each kind of handler."""


class Plan:
    """A program in which every parameter has a source."""

    def __init__(self, program: Program, package: str) -> None:
        self.program = program
        self.package = package
        self.diagnostics: list[Diagnostic] = []
        self.stems = _stems(program.handlers)
        """The `SendWelcome` of `SendWelcomeInvoker` and the like, by the handler's name."""
        self.providers = self._find_providers()
        self._by_stem = {self.stems[handler.name]: handler for handler in program.handlers}
        self._by_request: dict[Type, list[Handler]] = defaultdict(list)
        for handler in program.handlers:
            self._by_request[t.plain(handler.request or t.NONE)].append(handler)
        self._arguments: dict[tuple[Dependency, ...], list[Argument]] = {}
        self._is_async: dict[Ref, bool] = {}

    def arguments(self, component: Component) -> list[Argument]:
        """Return the parameters that are passed. Those left out keep their defaults."""
        dependencies = component.dependencies
        if dependencies not in self._arguments:
            self._arguments[dependencies] = [
                (dependency, source)
                for dependency in dependencies
                for source in [
                    Sent(dependency.name) if dependency.is_sent else self.source_of(dependency.type)
                ]
                if not (dependency.has_default and isinstance(source, Missing))
                or (isinstance(source, Missing) and source.ambiguous)
            ]
        return self._arguments[dependencies]

    def services(self, component: Component) -> Iterator[Service]:
        for _, source in self.arguments(component):
            if isinstance(source, Provided):
                yield source.service

    def step_sources(self, job: Handler) -> list[Source]:
        """Return each `Steps` and `Inbox` that a job, its behaviors or their services inject."""
        return list(dict.fromkeys(source for _, _, source in self.step_parameters(job)))

    def step_parameters(self, job: Handler) -> Iterator[tuple[Component, Dependency, Source]]:
        """Yield each parameter that takes one of those, with whose it is."""
        components: list[Component] = [job, *job.behaviors]
        seen: set[Ref] = set()
        for component in components:
            for dependency, source in self.arguments(component):
                if needs_a_journal(source):
                    yield component, dependency, source
                elif isinstance(source, Provided) and source.service.ref not in seen:
                    seen.add(source.service.ref)
                    components.append(source.service)

    def inboxes(self, job: Handler) -> list[Receiving]:
        return [each for each in self.step_sources(job) if isinstance(each, Receiving)]

    def is_async(self, component: Component) -> bool:
        """Tell whether building it awaits a factory."""
        if not isinstance(component, Service):
            return any(map(self.is_async, self.services(component)))
        if component.ref not in self._is_async:
            self._is_async[component.ref] = component.is_async  # Ends the search on a cycle.
            self._is_async[component.ref] |= any(map(self.is_async, self.services(component)))
        return self._is_async[component.ref]

    def _find_providers(self) -> dict[Type, Service]:
        providers: dict[Type, Service] = {}
        for service in self.program.services:
            for key in service.provides:
                first = providers.setdefault(key, service)
                if first is not service:
                    message = (
                        f"{key} is provided by both {first.ref.fullname} and "
                        f"{service.ref.fullname}; remove one, or tell them apart with a NewType"
                    )
                    self.diagnostics.append(
                        Diagnostic(Code.AMBIGUOUS_PROVIDER, message, service.site)
                    )
        # A class that stands in for a protocol can still be asked for as itself.
        for service in self.program.services:
            if not service.is_factory:
                providers.setdefault(service.type, service)
        return providers

    def source_of(self, type_: Type) -> Source:
        wanted = t.without_none(type_)
        optional = wanted != type_
        for key in (type_, wanted):
            if key in self.providers:
                return Provided(key, self.providers[key])
        ref = wanted.ref if isinstance(wanted, Instance | t.Unresolved) else None
        if ref and is_within(ref.module, self.package):
            return self._generated(ref.name)
        if isinstance(wanted, Instance) and wanted.ref.package == "handloom":
            name = wanted.ref.name
            if name in ("JobDetails", "Execution", "HandlerInfo"):
                return Ambient(f"{name} | None" if optional and name != "HandlerInfo" else name)
            if name in ("Scheduler", *INVOKERS.values()):
                return self._caller(name, wanted.args)
            if name == "Publisher":
                return self._publisher(wanted.args)
            if message := message_of(wanted):
                return self._inbox(message)
        if isinstance(wanted, t.Unresolved):
            return Missing(wanted.reason)
        return Missing(self._advice(wanted))

    def _inbox(self, message: Type) -> Source:
        if message == t.ANY:
            return Missing("say of what, as in Inbox[Vote]")
        former = self.program.shapes.former_names(t.members_of(message)[0])
        return Receiving(message, former[0] if former else str(t.members_of(t.plain(message))[0]))

    def _generated(self, name: str) -> Source:
        if name in INJECTABLE_OUTPUT:
            return Ambient(name)
        for role in ("Invoker", "Scheduler"):
            handler = self._by_stem.get(name.removesuffix(role)) if name.endswith(role) else None
            if handler and (handler.job or role == "Invoker"):
                return Caller(role, handler)
        return Missing("no handler or job generates a class of that name")

    def _caller(self, name: str, args: tuple[Type, ...]) -> Source:
        role: Literal["Invoker", "Scheduler"] = "Scheduler" if name == "Scheduler" else "Invoker"
        if not args:
            return Missing(f"say which one, as in {name}[Request]")
        found = [each for each in self._by_request[args[0]] if each.job or role == "Invoker"]
        if not found:
            return Missing(f"no {'job' if role == 'Scheduler' else 'handler'} takes {args[0]}")
        if len(found) > 1:
            classes = " or ".join(f"{self.stems[each.name]}{role}" for each in found)
            return Missing(f"{len(found)} take {args[0]}; inject {classes}", ambiguous=True)
        handler = found[0]
        if role == "Invoker" and name != INVOKERS[handler.kind]:
            return Missing(f"{handler.ref.qualname} is called by a {INVOKERS[handler.kind]}")
        if args[1:] and not is_subtype(self.program.catalog, t.plain(handler.response), args[1]):
            return Missing(f"{handler.ref.qualname} returns {handler.response}")
        return Caller(role, handler)

    def _publisher(self, args: tuple[Type, ...]) -> Source:
        if not args or args[0] == t.ANY:
            return Missing("say of what, as in Publisher[OrderPlaced]")
        events = []
        for event in t.members_of(t.plain(args[0])):
            found = self.program.subscribers_of(event) if isinstance(event, Instance) else []
            if not (found and isinstance(event, Instance)):
                return Missing(f"nothing subscribes to {event}; give its handler subscribe=True")
            if narrow := [each for each in found if each.job and event not in each.events]:
                return Missing(f"{narrow[0].title}() could not store it; have it take {event} too")
            events.append(event)
        return Publishing(tuple(events))

    def _advice(self, wanted: Type) -> str:
        if isinstance(wanted, Instance) and wanted.ref.module != "builtins":
            for service in self.program.services:
                if is_subtype(self.program.catalog, service.type, wanted):
                    return f"if {service.ref.qualname} should, write @service(provides={wanted})"
        return "declare a class or a factory for it with @service, or give the parameter a default"


def _stems(handlers: tuple[Handler, ...]) -> dict[str, str]:
    """Use the class's name less its suffix or, where two share that, the handler's own name."""
    stems = {
        each.name: pascal_case(each.ref.name)
        if each.is_function
        else re.sub(r"(?<=.)(Job|Handler)$", "", each.ref.name)
        for each in handlers
    }
    counts = Counter(stems.values())
    taken = {stem for stem, count in counts.items() if count == 1}
    for name, stem in stems.items():
        if counts[stem] > 1:
            stem = "".join(word.capitalize() for word in re.split(r"[\W_]+", name))
            while stem in taken:
                stem += "_"
            taken.add(stem)
            stems[name] = stem
    return stems
