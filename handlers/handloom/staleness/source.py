"""Reads from a module's source what its live objects do not show."""

import ast
import importlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import resolve_name
from types import ModuleType
from typing import Any, ForwardRef, Literal, NamedTuple

from handloom.errors import ConfigError

INITIALIZERS = ("__init__", "__post_init__", "__attrs_post_init__")


def checker_name(module: ModuleType, name: str) -> object | None:
    """Import a name from under `if TYPE_CHECKING:`, where linters move what only annotations use.

    An alias that is defined there comes as a `ForwardRef` to its value. None means that there is no
    such name, or that its module exists only for type checkers.
    """
    for statement in _checker_statements(module):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for each in statement.names:
                if name == (each.asname or each.name.partition(".")[0]):
                    with suppress(ImportError):
                        return _imported(module, statement, each)
        # These are `X = ...`, `X: TypeAlias = ...` and `type X = ...`.
        match vars(statement):
            case (
                {"targets": [ast.Name(defined)], "value": ast.expr() as value}
                | {"target": ast.Name(defined), "value": ast.expr() as value}
                | {"name": ast.Name(defined), "value": ast.expr() as value}
            ) if defined == name:
                is_quoted = isinstance(value, ast.Constant) and isinstance(value.value, str)
                text = ast.literal_eval(value) if is_quoted else ast.unparse(value)
                return ForwardRef(f"({text})", module=module.__name__)
    return None


@cache
def base_expressions(cls: type) -> list[str]:
    """Return the bases in a class's statement, as text."""
    if (statement := _class_statement(cls)) is None:
        raise ConfigError(
            f"{cls.__qualname__} has forgotten its generic base, and its source is not at hand; "
            "take TypedDict from typing_extensions"
        )
    return [ast.unparse(base) for base in statement.bases]


class Member(NamedTuple):
    annotation: str | None = None
    """That of an attribute, or of what a method returns."""
    kind: Literal["attribute", "method", "async"] = "attribute"


@cache
def members_written(cls: type) -> dict[str, Member]:
    """Return the members that a class's own statement gives it, as a type checker reads it."""
    members: dict[str, Member] = {}
    for statement in getattr(_class_statement(cls), "body", ()):
        test = ast.unparse(statement.test) if isinstance(statement, ast.If) else ""
        is_for_checkers = test in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
        for each in statement.body if is_for_checkers else [statement]:
            match each:
                case ast.AnnAssign(ast.Name(name), annotation):
                    members[name] = Member(ast.unparse(annotation))
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    members.setdefault(name, _method(each))
                    if name in INITIALIZERS:
                        members = dict.fromkeys(_assigned(each.body, "self."), Member()) | members
                case _:
                    members = dict.fromkeys(_assigned([each], ""), Member()) | members
    return members


def _method(method: ast.FunctionDef | ast.AsyncFunctionDef) -> Member:
    decorators = {ast.unparse(each).rpartition(".")[2] for each in method.decorator_list}
    returns = ast.unparse(method.returns) if method.returns else None
    if decorators & {"property", "cached_property"}:
        return Member(returns)
    if decorators - {"abstractmethod", "override"}:  # Any other may change what a call gives.
        return Member(None, "method")
    yields = any(isinstance(each, ast.Yield) for each in ast.walk(method))
    is_async = isinstance(method, ast.AsyncFunctionDef) and not yields
    return Member(returns, "async" if is_async else "method")


def _assigned(body: list[ast.stmt], prefix: str) -> Iterator[str]:
    for statement in _statements(body) if prefix else body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            stored = (x for x in ast.walk(statement) if type(getattr(x, "ctx", None)) is ast.Store)
            targets = map(ast.unparse, stored)
            yield from (each.removeprefix(prefix) for each in targets if each.startswith(prefix))


def _class_statement(cls: type) -> ast.ClassDef | None:
    # A library may give a class the name of the module that exports it, but not its methods.
    methods = filter(inspect.isfunction, vars(cls).values())
    for module in dict.fromkeys(each.__module__ for each in (cls, *methods)):
        statement: ast.AST = _tree(sys.modules.get(module))
        for name in cls.__qualname__.split("."):
            found = (x for x in _statements(ast.iter_child_nodes(statement)) if _is_class(x, name))
            statement = next(found, ast.Pass())
        if isinstance(statement, ast.ClassDef):
            return statement
    return None


def _is_class(statement: ast.stmt, name: str) -> bool:
    return isinstance(statement, ast.ClassDef) and statement.name == name


def _imported(
    module: ModuleType, statement: ast.Import | ast.ImportFrom, each: ast.alias
) -> object:
    if isinstance(statement, ast.Import):
        imported = importlib.import_module(each.name)
        return imported if each.asname else importlib.import_module(each.name.partition(".")[0])
    source = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
    if hasattr(home := importlib.import_module(source), each.name):
        return getattr(home, each.name)
    passed_on = None if home is module else checker_name(home, each.name)
    return importlib.import_module(f"{source}.{each.name}") if passed_on is None else passed_on


@cache
def _checker_statements(module: ModuleType) -> list[ast.stmt]:
    """Both branches count, since a name is sought only if the live module lacks it."""
    blocks = (x for x in _statements(_tree(module).body) if isinstance(x, ast.If))
    return list(_statements(x for x in blocks if "TYPE_CHECKING" in ast.unparse(x.test)))


def _statements(nodes: Iterable[ast.AST]) -> Iterator[ast.stmt]:
    """Yield the statements of one scope, from whichever blocks they are in."""
    for node in nodes:
        if isinstance(node, ast.stmt):
            yield node
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _statements(ast.iter_child_nodes(node))


@lru_cache(maxsize=4)  # A module's classes are mostly asked about together.
def _tree(module: Any) -> ast.Module:
    try:
        return ast.parse(inspect.getsource(module))
    except (OSError, TypeError):  # It is compiled, or was shipped without its source.
        return ast.Module([], [])
