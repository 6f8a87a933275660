"""Finds what a module imports under `if TYPE_CHECKING:`, where linters move annotations' names."""

import ast
import importlib
import inspect
from functools import cache
from importlib.util import resolve_name
from types import ModuleType


def import_for(module: ModuleType, name: str) -> object | None:
    """Import one such name. None if there is none, or it exists only for type checkers."""
    for statement in _statements(module):
        for each in statement.names:
            if name == (each.asname or each.name.partition(".")[0]):
                try:
                    return _imported(module, statement, each)
                except ImportError:
                    return None
    return None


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
    return importlib.import_module(f"{source}.{each.name}")


@cache
def _statements(module: ModuleType) -> list[ast.Import | ast.ImportFrom]:
    try:
        tree = ast.parse(inspect.getsource(module))
    except (OSError, TypeError):  # It is compiled, or was shipped without its source.
        return []
    return [
        statement
        for block in tree.body
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING")
        for statement in block.body
        if isinstance(statement, ast.Import | ast.ImportFrom)
    ]
