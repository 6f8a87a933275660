"""Makes a check of a finished value from a schema in pydantic-core's format.

pydantic itself can only validate raw input, which it parses and converts on the way. A check keeps
the constraints and the "after" validators of a schema, and leaves out all that comes before a value
exists. It does not judge a value's type, which is the work of the generated writer or reader.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple, NoReturn, TypeAlias
from uuid import UUID

from handloom.serialization.containers import has_items
from handloom.serialization.equality import strictly_equal
from handloom.serialization.problems import ConstraintError

Schema: TypeAlias = Mapping[str, Any]

SCALARS: dict[str, type] = {
    "none": NoneType,
    **{cls.__name__.lower(): cls for cls in (bool, int, float, str, bytes, Decimal, UUID)},
    **{cls.__name__: cls for cls in (date, time, datetime, timedelta)},
}
_URLS = ("url", "multi-host-url")
_NOT_CONSTRAINTS = {
    *("type", "ref", "metadata", "serialization", "strict", "microseconds_precision"),
    *("strip_whitespace", "to_lower", "to_upper", "coerce_numbers_to_str"),
}
_INNER = {
    **dict.fromkeys(("function-before", "function-wrap", "function-after"), "schema"),
    **dict.fromkeys(("default", "nullable", "custom-error", "json", "definitions"), "schema"),
    "json-or-python": "python_schema",
    "lax-or-strict": "lax_schema",
}
"""The schemas that only wrap another, with the key that holds it."""


class _NoContextError(BaseException):
    """Not an `Exception`, so that a validator's own `except` does not catch it."""


class Info(NamedTuple):
    """What a validator is given as pydantic's `ValidationInfo`."""

    config: Mapping[str, Any]
    data: dict[str, Any] | None = None
    field_name: str | None = None
    mode: str = "python"

    @property
    def context(self) -> NoReturn:
        """The context is raw input, and is not stored. A validator that needs it stops here."""
        raise _NoContextError


Check: TypeAlias = Callable[[Any, Info], None]


def validator_of(schema: Schema) -> Check:
    """The function of a "function-after" schema. What it returns is not used."""
    function, takes_info = schema["function"]["function"], schema["function"]["type"] != "no-info"

    def check(value: Any, info: Info) -> None:
        with suppress(_NoContextError):
            function(value, *[info] * takes_info)

    return check


