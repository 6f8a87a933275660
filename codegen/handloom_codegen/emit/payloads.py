"""The record of a function's parameters, and methods that take those parameters to build it."""

from handloom_codegen.emit import source
from handloom_codegen.emit.source import Module, bracketed, call, indent, literal, runtime
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Instance
from handloom_codegen.program import Dependency, Handler
from handloom_codegen.shapes.model import Named, Record
from handloom_codegen.wiring.plan import Plan

_DEFAULTS = "DEFAULTS"


def emit_payloads(plan: Plan) -> dict[str, str]:
    """These import none of the user's code until a default is read, so any module can use them."""
    modules = [_payload_module(plan, each) for each in plan.program.handlers if each.sent]
    index = Module(f"{plan.package}.payloads", "The parameters of each function, as a record.")
    files = {f"payloads/{source.file_stem(each.name)}.py": each.render() for each in modules}
    return {"payloads/__init__.py": index.render(), **files}


def _payload_module(plan: Plan, handler: Handler) -> Module:
    ref = source.payload_class(plan.package, handler.ref)
    reserved = [ref.name, _DEFAULTS, *(each.name for each in handler.sent)]
    module = Module(ref.module, f"The parameters of {handler.ref.fullname}.", reserved)
    place = literal(f"{handler.ref.module}:{handler.ref.qualname}")
    if any(map(_is_computed, handler.sent)):
        module.add(f"{_DEFAULTS} = {module.use(runtime('Defaults'))}({place})")
    # The runtime follows this to the function's annotations, which hold its constraints.
    fields = [f"__parameters_of__ = {place}", ""]
    for each in handler.sent:
        field = f"{each.name}: {module.annotation(each.type)}"
        if each.literal:
            field += f" = {literal(each.literal.value)}"
        elif each.has_default:
            factory = f"default_factory=lambda: {_DEFAULTS}.get({literal(each.name)})"
            field += f" = {module.use(Ref('dataclasses', 'field'))}({factory})"
        fields.append(field)
    options = "kw_only=True, slots=True" if _is_built_by_name(handler) else "slots=True"
    decorators = [f"@{module.use(Ref('dataclasses', 'dataclass'))}({options})"]
    if retired := [literal(name) for name in _retired(plan, handler)]:
        decorators.insert(0, call(f"@{module.use(runtime('retired_fields'))}", retired))
    module.add(*decorators, f"class {ref.name}:", *map(indent, fields))
    return module


def _retired(plan: Plan, handler: Handler) -> tuple[str, ...]:
    shapes = plan.program.shapes
    shape = shapes.of(handler.request) if handler.is_stored and handler.request else None
    record = shapes.definitions[shape.name] if isinstance(shape, Named) else None
    return record.retired if isinstance(record, Record) else ()


def _is_built_by_name(handler: Handler) -> bool:
    """By position is faster, but a keyword-only parameter with no default may follow a default."""
    return any(each.keyword_only for each in handler.sent)


def _is_computed(parameter: Dependency) -> bool:
    """Whether it has a default that only the live function knows."""
    return parameter.has_default and not parameter.literal


class Methods:
    """Writes methods with a function's own signature, less what Handloom supplies."""

    def __init__(self, module: Module, package: str, handler: Handler) -> None:
        self._module = module
        self._handler = handler
        self._home = source.payload_class(package, handler.ref).module
        taken = source.Names(each.name for each in handler.sent)
        self._self = taken.claim("_self" if "self" in taken else "self")

    def write(self, opening: str, returns: str, through: str = "") -> str:
        """A method that returns the payload, or what the method `through` does with it."""
        value = self._payload()
        if through:
            awaited = "await " * opening.startswith("async ")
            value = call(f"{awaited}{self._self}.{through}", [value], column=15)
        header = bracketed(f"{opening}(", self._parameters(), f") -> {returns}:", column=4)
        doc = [source.docstring(self._handler.doc)] if self._handler.doc else []
        return indent("\n".join([header, *map(indent, [*doc, f"return {value}"])]))

    def _parameters(self) -> list[str]:
        sent = self._handler.sent
        only = [self._parameter(each) for each in sent if each.positional_only]
        named = [self._parameter(each) for each in sent if each.keyword_only]
        either = [self._parameter(x) for x in sent if not (x.positional_only or x.keyword_only)]
        return [self._self, *only, *["/"] * bool(only), *either, *["*"] * bool(named), *named]

    def _parameter(self, parameter: Dependency) -> str:
        annotated = f"{parameter.name}: {self._module.annotation(parameter.type)}"
        if _is_computed(parameter):
            return f"{annotated} = {self._module.use(runtime('DEFAULT'))}"
        return (
            f"{annotated} = {literal(parameter.literal.value)}" if parameter.literal else annotated
        )

    def _payload(self) -> str:
        request = self._handler.request
        if not isinstance(request, Instance):
            return "None"
        arguments = []
        for each in self._handler.sent:
            value = each.name
            if _is_computed(each):
                defaults = self._module.use(Ref(self._home, _DEFAULTS))
                value = f"{defaults}.get({literal(each.name)}, {value})"
            arguments.append(f"{each.name}={value}" if _is_built_by_name(self._handler) else value)
        return call(self._module.use(request.ref), arguments, column=15)
