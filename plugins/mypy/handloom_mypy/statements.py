"""Walk the definitions in a module's syntax tree, leaving function bodies alone."""

from collections.abc import Iterable
from typing import TypeAlias

from mypy.nodes import (
    AssignmentStmt,
    Block,
    ClassDef,
    Decorator,
    ForStmt,
    FuncDef,
    IfStmt,
    MatchStmt,
    NameExpr,
    OverloadedFuncDef,
    Statement,
    TryStmt,
    WhileStmt,
    WithStmt,
)

Definition: TypeAlias = ClassDef | Decorator | FuncDef | AssignmentStmt


def definitions(
    body: Iterable[Statement], prefix: str = "", conditional: bool = False
) -> list[tuple[str, Definition, bool]]:
    """Each definition's qualified name, its statement, and whether it might not run."""
    found: list[tuple[str, Definition, bool]] = []
    for statement in body:
        if type(statement) is OverloadedFuncDef:
            statement = main_part(statement)
        # Plugins append the methods that they make, such as attrs' `__init__`, with no column.
        if type(statement) is FuncDef:
            if statement.column >= 0:
                found.append((prefix + statement.name, statement, conditional))
        elif type(statement) is AssignmentStmt:
            for target in statement.lvalues:
                if type(target) is NameExpr:
                    found.append((prefix + target.name, statement, conditional))
        elif type(statement) is Decorator:
            if statement.func.column >= 0:
                found.append((prefix + statement.name, statement, conditional))
        elif type(statement) is ClassDef:
            found.append((prefix + statement.name, statement, conditional))
            found += definitions(statement.defs.body, f"{prefix}{statement.name}.", conditional)
        else:
            for block, might_not_run in _blocks(statement):
                if block and not block.is_unreachable:
                    found += definitions(block.body, prefix, conditional or might_not_run)
    return found


def main_part(function: OverloadedFuncDef) -> FuncDef | Decorator:
    """The implementation of overloads, or the getter of a property."""
    return function.impl or (function.items or function.unanalyzed_items)[0]


def _blocks(statement: Statement) -> list[tuple[Block | None, bool]]:
    if isinstance(statement, IfStmt):
        blocks = [*statement.body, statement.else_body]
        is_decided = any(block and block.is_unreachable for block in blocks)
        return [(block, not is_decided) for block in blocks]
    if isinstance(statement, TryStmt):
        usual = (statement.body, statement.else_body, statement.finally_body)
        return [*((block, False) for block in usual), *((b, True) for b in statement.handlers)]
    if isinstance(statement, WithStmt):
        return [(statement.body, False)]
    if isinstance(statement, (ForStmt, WhileStmt)):
        return [(statement.body, True), (statement.else_body, True)]
    if isinstance(statement, MatchStmt):
        return [(block, True) for block in statement.bodies]
    return []
