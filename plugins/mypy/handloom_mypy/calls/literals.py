"""Durations, cron expressions and time zones that are written out in a call."""

from collections.abc import Iterator

from mypy import types
from mypy.nodes import CallExpr, Expression

from handloom_codegen.model.refs import Ref
from handloom_codegen.rules import literals
from handloom_mypy.checked_module import CheckedModule
from handloom_mypy.internals import constant_fold_expr
from handloom_mypy.routes import Before

_CHECKED_AT_DECLARATIONS = ("job", "step", "Backoff", "Queue")


def check_literals(module: CheckedModule, callee: Ref, ctx: Before) -> None:
    if callee.qualname.partition(".")[0] in _CHECKED_AT_DECLARATIONS:
        return
    for name, declared, argument in _arguments(ctx):
        check = literals.duration if _is_duration(declared) else literals.check_of(callee.key, name)
        if fault := check and check(constant_fold_expr(argument, module.name)):
            module.fail(fault.code, fault.message, argument)


def _arguments(ctx: Before) -> Iterator[tuple[str, types.Type, Expression]]:
    """Each argument with its parameter's name and type, those of `**options: Unpack[...]` too."""
    signature, call = ctx.default_signature, ctx.context
    if not isinstance(call, CallExpr):
        return
    keywords = dict(zip(call.args, call.arg_names, strict=True))
    for name, declared, given in zip(
        signature.arg_names, signature.arg_types, ctx.args, strict=False
    ):
        options = types.get_proper_type(declared)
        for argument in given:
            keyword = keywords.get(argument) or name or ""
            if signature.unpack_kwargs and isinstance(options, types.TypedDictType):
                yield keyword, options.items.get(keyword, declared), argument
            else:
                yield keyword, declared, argument


def _is_duration(declared: types.Type) -> bool:
    """Recognise `Duration` by its members, since mypy drops the alias in `Duration | None`."""
    members = map(types.get_proper_type, types.flatten_nested_unions([declared]))
    names = {each.type.fullname for each in members if isinstance(each, types.Instance)}
    return names - {"datetime.datetime"} == {"datetime.timedelta", "builtins.float", "builtins.str"}
