"""All that Handloom reads of pydantic's private details. Each has a canary test."""

from typing import Any


def generic_parts(cls: Any) -> tuple[Any, tuple[Any, ...]]:
    """`Page` and `(int,)` for the class that pydantic makes of `Page[int]`; else `None, ()`."""
    generic = getattr(cls, "__pydantic_generic_metadata__", None)
    return (generic["origin"], generic["args"]) if generic else (None, ())


def has_validators(model: Any) -> bool:
    found = model.__pydantic_decorators__
    return any(
        (found.field_validators, found.model_validators, found.validators, found.root_validators)
    )


def private_attributes(value: Any) -> dict[str, Any]:
    return value.__pydantic_private__ or {}


def set_fields_set(value: Any, names: set[str]) -> None:
    object.__setattr__(value, "__pydantic_fields_set__", names)
