"""The constraints of one record class, whichever library declared them."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from handloom.serialization.constraints.schemas import (
    Check,
    Compiler,
    Info,
    Schema,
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
