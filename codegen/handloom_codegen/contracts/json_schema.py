"""A shape as JSON Schema, for producers in other languages."""

from typing import Any, TypeAlias
from urllib.parse import quote

from handloom.serialization.scalars import DATETIME_PATTERN, TIME_PATTERN
from handloom.serialization.wire import FIELDS_SET, TAG, TAGGED_VALUE
from handloom_codegen.shapes import model as sh
from handloom_codegen.shapes.unions import Placed, choices_of, kinds_of, layout_of

Schema: TypeAlias = dict[str, Any]

_TEXT = {"type": "string"}
_DECIMAL = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|Infinity|s?NaN\d*)$"
_SCALARS: dict[str, Schema] = {
    "Json": {},
    "None": {"type": "null"},
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bytes": {**_TEXT, "contentEncoding": "base64"},
    "Decimal": {**_TEXT, "pattern": _DECIMAL},
    "UUID": {**_TEXT, "format": "uuid"},
    "date": {**_TEXT, "format": "date"},
    # The standard formats have no room for a naive time, a zone's name or a negative duration.
    "time": {**_TEXT, "pattern": f"^{TIME_PATTERN}$"},
    "datetime": {**_TEXT, "pattern": f"^{DATETIME_PATTERN}$"},
    "timedelta": {**_TEXT, "pattern": r"^-?P([\d.]+D)?(T([\d.]+H)?([\d.]+M)?([\d.]+S)?)?$"},
}


def json_schema(title: str, shape: sh.Shape, definitions: sh.Definitions) -> Schema:
    """The schema of what is written today. Former names are still read, but not offered."""
    writer = _Writer(definitions)
    named = {name: writer.schema(definitions[name]) for name in sh.reachable([shape], definitions)}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        **(named[shape.name] if isinstance(shape, sh.Named) else writer.schema(shape)),
        **({"$defs": used} if (used := {n: named[n] for n in named if n in writer.used}) else {}),
    }


class _Writer:
    def __init__(self, definitions: sh.Definitions) -> None:
        self._definitions = definitions
        self.used: set[str] = set()

    def schema(self, shape: sh.Shape | sh.Definition) -> Schema:
        match shape:
            case sh.Scalar(name):
                return _SCALARS.get(name, _TEXT)
            case sh.Named(name):
                self.used.add(name)
                return {"$ref": f"#/$defs/{quote(name.replace('~', '~0').replace('/', '~1'))}"}
            case sh.Literals():
                return {"enum": list(shape.values)}
            case sh.Collection(kind, item):
                unique = {"uniqueItems": True} if kind.endswith("set") else {}
                return {"type": "array", "items": self.schema(item), **unique}
            case sh.FixedTuple(items):
                parts = {"prefixItems": [self.schema(item) for item in items]} if items else {}
                return {"type": "array", **parts, "minItems": len(items), "maxItems": len(items)}
            case sh.Dictionary(key, value):
                names = {} if key == sh.STR else {"propertyNames": self._key(key)}
                return {"type": "object", **names, "additionalProperties": self.schema(value)}
            case sh.Union():
                members = layout_of(shape, self._definitions).members
                return {"anyOf": [self._member(member) for member in members]}
            case sh.Record():
                return self._record(shape, {})
            case sh.Enumeration(stored, is_flag):
                one = {"enum": list(dict.fromkeys(stored.values()))} if stored else _TEXT
                return {"type": "array", "items": one} if is_flag else one
        return self.schema(shape.target)

    def _key(self, key: sh.Shape) -> Schema:
        if choices := choices_of(key, self._definitions):
            return {"enum": sorted(str(value) for _, value in choices)}
        is_int = kinds_of(key, self._definitions) == {int}
        return {"pattern": "^(0|-?[1-9][0-9]*)$"} if is_int else self.schema(key)

    def _member(self, placed: Placed) -> Schema:
        if not placed.tagged:
            schema = self.schema(placed.shape)
            return {**schema, "required": list(placed.marks)} if placed.marks else schema
        tag = {TAG: {"const": placed.member.tag}}
        if placed.record:
            return self._record(placed.record, tag)
        return _object({**tag, TAGGED_VALUE: self.schema(placed.shape)}, [TAG, TAGGED_VALUE])

    def _record(self, record: sh.Record, tag: Schema) -> Schema:
        properties = {field.name: self.schema(field.shape) for field in record.fields}
        if FIELDS_SET in properties:
            properties[FIELDS_SET]["description"] = "pydantic's model_fields_set; leave it out."
        required = [field.name for field in record.fields if not field.optional]
        return _object(tag | properties, [*tag, *required])


def _object(properties: Schema, required: list[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
