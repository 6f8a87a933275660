"""Walk the definitions in a module's syntax tree, leaving function bodies alone."""

from collections.abc import Iterable, Iterator, Sequence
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

_COMPOUND = (IfStmt, TryStmt, WithStmt, ForStmt, WhileStmt, MatchStmt)


def definitions(
    body: Iterable[Statement], prefix: str = "", conditional: bool = False
) -> Iterator[tuple[str, Definition, bool]]:
    """Each definition's qualified name, its statement, and whether it might not run."""
    for statement in body:
        if type(statement) is FuncDef:
            if is_written(statement):
                yield prefix + statement.name, statement, conditional
        elif type(statement) is AssignmentStmt:
            for target in statement.lvalues:
                if type(target) is NameExpr:
                    yield prefix + target.name, statement, conditional
        elif type(statement) is Decorator:
            if is_written(statement.func):
                yield prefix + statement.name, statement, conditional
        elif type(statement) is ClassDef:
            yield prefix + statement.name, statement, conditional
            yield from definitions(statement.defs.body, f"{prefix}{statement.name}.", conditional)
        else:
            for inner, might_not_run in inner_statements(statement):
                yield from definitions(inner, prefix, conditional or might_not_run)


def is_written(function: FuncDef) -> bool:
    """Plugins append the methods that they make, such as attrs' `__init__`, with no column."""
    return function.column >= 0


def inner_statements(statement: Statement) -> list[tuple[Sequence[Statement], bool]]:
    """What a compound statement holds in its own scope, and whether each part might not run."""
    if type(statement) is OverloadedFuncDef:
        return [([main_part(statement)], False)]
    if not isinstance(statement, _COMPOUND):
        return []
    blocks = _blocks(statement)
    return [(block.body, unsure) for block, unsure in blocks if block and not block.is_unreachable]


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
