"""The record of each function's parameters, which is its payload."""

from handloom_codegen.emit.source import Module, file_stem, payload_class, runtime
from handloom_codegen.emit.text import call, indent, literal
from handloom_codegen.model.refs import Ref
from handloom_codegen.program import Dependency, Handler
from handloom_codegen.shapes.model import Record, definition_of
from handloom_codegen.wiring.plan import Plan

DEFAULTS = "DEFAULTS"


def emit_payloads(plan: Plan) -> dict[str, str]:
    """These import none of the user's code until a default is read, so any module can use them."""
    modules = [_payload_module(plan, each) for each in plan.program.handlers if each.sent]
    index = Module(f"{plan.package}.payloads", "The parameters of each function, as a record.")
    files = {f"payloads/{file_stem(each.name)}.py": each.render() for each in modules}
    return {"payloads/__init__.py": index.render(), **files}


def _payload_module(plan: Plan, handler: Handler) -> Module:
    ref = payload_class(plan.package, handler.ref)
    reserved = [ref.name, DEFAULTS, *(each.name for each in handler.sent)]
    module = Module(ref.module, f"The parameters of {handler.ref.fullname}.", reserved)
    place = literal(f"{handler.ref.module}:{handler.ref.qualname}")
    if any(map(is_computed, handler.sent)):
        module.add(f"{DEFAULTS} = {module.use(runtime('Defaults'))}({place})")
    # The runtime follows this to the function's annotations, which hold its constraints.
    fields = [f"__parameters_of__ = {place}", ""]
    for each in handler.sent:
        field = f"{each.name}: {module.annotation(each.type)}"
        if each.literal:
            field += f" = {literal(each.literal.value)}"
        elif each.has_default:
            factory = f"default_factory=lambda: {DEFAULTS}.get({literal(each.name)})"
            field += f" = {module.use(Ref('dataclasses', 'field'))}({factory})"
        fields.append(field)
    options = "kw_only=True, slots=True" if is_built_by_name(handler) else "slots=True"
    decorators = [f"@{module.use(Ref('dataclasses', 'dataclass'))}({options})"]
    if retired := [literal(name) for name in _retired(plan, handler)]:
        decorators.insert(0, call(f"@{module.use(runtime('retired_fields'))}", retired))
    module.add(*decorators, f"class {ref.name}:", *map(indent, fields))
    return module


def _retired(plan: Plan, handler: Handler) -> tuple[str, ...]:
    shapes = plan.program.shapes
    shape = shapes.of(handler.request) if handler.is_stored and handler.request else None
    record = shape and definition_of(shape, shapes.definitions)
    return record.retired if isinstance(record, Record) else ()


def is_built_by_name(handler: Handler) -> bool:
    """By position is faster, but a keyword-only parameter with no default may follow a default."""
    return any(each.keyword_only for each in handler.sent)


def is_computed(parameter: Dependency) -> bool:
    """Whether it has a default that only the live function knows."""
    return parameter.has_default and not parameter.literal
