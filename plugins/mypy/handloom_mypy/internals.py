"""All that the plugin needs of mypy beyond its plugin interface, syntax nodes and types.

mypy may change these details in any release. tests/plugin/test_internals.py checks each of them,
with the oldest mypy that Handloom supports and with the newest.
"""

from mypy import nodes, types
from mypy.checker import TypeChecker
from mypy.constant_fold import constant_fold_expr
from mypy.erasetype import erase_typevars
from mypy.expandtype import expand_type
from mypy.lookup import lookup_fully_qualified
from mypy.messages import format_type_distinctly
from mypy.options import COMPLETE_FEATURES
from mypy.plugin import CheckerPluginInterface, Plugin
from mypy.server.subexpr import get_subexpressions
from mypy.server.trigger import make_trigger, make_wildcard_trigger
from mypy.subtypes import is_subtype
from mypy.util import correct_relative_import

__all__ = [
    "TypeChecker",
    "constant_fold_expr",
    "correct_relative_import",
    "erase_typevars",
    "expand_type",
    "format_type_distinctly",
    "get_subexpressions",
    "is_subtype",
    "lookup_fully_qualified",
    "make_trigger",
    "make_wildcard_trigger",
]

REPLACED = "-redefinition"
"""mypy adds this to the name of a method that a plugin has replaced with one of its own."""

HIDDEN_SYMBOL = "handloom@outline"
"""The daemon leaves a name with "@" in place when it analyses a module again."""

HAS_MODULE_HOOK = hasattr(Plugin, "get_additional_indirect_deps")
"""Whether mypy calls a hook for each module that it has analysed. If not, see `add_probe`."""

HAS_TYPE_FORM = "TypeForm" in COMPLETE_FEATURES

PROBE = "builtins.str.isascii"


def add_probe(file: nodes.MypyFile) -> None:
    """Begin a module with a harmless call, so that mypy runs the hook of the method `PROBE`.

    An older mypy may otherwise analyse, free and cache a module without calling any hook.
    """
    # Only a probe has no line, and a module that came from the cache has no statements.
    if not (file.is_cache_skeleton or (file.defs and file.defs[0].line < 0)):
        call = nodes.CallExpr(nodes.MemberExpr(nodes.StrExpr(""), "isascii"), [], [], [])
        file.defs.insert(0, nodes.ExpressionStmt(call))


def checker_of(api: CheckerPluginInterface) -> TypeChecker:
    assert isinstance(api, TypeChecker)
    return api


def file_of(checker: TypeChecker) -> nodes.MypyFile:
    return checker.tree


def ignores_errors(checker: TypeChecker) -> bool:
    return checker.options.ignore_errors or checker.path in checker.errors.ignored_files


def in_checked_function(checker: TypeChecker) -> bool:
    return checker.in_checked_function()


def enclosing_functions(checker: TypeChecker) -> list[nodes.FuncItem]:
    return [each for each in checker.scope.stack if isinstance(each, nodes.FuncItem)]


def inferred_type(checker: TypeChecker, expression: nodes.Expression) -> types.Type | None:
    """The type that mypy has already given an expression, if any."""
    return checker.lookup_type_or_none(expression)


def place_of(call: nodes.Context, args: list[list[nodes.Expression]]) -> nodes.Context:
    """The call, or the decorator that it applies, for which an older mypy gives the definition."""
    if isinstance(call, nodes.ClassDef | nodes.Decorator) and applies_decorator(args):
        return next((each for each in call.decorators if each.line == args[0][0].line), call)
    return call


def applies_decorator(args: list[list[nodes.Expression]]) -> bool:
    """mypy applies a decorator by calling it on a placeholder, which has the decorator's line."""
    return bool(args) and nodes.TempNode in map(type, args[0])


def add_dependency(checker: TypeChecker, module: str) -> None:
    """Have the checker's module checked again when the interface of `module` changes."""
    checker.module_refs.add(module)


def add_daemon_dependency(file: nodes.MypyFile, trigger: str, target: str) -> None:
    file.plugin_deps.setdefault(trigger, set()).add(target)


def hide_text(file: nodes.MypyFile, text: str, builtins: nodes.MypyFile) -> None:
    """Make text part of a module's interface, as a literal type, which the daemon compares too."""
    str_class = builtins.names["str"].node
    assert isinstance(str_class, nodes.TypeInfo)
    variable = nodes.Var(HIDDEN_SYMBOL, types.LiteralType(text, types.Instance(str_class, [])))
    variable._fullname = f"{file.fullname}.{HIDDEN_SYMBOL}"
    file.names[HIDDEN_SYMBOL] = nodes.SymbolTableNode(
        nodes.GDEF, variable, module_public=False, module_hidden=True
    )


def hidden_text(file: nodes.MypyFile) -> str | None:
    symbol = file.names.get(HIDDEN_SYMBOL)
    content = symbol and types.get_proper_type(symbol.type)
    return str(content.value) if isinstance(content, types.LiteralType) else None


def is_written(function: nodes.FuncDef) -> bool:
    """Plugins append the methods that they make, such as attrs' `__init__`, with no column."""
    return function.column >= 0
