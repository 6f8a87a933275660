"""The client's serializers, from the same writers as a service's own."""

from msgspec.structs import replace

from handloom.serialization.wire import EXTRA
from handloom_codegen.client.classes import MODEL_EXTRA, Classes, is_extra, may_be_unset
from handloom_codegen.emit.serializers.cycles import components
from handloom_codegen.emit.serializers.definitions import DefinitionWriter
from handloom_codegen.emit.serializers.roots import Roots
from handloom_codegen.emit.serializers.shapes import LOCALS, UNSET, ShapeWriter
from handloom_codegen.emit.serializers.symbols import Symbols, stem_of
from handloom_codegen.emit.source import Module
from handloom_codegen.emit.text import conditional, literal
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Type
from handloom_codegen.shapes.model import Custom, Field, Record, Shape, brief, names_in


class Serializers:
    def __init__(self, classes: Classes) -> None:
        self._classes = classes
        self._module = Module(".serializers", "How the types are stored.", LOCALS)
        definitions = classes.definitions
        symbols: dict[str, Symbols] = {}
        self._writer = _ShapeWriter(self._module, definitions, symbols)
        self._roots = Roots(definitions, symbols, self._write_root)
        edges = {name: names_in(each) for name, each in definitions.items()}
        for names in components(edges):
            is_recursive = any(names[0] in edges[name] for name in names)
            _DefinitionWriter.write_together(self._writer, names, {}, is_recursive=is_recursive)

    def of(self, shape: Shape) -> Ref:
        return self._roots.serializer(shape, self._classes.type_of(shape))

    def _write_root(self, shape: Shape, type_: Type) -> Ref:
        name = self._module.names.claim(f"{stem_of(brief(shape)).upper()}_SERIALIZER")
        ref = Ref(self._module.name, name)
        self._writer.serializer(ref, shape, type_)
        return ref

    def render(self) -> str:
        self._writer.finish()
        return self._module.render()


class _ShapeWriter(ShapeWriter):
    def flat_record(self, name: str) -> Record | None:
        """A record's own writer is the one that knows to leave unset fields out."""
        return None


class _DefinitionWriter(DefinitionWriter):
    def wire_class(self, record: Record) -> dict[str, str]:
        fields = (replace(each, name=EXTRA) if is_extra(each) else each for each in record.fields)
        attributes = super().wire_class(replace(record, fields=tuple(fields)))
        return {MODEL_EXTRA if name == EXTRA else name: x for name, x in attributes.items()}

    def write_field(self, record: Record, field: Field) -> str:
        written = super().write_field(record, field)
        if is_extra(field):
            return f"{written} or {self._module.use(UNSET)}"
        if not may_be_unset(field):
            return written
        unset = self._module.use(UNSET)
        return conditional(unset, f"value.{field.name} is {unset}", written)

    def conversions(self, custom: Custom) -> tuple[list[str], str]:
        """A client has none of the service's hooks, so its class only holds what they return."""
        shapes, cls = self._shapes, self._shapes.class_of(custom.type)
        body = [
            f"if type(value) is not {cls}:",
            f"    raise {shapes.use('mismatch')}({literal(str(custom.type))}, value, at)",
            f"return {shapes.write(custom.target, 'value.value', 'at')}",
        ]
        return body, f"{cls}({{}})"
