"""How each library's classes are rebuilt from stored fields without changing them.

Converters are not run again. Validators and post-init hooks are, because they refuse bad data and
may set up state beside the fields, but whatever they do to a stored field is undone.
"""

import sys

import msgspec
from typing_extensions import is_typeddict

from handloom.errors import StaleCodeError
from handloom.serialization.makers.base import Maker
from handloom.serialization.makers.models import PydanticMaker
from handloom.serialization.makers.objects import AttrsMaker, DataclassMaker
from handloom.serialization.makers.plain import NamedTupleMaker, StructMaker, TypedDictMaker


def maker_for(cls: type) -> Maker:
    pydantic = sys.modules.get("pydantic")
    if is_typeddict(cls):
        return TypedDictMaker(cls)
    if pydantic and issubclass(cls, pydantic.BaseModel):
        return PydanticMaker(cls)
    if issubclass(cls, msgspec.Struct):
        return StructMaker(cls)
    for base in cls.__mro__:
        if "__attrs_attrs__" in vars(base):
            return AttrsMaker(cls)
        if "__dataclass_fields__" in vars(base):
            return DataclassMaker(cls)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return NamedTupleMaker(cls)
    raise StaleCodeError(f"{cls.__qualname__} is no longer a class made of fields")
