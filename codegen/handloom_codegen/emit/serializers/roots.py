"""Finds the serializer of a whole value, such as a payload."""

from collections.abc import Callable, Mapping

from handloom_codegen.emit.serializers.symbols import Symbols
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Type
from handloom_codegen.shapes.model import Definitions, Named, Record, Shape


class Roots:
    """A record has a serializer beside its definition. Any other shape's is written on demand."""

    def __init__(
        self,
        definitions: Definitions,
        symbols: Mapping[str, Symbols],
        write: Callable[[Shape, Type], Ref],
    ) -> None:
        self._definitions = definitions
        self._symbols = symbols
        self._write = write
        self._written: dict[Shape, Ref] = {}

    def serializer(self, shape: Shape, type_: Type) -> Ref:
        if isinstance(shape, Named) and isinstance(self._definitions[shape.name], Record):
            return self._symbols[shape.name].serializer
        if shape not in self._written:
            self._written[shape] = self._write(shape, type_)
        return self._written[shape]
