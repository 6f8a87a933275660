"""The constraints of a pydantic model or dataclass, read from pydantic's own schema of it."""

from collections.abc import Iterator
from typing import Any

from handloom._util import pydantic_internals
from handloom.serialization.constraints.records import Constraints
from handloom.serialization.constraints.schemas import (
    Check,
    Info,
    Schema,
    by_name,
    validator_of,
)
from handloom.serialization.wire import EXTRA


def pydantic_constraints(cls: type) -> Constraints:
    """Read the schema of a model or of a pydantic dataclass, from the outside in."""
    whole = pydantic_internals.core_schema(cls)
    definitions = {each["ref"]: each for each in whole.get("definitions", ())}
    validators: list[Check] = []
    schema: Schema = whole
    while schema.get("cls") is not cls:
        if schema["type"] == "function-after":
            validators.insert(0, validator_of(schema))
        if schema["type"] == "definition-ref":
            schema = definitions[schema["schema_ref"]]
        elif schema["type"].startswith(("function-", "definitions")) and "schema" in schema:
            schema = schema["schema"]
        else:
            # The class has a schema of its own making, which may offer the usual one as a choice.
            validators.clear()
            schema = next(_usual_schemas(cls, whole), {"cls": cls, "schema": {"fields": {}}})
    config, inner = schema.get("config", {}), schema["schema"]
    if schema.get("root_model"):
        return Constraints({"root": inner}, definitions, config, validators)
    while "fields" not in inner:
        if inner["type"] == "function-after":
            validators.insert(0, _root_validator(validator_of(inner), schema["type"] == "model"))
        inner = inner["schema"]
    fields = {name: field["schema"] for name, field in by_name(inner["fields"]).items()}
    if "extras_schema" in inner:
        fields[EXTRA] = {"type": "dict", "values_schema": inner["extras_schema"]}
    return Constraints(fields, definitions, config, validators)


def _usual_schemas(cls: type, part: object) -> Iterator[Schema]:
    if isinstance(part, dict) and part.get("cls") is cls and "schema" in part:
        yield part
    elif isinstance(part, dict | list | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _usual_schemas(cls, each)


def _root_validator(validate: Check, is_model: bool) -> Check:
    """pydantic 1's `root_validator` is given the fields, as they are just before the instance."""

    def check(value: Any, info: Info) -> None:
        if is_model:
            validate((dict(vars(value)), value.model_extra, set(value.model_fields_set)), info)
        else:
            validate(({x: getattr(value, x) for x in value.__dataclass_fields__}, None), info)

    return check
