"""Finds the names under `if TYPE_CHECKING:`, where linters move what only annotations use."""

import ast
import importlib
import inspect
from functools import cache
from importlib.util import resolve_name
from types import ModuleType
from typing import ForwardRef


def import_for(module: ModuleType, name: str) -> object | None:
    """Import one such name. None if there is none, or its module exists only for type checkers.

    An alias that is defined there comes as a `ForwardRef` to its value.
    """
    for statement in _statements(module):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for each in statement.names:
                if name == (each.asname or each.name.partition(".")[0]):
                    try:
                        return _imported(module, statement, each)
                    except ImportError:
                        return None
    return _alias(module, name)


def _imported(
    module: ModuleType, statement: ast.Import | ast.ImportFrom, each: ast.alias
) -> object:
    if isinstance(statement, ast.Import):
        imported = importlib.import_module(each.name)
        return imported if each.asname else importlib.import_module(each.name.partition(".")[0])
    source = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
    if hasattr(home := importlib.import_module(source), each.name):
        found: object = getattr(home, each.name)
        return found
    return _alias(home, each.name) or importlib.import_module(f"{source}.{each.name}")


def _alias(module: ModuleType, name: str) -> ForwardRef | None:
    for statement in _statements(module):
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
def _statements(module: ModuleType) -> list[ast.stmt]:
    try:
        tree = ast.parse(inspect.getsource(module))
    except (OSError, TypeError):  # It is compiled, or was shipped without its source.
        return []
    return [
        statement
        for block in tree.body
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING")
        for statement in block.body
    ]