class Compiler:
    def __init__(self, config: Mapping[str, Any], definitions: Mapping[str, Schema]) -> None:
        self._config = config
        self._definitions = dict(definitions)
        self._compiled: dict[str, Check | None] = {}
        self.runs_code = False
        """Whether some check calls a function, which might change the value that it is shown."""

    def check(self, schema: Schema | None) -> Check | None:
        """None if there is nothing to check. A nested record has checks of its own."""
        if schema is None:
            return None
        self._definitions |= {each["ref"]: each for each in schema.get("definitions", ())}
        match kind := schema["type"]:
            case "function-after":
                return self._after(schema)
            case "nullable":
                inner = self.check(schema["schema"])
                return inner and (lambda value, info: None if value is None else inner(value, info))
            case "definition-ref":
                return self._reference(schema["schema_ref"])
            case "chain":
                return _all_of(map(self.check, schema["steps"]))
            case "union" | "tagged-union":
                return self._union(_choices(schema))
            case "typed-dict":
                return self.fields(schema["fields"])
            case "dataclass" | "model" if "generic_origin" in schema:
                return self._generic(schema)
        if kind in _INNER:
            return self.check(schema[_INNER[kind]])
        if kind in SCALARS or kind in _URLS:
            return self._scalar(schema)
        return _all_of([_length(schema), self._items(schema), self._entries(schema)])

    def _after(self, schema: Schema) -> Check | None:
        if hasattr(getattr(schema["function"]["function"], "__self__", None), "encoder"):
            return None  # This is how pydantic's Base64 types decode their input.
        self.runs_code = True
        inner, validate = schema["schema"], validator_of(schema)
        follows_code = inner["type"].startswith("function-")

        def check(value: Any, info: Info) -> None:
            # A function that takes another class than the value's is one that made the value.
            if follows_code or self._fits(inner, value) is not False:
                validate(value, info)

        return _all_of([self.check(inner), check])

    def _reference(self, name: str) -> Check | None:
        def once_compiled(value: Any, info: Info) -> None:
            if check := self._compiled[name]:
                check(value, info)

        if name not in self._compiled:
            self._compiled[name] = once_compiled
            self._compiled[name] = self.check(self._definitions[name])
        return self._compiled[name]

    def _union(self, choices: list[Schema]) -> Check | None:
        checks = [self.check(choice) for choice in choices]

        def check(value: Any, info: Info) -> None:
            verdicts = [self._fits(choice, value) for choice in choices]
            best = True if True in verdicts else None
            errors = []
            for verdict, member in zip(verdicts, checks, strict=True):
                if verdict is best:
                    try:
                        return member(value, info) if member else None
                    except (ValueError, AssertionError) as error:
                        errors.append(error)
            if errors:
                raise errors[0]
            return None

        return check if any(checks) else None

    def _scalar(self, schema: Schema) -> Check | None:
        kind = schema["type"]
        limits = {key: x for key, x in schema.items() if key not in _NOT_CONSTRAINTS}
        if kind == "str":
            lengths = {key: self._config.get(f"str_{key}") for key in ("min_length", "max_length")}
            limits = {key: x for key, x in lengths.items() if x is not None} | limits
            changes_case = any(
                schema.get(key, self._config.get(f"str_{key}")) for key in ("to_lower", "to_upper")
            )
            if changes_case and isinstance(limits.get("pattern"), str):
                limits["pattern"] = f"(?i){limits['pattern']}"  # It was met before the change.
        if limits.get("now_op") == "future":
            del limits["now_op"]  # A value stops meeting this by waiting in a queue.
        if not limits:
            return None
        from pydantic_core import SchemaValidator, ValidationError

        engine: Any = {key: x for key, x in self._config.items() if key == "regex_engine"}
        validate = SchemaValidator({"type": kind, **limits}, engine).validate_python

        def check(value: Any, info: Info) -> None:
            if self._fits(schema, value) is not False:
                try:
                    validate(str(value) if kind in _URLS else value)
                except ValidationError as error:
                    raise ConstraintError(error.errors()[0]["msg"]) from None

        return check

    def _generic(self, schema: Schema) -> Check | None:
        """The class that a generic record arrives as lacks the constraints on its arguments."""
        outer, self._config = self._config, schema.get("config", self._config)
        if schema.get("root_model"):
            listed = {"root": schema}
        else:
            while schema["type"] not in ("dataclass-args", "model-fields"):
                schema = schema["schema"]
            listed = schema["fields"]
        check = self.fields(by_name(listed))
        self._config = outer
        return check

    def fields(self, fields: Mapping[str, Schema]) -> Check | None:
        """The check of a record's keys or attributes. A default is taken as it is."""
        checks = {name: x for name, each in fields.items() if (x := self.check(each["schema"]))}

        def check(value: Any, info: Info) -> None:
            held = value
            if not isinstance(value, dict):
                held = {name: getattr(value, name) for name in fields if hasattr(value, name)}
            for name, inner in checks.items():
                if name in held and not _is_default(fields[name]["schema"], held[name]):
                    inner(held[name], info._replace(data=held, field_name=name))

        return check if checks else None

    def _items(self, schema: Schema) -> Check | None:
        checks = [self.check(each) for each in _item_schemas(schema)]

        def check(value: Any, info: Info) -> None:
            for index, item in enumerate(value if has_items(value) else ()):
                if inner := checks[min(index, len(checks) - 1)]:
                    inner(item, info)

        return check if any(checks) else None

    def _entries(self, schema: Schema) -> Check | None:
        checks = [self.check(schema.get(part)) for part in ("keys_schema", "values_schema")]

        def check(value: Any, info: Info) -> None:
            for entry in value.items() if isinstance(value, Mapping) else ():
                for inner, part in zip(checks, entry, strict=True):
                    if inner:
                        inner(part, info)

        return check if any(checks) else None

    def _fits(self, schema: Schema, value: Any, levels: int = 3) -> bool | None:
        """Whether a value is of the schema's type, to a few levels. None if that is not known."""
        match kind := schema["type"]:
            case "any":
                return True
            case "nullable" if value is None:
                return True
            case "definition-ref":
                return self._fits(self._definitions[schema["schema_ref"]], value, levels)
            case "lax-or-strict":
                return self._fits(schema["strict_schema"], value, levels)
            case "chain":
                return self._fits(schema["steps"][0], value, levels)
            case "union" | "tagged-union":
                verdicts = {self._fits(choice, value, levels) for choice in _choices(schema)}
                return True in verdicts or (None if None in verdicts else False)
            case "literal":
                return value in schema["expected"]
            case "url" | "multi-host-url":
                return hasattr(value, "scheme")
            case "float" if type(value) is int:
                return None
            case "int" | "date" if isinstance(value, bool | datetime):
                return False
            case "model" | "dataclass" | "enum" | "is-instance":
                return isinstance(value, schema.get("generic_origin", schema["cls"]))
        if kind in _INNER:
            return self._fits(schema[_INNER[kind]], value, levels)
        if kind in SCALARS:
            return isinstance(value, SCALARS[kind])
        return self._holds(schema, value, levels)

    def _holds(self, schema: Schema, value: Any, levels: int) -> bool | None:
        """`_fits`, for a collection."""
        parts: Iterable[tuple[Schema, Any]]
        if "fields" in schema or "values_schema" in schema:
            if not isinstance(value, Mapping):
                return False
            fields, other = schema.get("fields", {}), schema.get("values_schema", {"type": "any"})
            parts = ((fields[k]["schema"] if k in fields else other, x) for k, x in value.items())
        elif items := _item_schemas(schema):
            if not has_items(value):
                return False
            parts = ((items[min(index, len(items) - 1)], x) for index, x in enumerate(value))
        else:
            return None
        if levels and any(self._fits(each, part, levels - 1) is False for each, part in parts):
            return False
        return True if isinstance(value, dict) or type(value).__name__ == schema["type"] else None


