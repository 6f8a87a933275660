"""An adapter for each library's classes, which rebuilds a value from its stored fields.

Declared constraints are always checked. Code that turns raw input into a value is never run on a
value. Code that is given a value is run, since it refuses bad data and may set up state beside the
fields: any error that it raises is a refusal, and whatever it does to a stored field is undone.
"""

import sys

import msgspec
from typing_extensions import is_typeddict

from handloom.errors import StaleCodeError
from handloom.serialization.adapters.base import Adapter
from handloom.serialization.adapters.objects import AttrsAdapter, DataclassAdapter
from handloom.serialization.adapters.plain import NamedTupleAdapter, StructAdapter, TypedDictAdapter


def adapter_for(cls: type) -> Adapter:
    pydantic = sys.modules.get("pydantic")
    if is_typeddict(cls):
        return TypedDictAdapter(cls)
    if pydantic and issubclass(cls, pydantic.BaseModel):
        from handloom.serialization.adapters.pydantic_models import PydanticAdapter

        return PydanticAdapter(cls)
    if issubclass(cls, msgspec.Struct):
        return StructAdapter(cls)
    for base in cls.__mro__:
        if "__attrs_attrs__" in vars(base):
            return AttrsAdapter(cls)
        if "__dataclass_fields__" in vars(base):
            return DataclassAdapter(cls)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return NamedTupleAdapter(cls)
    raise StaleCodeError(f"{cls.__qualname__} is no longer a class made of fields")
