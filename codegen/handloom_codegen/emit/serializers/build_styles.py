"""How a generated reader can build each class without the runtime's help."""

from handloom.serialization.adapters.base import BuildStyle
from handloom_codegen.model.classes import constant, decorators_of, lineage
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.records import Field, RecordKind, record_of
from handloom_codegen.model.types import Instance
from handloom_codegen.model.values import Call, callee_key
from handloom_codegen.shapes.model import Definition, Record


def build_style(catalog: Catalog, definition: Definition) -> BuildStyle | None:
    """None if the class has code to run. `StoredClass` checks the answer on the live class."""
    type_ = definition.type
    if not (isinstance(definition, Record) and isinstance(type_, Instance)):
        return None
    record = record_of(catalog, type_)
    if not record or record.has_post_init or record.custom_init:
        return None
    if any(map(_has_code, record.fields)):
        return None
    match record.kind:
        case RecordKind.ATTRS | RecordKind.DATACLASS:
            return "setters" if _is_frozen(catalog, type_) else "assignment"
        case RecordKind.NAMED_TUPLE | RecordKind.MSGSPEC:
            return "constructor"
    return None


def _has_code(field: Field) -> bool:
    validator = field.specifier and field.specifier.keyword("validator")
    return field.has_converter or not field.in_init or validator is not None


def _is_frozen(catalog: Catalog, instance: Instance) -> bool:
    return any(
        callee_key(decorator) == "attrs.frozen"
        or (type(decorator) is Call and constant(catalog, decorator.keyword("frozen")))
        for facts, _ in lineage(catalog, instance)
        for decorator in decorators_of(catalog, facts)
    )
