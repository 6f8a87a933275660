"""Hooks for pydantic's own classes, such as `HttpUrl`, which it can write and read itself."""

from collections.abc import Callable
from typing import Any

import cattrs
from pydantic import TypeAdapter

converter = cattrs.Converter()


@converter.register_unstructure_hook_factory(lambda _: True)
def _writer(cls: Any) -> Callable[[Any], Any]:
    adapter = TypeAdapter(cls)
    return lambda value: adapter.dump_python(value, mode="json")


@converter.register_structure_hook_factory(lambda _: True)
def _reader(cls: Any) -> Callable[[Any, Any], Any]:
    adapter = TypeAdapter(cls)
    return lambda data, _: adapter.validate_python(data)
