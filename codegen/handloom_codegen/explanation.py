"""A handler or an event, described for a person: what runs, what it is given, what is stored."""

from collections.abc import Iterable, Iterator

from handloom_codegen.contracts.model import Contracts
from handloom_codegen.model.types import Instance
from handloom_codegen.program import Component, Handler
from handloom_codegen.shapes.model import Definition, Enumeration, Field, Record
from handloom_codegen.wiring import Plan
from handloom_codegen.wiring.sources import Ambient, Provided


def explain(plan: Plan, handler: Handler) -> Iterator[str]:
    program = plan.program
    steps: list[tuple[str, Component]] = []
    if handler.job:
        steps += [("listener", each) for each in program.listeners]
        steps += [("extractor", use.extractor) for use in handler.context]
        steps += [("middleware", each) for each in program.middleware]
    steps += [*(("behavior", each) for each in handler.behaviors), ("handler", handler)]

    yield from _heading(plan, handler)
    pipeline = (f"{role:<11}{step.ref.fullname}" for role, step in steps)
    yield from _section("Pipeline, outermost first", pipeline)
    trees = ((step.ref.qualname, list(_tree(plan, step))) for _, step in steps)
    lines = (line for name, tree in trees if tree for line in (name, *_indent(tree)))
    yield from _section("Dependencies", lines)
    inherited = ["that of the job which calls it"]
    yield from _section("Context", inherited if handler.step else _context(handler))
    if handler.job and Ambient.STEPS in plan.step_sources(handler):
        callable_steps = (_whereabouts(plan, each) for each in program.steps)
        yield from _section("Steps that it can call", callable_steps)
    yield from _section("Wire shape", _wire_shape(plan, handler))


def explain_event(plan: Plan, event: Instance) -> Iterator[str]:
    subscribers = plan.program.subscribers_of(event)
    yield f"{event.ref.fullname}: event"
    calls = (_whereabouts(plan, each) for each in subscribers if not each.job)
    yield from _section("Handlers, in the order in which they run", calls)
    yield from _section("Jobs", (_whereabouts(plan, each) for each in subscribers if each.job))


def _whereabouts(plan: Plan, handler: Handler) -> str:
    path, line, _ = plan.program.catalog.locate(handler.site)
    return f"{handler.name}: {handler.kind.name.lower()} {handler.role} at {path}:{line}"


def _heading(plan: Plan, handler: Handler) -> Iterator[str]:
    yield _whereabouts(plan, handler)
    taken = ", ".join(f"{each.name}: {each.type}" for each in handler.sent) or handler.request
    yield f"  {handler.title}({taken or ''}) -> {handler.response}"
    if handler.job:
        yield f"  queue: {handler.job.queue} {handler.job.queue_from}".rstrip()
    if handler.aliases:
        yield f"  aliases: {', '.join(handler.aliases)}"
    if handler.job:
        for option, value in handler.job.flow:
            yield f"  {option}: {'known at run time' if value is None else value}"
    if handler.events:
        yield f"  subscribes to: {', '.join(map(str, handler.events))}"
    if handler.tags:
        yield f"  tags: {', '.join(handler.tags)}"


def _tree(plan: Plan, component: Component) -> Iterator[str]:
    for dependency, source in plan.arguments(component):
        line = f"{dependency.name}: {dependency.type}"
        if isinstance(source, Provided):
            service = source.service
            traits = f"{service.lifetime}{', async' * service.is_async}"
            yield f"{line} <- {service.ref.fullname} ({traits})"
            yield from _indent(_tree(plan, service))
        elif not dependency.is_sent:
            yield f"{line} <- Handloom"


def _context(handler: Handler) -> Iterator[str]:
    for use in handler.context:
        extractor, need = use.extractor, "required" if use.required else "optional"
        yield f"{extractor.key}: {extractor.snapshot}, {need}, by {extractor.ref.qualname}"


def _wire_shape(plan: Plan, handler: Handler) -> Iterator[str]:
    if not handler.is_stored:
        yield "none: it is called directly, and nothing is stored"
        return
    contracts = Contracts.of(plan, handler)
    for step in contracts.steps.values():
        yield f"request: {step.request or 'none'}"
        yield f"result: {step.result or 'none'}"
    for job in contracts.jobs.values():
        yield f"payload: {job.payload or 'none'}"
        yield f"result: {job.result or 'none'}"
        yield from (f"context.{_field(each)}" for each in job.context)
        yield from (f"data.{_field(each)}" for each in job.data)
        yield from (f"inboxes.{_field(each)}" for each in job.inboxes)
    for name, definition in contracts.types.items():
        yield name
        yield from _indent(_definition(definition))


def _definition(definition: Definition) -> Iterable[str]:
    if isinstance(definition, Record):
        retired = (f"{name} (retired)" for name in definition.retired)
        return [*map(_field, definition.fields), *retired]
    if isinstance(definition, Enumeration):
        return (f"{name} = {value!r}" for name, value in definition.members.items())
    return [f"stored as {definition.target}"]


def _field(field: Field) -> str:
    notes = ["optional"] * field.optional + [f"formerly {name}" for name in field.former_names]
    return f"{field.name}: {field.shape}" + (f" ({', '.join(notes)})" if notes else "")


def _section(title: str, lines: Iterable[str]) -> list[str]:
    return ["", title, *_indent(list(lines) or ["none"])]


def _indent(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
