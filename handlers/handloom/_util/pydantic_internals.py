"""All that Handloom reads of pydantic's private details. Each has a canary test."""

from typing import Any


def generic_parts(cls: Any) -> tuple[Any, tuple[Any, ...]]:
    """`Page` and `(int,)` for the class that pydantic makes of `Page[int]`; else `None, ()`."""
    generic = getattr(cls, "__pydantic_generic_metadata__", None)
    return (generic["origin"], generic["args"]) if generic else (None, ())


def core_schema(cls: Any) -> dict[str, Any]:
    """The schema of a model or a pydantic dataclass. Reading it builds one that was deferred."""
    return dict(cls.__pydantic_core_schema__)


def is_dataclass(cls: type) -> bool:
    """Whether this very class is a pydantic dataclass, and not only derived from one."""
    return "__pydantic_core_schema__" in vars(cls)


def private_attributes(value: Any) -> dict[str, Any]:
    return value.__pydantic_private__ or {}


def new_model(cls: Any, fields: dict[str, Any], given: set[str], extra: object) -> Any:
    """Make a model. `model_construct` would read aliases, and SDKs replace it with their own."""
    value = object.__new__(cls)
    object.__setattr__(value, "__dict__", fields)
    object.__setattr__(value, "__pydantic_fields_set__", given)
    object.__setattr__(value, "__pydantic_extra__", extra)
    object.__setattr__(value, "__pydantic_private__", None)
    return value
