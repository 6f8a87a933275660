"""Finds the generated serializer of a class, importing no other."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from handloom.errors import StaleCodeError
from handloom.serialization.serializer import Serializer
from handloom.staleness.annotations import split_generic
from handloom.staleness.interface import require_interface

if TYPE_CHECKING:
    from cattrs import BaseConverter

_indexes: dict[str, Index] = {}


class Index:
    """The record serializers of one generated package, as `module:NAME` by class name.

    A generic class has one for each set of type arguments that the application uses.

    The output of every release builds this before it imports anything else, so this is where
    output from another one is refused. The first imported it from here, and named no `interface`.
    """

    def __init__(self, package: str, serializers: Mapping[str, str], *, interface: int = 1) -> None:
        require_interface(interface)
        self._package = package
        self._serializers = serializers
        _indexes[package] = self

    def find(self, declared: Any) -> Serializer[Any] | None:
        cls = split_generic(declared)[0]
        if not isinstance(cls, type):
            return None
        name = f"{cls.__module__}.{cls.__qualname__}"
        targets = self._serializers.get(name, "").split() or self._defined_below(cls)
        found = (pkgutil.resolve_name(f"{self._package}.{target}") for target in targets)
        return next((each for each in found if each.type == declared), None)

    def _defined_below(self, cls: type) -> list[str]:
        """A library may set a class's `__module__` to the package that exports it."""
        start, end = f"{cls.__module__}.", f".{cls.__qualname__}"
        names = (x for x in self._serializers if x.startswith(start) and x.endswith(end))
        return [target for name in names for target in self._serializers[name].split()]

    def register(self, converter: BaseConverter) -> None:
        """Give a cattrs converter strict hooks for every record class that Handloom stores."""

        def is_known(declared: Any) -> bool:
            try:
                return self.find(declared) is not None
            except StaleCodeError:
                return True  # cattrs would swallow it here, and go on with its lenient hooks.

        def unstructuring(declared: Any) -> Callable[[Any], Any]:
            serializer: Any = self.find(declared)
            return lambda value: msgspec.json.decode(serializer.dumps(value))

        def structuring(declared: Any) -> Callable[[Any, Any], Any]:
            serializer: Any = self.find(declared)
            return lambda data, _: serializer.loads(msgspec.json.encode(data))

        converter.register_unstructure_hook_factory(is_known, unstructuring)
        converter.register_structure_hook_factory(is_known, structuring)


def serializer_for(declared: Any) -> Serializer[Any] | None:
    """The serializer of a record class that some job of this process stores, if there is one."""
    found = (index.find(declared) for index in reversed(list(_indexes.values())))
    return next(filter(None, found), None)
