"""The instances given for services: `App(overrides={Mailer: fake})` and `app.scope({...})`."""

from mypy.nodes import DictExpr

from handloom_codegen.diagnostics import Code
from handloom_mypy.calls.type_forms import instance_of
from handloom_mypy.checked_module import CheckedModule
from handloom_mypy.internals import format_type_distinctly, inferred_type, is_subtype
from handloom_mypy.routes import After


def check_overrides(module: CheckedModule, ctx: After) -> None:
    is_scope = getattr(getattr(ctx.context, "callee", None), "name", None) == "scope"
    for name, arguments in zip(ctx.callee_arg_names, ctx.args, strict=True):
        for display in arguments if name == "overrides" or is_scope else ():
            if isinstance(display, DictExpr):
                _check_display(module, display)


def _check_display(module: CheckedModule, display: DictExpr) -> None:
    checker = module.checker
    for key, value in display.items:
        wanted = instance_of(inferred_type(checker, key) if key else None)
        given = inferred_type(checker, value)
        if given and wanted and not is_subtype(given, wanted, options=checker.options):
            found, expected = format_type_distinctly(given, wanted, options=checker.options)
            module.fail(
                Code.OVERRIDE,
                f"{found} cannot stand in for {expected}; "
                "give an instance of that type, or depend on a protocol that both satisfy",
                value,
            )
