"""Custom types, taught to Handloom through cattrs."""

from importlib import import_module
from typing import Annotated, Any, get_args, get_origin

from handloom.serialization.equality import differs
from handloom.serialization.problems import Place, mismatch, refusal
from handloom.staleness.comparer import expect

SHIPPED = "handloom.serialization.shipped"


class HookedType:
    """A type with a pair of hooks. `cls` is the class of its values."""

    def __init__(self, declared: Any, *, cls: Any, modules: tuple[str, ...]) -> None:
        """`modules` are those whose import registers the hooks, which may be Handloom's own."""
        # Only a custom type pays for importing cattrs.
        from handloom.serialization.converter import converter
        from handloom.staleness.hooks import HooksSpec

        for module in map(import_module, modules):
            if module.__name__.startswith(SHIPPED):
                converter = module.converter
        if get_origin(cls) is Annotated:  # As pydantic's URLs are before 2.10.
            cls = get_args(cls)[0]
        self._declared = declared
        self._cls = get_origin(cls) or cls
        self._name = getattr(declared, "__qualname__", str(declared))
        expect(declared, HooksSpec(converter, modules))
        self._unstructure = converter.get_unstructure_hook(declared)
        self._structure = converter.get_structure_hook(declared)

    def unstructure(self, value: Any, at: Place) -> Any:
        if not isinstance(value, self._cls):
            raise mismatch(self._name, value, at)
        try:
            return self._unstructure(value)
        except Exception as error:
            raise refusal(f"was refused by its unstructure hook: {error!r}", at) from error

    def structure(self, data: Any, at: Place) -> Any:
        try:
            return self._structure(data, self._declared)
        except Exception as error:
            raise refusal(f"was refused by its structure hook: {error!r}", at) from error

    def check(self, value: Any, restored: Any, at: Place) -> None:
        """Refuse a value that the hooks do not restore, as far as its class can compare."""
        if type(restored) is not type(value):
            found = type(value).__qualname__
            raise refusal(f"is a {found} but would arrive as {type(restored).__qualname__}", at)
        if differs(value, restored):
            raise refusal(f"would not arrive equal: the hooks of {self._name} lose part of it", at)
