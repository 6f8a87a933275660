"""Methods that take a function's own parameters, and build its payload from them."""

from handloom_codegen.emit.payloads import DEFAULTS, is_built_by_name, is_computed
from handloom_codegen.emit.source import Module, Names, payload_class, runtime
from handloom_codegen.emit.text import bracketed, call, docstring, indent, literal
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Instance
from handloom_codegen.program import Dependency, Handler


class Methods:
    """Writes methods with a function's own signature, less what Handloom supplies."""

    def __init__(self, module: Module, package: str, handler: Handler) -> None:
        self._module = module
        self._handler = handler
        self._home = payload_class(package, handler.ref).module
        taken = Names(each.name for each in handler.sent)
        self._self = taken.claim("_self" if "self" in taken else "self")

    def write(self, opening: str, returns: str, through: str = "") -> str:
        """A method that returns the payload, or what the method `through` does with it."""
        value = self._payload()
        if through:
            awaited = "await " * opening.startswith("async ")
            value = call(f"{awaited}{self._self}.{through}", [value], column=15)
        header = bracketed(f"{opening}(", self._parameters(), f") -> {returns}:", column=4)
        doc = [docstring(self._handler.doc)] if self._handler.doc else []
        return indent("\n".join([header, *map(indent, [*doc, f"return {value}"])]))

    def _parameters(self) -> list[str]:
        sent = self._handler.sent
        only = [self._parameter(each) for each in sent if each.positional_only]
        named = [self._parameter(each) for each in sent if each.keyword_only]
        either = [self._parameter(x) for x in sent if not (x.positional_only or x.keyword_only)]
        return [self._self, *only, *["/"] * bool(only), *either, *["*"] * bool(named), *named]

    def _parameter(self, parameter: Dependency) -> str:
        annotated = f"{parameter.name}: {self._module.annotation(parameter.type)}"
        if is_computed(parameter):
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
            if is_computed(each):
                defaults = self._module.use(Ref(self._home, DEFAULTS))
                value = f"{defaults}.get({literal(each.name)}, {value})"
            arguments.append(f"{each.name}={value}" if is_built_by_name(self._handler) else value)
        return call(self._module.use(request.ref), arguments, column=15)
