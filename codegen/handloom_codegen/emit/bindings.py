"""The arguments of a binding that say what is stored, for a service and its clients alike."""

from collections.abc import Mapping

from handloom_codegen.emit.source import Module, runtime
from handloom_codegen.emit.text import bracketed, call, literal
from handloom_codegen.model.types import Type


def stored_arguments(
    contract: str,
    *,
    payload: str | None,
    result: str | None,
    context: list[str],
    data_fields: list[str],
    uses_steps: bool,
    inboxes: Mapping[str, str],
) -> list[str]:
    """Each part is spelt already. Those that a job lacks are left out."""
    entries = [f"{literal(name)}: {serializer}" for name, serializer in inboxes.items()]
    options = {
        "contract": literal(contract),
        "payload": payload,
        "result": result,
        "context": context and bracketed("[", context, "]", column=12),
        "data_fields": data_fields and bracketed("[", data_fields, "]", column=16),
        "uses_steps": uses_steps,
        "inboxes": entries and bracketed("{", entries, "}", column=12),
    }
    return [f"{option}={value}" for option, value in options.items() if value]


def data_field(module: Module, name: str, type_: Type, serializer: str, *, required: bool) -> str:
    arguments = [
        f"name={literal(name)}",
        f"type={module.expression(type_)}",
        f"required={required}",
        f"serializer={serializer}",
    ]
    return call(module.use(runtime("DataField")), arguments, column=8)