def by_name(fields: Any) -> Mapping[str, Schema]:
    """A dataclass lists its fields, where a model maps them."""
    return fields if isinstance(fields, dict) else {each["name"]: each for each in fields}


def _is_default(schema: Schema, value: Any) -> bool:
    if "default_factory" in schema:
        return not value
    return strictly_equal(value, schema.get("default", ...))


def _choices(union: Schema) -> list[Schema]:
    """A tagged union lists its members by tag, and another may pair each with a label."""
    listed = union["choices"].values() if union["type"] == "tagged-union" else union["choices"]
    return [each[0] if isinstance(each, tuple) else each for each in listed]


def _item_schemas(schema: Schema) -> list[Schema]:
    """One for each position, of which the last stands for all the rest."""
    items = schema.get("items_schema", [])
    return items if isinstance(items, list) else [items]


def _length(schema: Schema) -> Check | None:
    least, most = schema.get("min_length"), schema.get("max_length")

    def check(value: Any, info: Info) -> None:
        if has_items(value) or isinstance(value, Mapping):
            if least is not None and len(value) < least:
                raise ConstraintError(f"It should have at least {least} items, not {len(value)}")
            if most is not None and len(value) > most:
                raise ConstraintError(f"It should have at most {most} items, not {len(value)}")

    return None if least is most is None else check


def _all_of(checks: Iterable[Check | None]) -> Check | None:
    present = [each for each in checks if each]

    def check(value: Any, info: Info) -> None:
        for each in present:
            each(value, info)

    return check if len(present) > 1 else next(iter(present), None)
