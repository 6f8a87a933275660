"""The instances given for services: `App(overrides={Mailer: fake})` and `app.scope({...})`."""

from mypy import types
from mypy.erasetype import erase_typevars
from mypy.messages import format_type_distinctly
from mypy.nodes import DictExpr
from mypy.plugin import FunctionContext, MethodContext
from mypy.subtypes import is_subtype

from handloom_codegen.diagnostics import Code
from handloom_mypy.module import Module


def check_overrides(module: Module, ctx: FunctionContext | MethodContext) -> None:
    is_scope = getattr(getattr(ctx.context, "callee", None), "name", None) == "scope"
    for name, arguments in zip(ctx.callee_arg_names, ctx.args, strict=True):
        for display in arguments if name == "overrides" or is_scope else ():
            if isinstance(display, DictExpr):
                _check_display(module, display)


def _check_display(module: Module, display: DictExpr) -> None:
    checker = module.checker
    for key, value in display.items:
        service = types.get_proper_type(checker.lookup_type_or_none(key) if key else None)
        given = checker.lookup_type_or_none(value)
        if given and isinstance(service, types.FunctionLike) and service.is_type_obj():
            wanted = erase_typevars(service.items[0].ret_type)
            if not is_subtype(given, wanted, options=checker.options):
                found, expected = format_type_distinctly(given, wanted, options=checker.options)
                module.fail(
                    Code.OVERRIDE,
                    f"{found} cannot stand in for {expected}; "
                    "give an instance of that type, or depend on a protocol that both satisfy",
                    value,
                )
