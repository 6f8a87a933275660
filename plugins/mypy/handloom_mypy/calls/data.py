"""The type given to `JobData.read` and `try_read`."""

from collections.abc import Iterator

from mypy import types
from mypy.plugin import MethodContext

from handloom_codegen.diagnostics import Code
from handloom_codegen.model import types as model
from handloom_codegen.shapes.model import Named, Record
from handloom_mypy.calls.type_forms import written_type
from handloom_mypy.checked_module import CheckedModule

_CONTAINERS = ("list", "set", "frozenset", "tuple", "dict")


def check_data_read(module: CheckedModule, ctx: MethodContext) -> None:
    if not (ctx.arg_types[1:] and ctx.arg_types[1]):
        return
    given = types.get_proper_type(ctx.arg_types[1][0])
    form = (
        given.item if isinstance(given, types.TypeType) else written_type(ctx.api, ctx.args[1][0])
    )
    target = module.catalog.translate.type(form)
    for leaf in _leaves(target):
        problems = module.review.shapes.problems(leaf, "it")
        if any(not each.code.is_advisory and each.code is not Code.UNRESOLVED for each in problems):
            module.fail(
                Code.DATA_READ,
                f"job data cannot be read as {leaf}; "
                "use a scalar, an enum, a declared payload type, or a collection of those",
                ctx.args[1][0],
            )
        elif _is_undeclared_record(module, leaf):
            module.fail(
                Code.DATA_READ,
                f"job data cannot be read as {leaf}, which no job stores; "
                f"give the job a Data[{leaf}] field, and run `handloom generate`",
                ctx.args[1][0],
            )


def _is_undeclared_record(module: CheckedModule, type_: model.Type) -> bool:
    """A record is read by its generated serializer, and only those in the contracts have one."""
    shape, recorded = module.stored_as(type_), module.recorded
    if not (recorded and isinstance(shape, Named)) or shape.name in recorded.types:
        return False
    return isinstance(module.review.shapes.definitions[shape.name], Record)


def _leaves(type_: model.Type) -> Iterator[model.Type]:
    """What has to be converted. `Any` and `object` take a value as it is stored."""
    match type_:
        case model.UnionType(parts) | model.TupleType(parts):
            pass
        case model.Instance(ref, parts) if ref.name in (*_CONTAINERS, "object") or (
            ref.module == "collections.abc"
        ):
            pass
        case model.AnyType() | model.TypeVariable():
            return
        case _:
            yield type_
            return
    for part in parts:
        yield from _leaves(part)
