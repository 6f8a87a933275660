"""The constraints of one record class, and how to find those of pydantic's."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from handloom._util import pydantic_internals
from handloom.serialization.constraints.schemas import (
    Check,
    Compiler,
    Info,
    Schema,
    by_name,
    validator_of,
)
from handloom.serialization.equality import copied, strictly_equal
from handloom.serialization.problems import Place, refusing
from handloom.serialization.wire import EXTRA


class Constraints:
    def __init__(
        self,
        fields: Mapping[str, Schema],
        definitions: Mapping[str, Schema],
        config: Mapping[str, Any],
        validators: Collection[Check] = (),
    ) -> None:
        self._schemas, self._definitions, self._config = fields, definitions, config
        compiler = Compiler(config, definitions)
        self._checks = {name: x for name, each in fields.items() if (x := compiler.check(each))}
        self._runs_code = compiler.runs_code
        self._completers: dict[frozenset[str], Any] = {}
        self.validators = validators
        """Those that are given the whole value."""

    def __bool__(self) -> bool:
        return bool(self._checks or self.validators)

    def check_fields(
        self, fields: dict[str, Any], default_of: Callable[[str], Any], at: Place
    ) -> None:
        """A default is taken as it is, unless the class asks for defaults to be validated."""
        if not self._checks:
            return
        earlier: dict[str, Any] = {}
        with refusing(at):
            shown = copied(fields) if self._runs_code else fields
        for name in filter(shown.__contains__, self._schemas):
            if check := self._checks.get(name):
                with refusing((at, name)):
                    try:
                        check(shown[name], Info(self._config, earlier, name))
                    except Exception:
                        if self._validates_default(name) or not strictly_equal(
                            fields[name], default_of(name)
                        ):
                            raise
            earlier[name] = shown[name]

    def _validates_default(self, name: str) -> bool:
        usual = self._config.get("validate_default")
        return bool(self._schemas[name].get("validate_default", usual))

    def check_whole(self, value: Any) -> None:
        for validate in self.validators:
            validate(value, Info(self._config))

    def completed(self, stored: dict[str, Any], raw: dict[str, Any]) -> dict[str, Any]:
        """Have pydantic make the fields that are not stored, from raw input or their defaults."""
        from pydantic_core import SchemaValidator, core_schema

        known = frozenset(stored)
        if known not in self._completers:
            fields: Any = {
                name: {"type": "model-field", "schema": {"type": "any"} if name in known else each}
                for name, each in self._schemas.items()
                if name != EXTRA
            }
            definitions: Any = list(self._definitions.values())
            whole = core_schema.model_fields_schema(fields, extra_behavior="ignore")
            config: Any = self._config
            schema = core_schema.definitions_schema(whole, definitions)
            self._completers[known] = SchemaValidator(schema, config)
        made: dict[str, Any] = self._completers[known].validate_python(stored | raw)[0]
        return made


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
