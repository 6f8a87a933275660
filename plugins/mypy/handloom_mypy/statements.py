"""Walk the definitions in a module's syntax tree, leaving function bodies alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from mypy import nodes
from mypy.nodes import ClassDef, Decorator, Expression, FuncDef, OverloadedFuncDef, Statement

from handloom_mypy.internals import is_written

Definition: TypeAlias = ClassDef | Decorator | FuncDef | nodes.AssignmentStmt


def definitions(body: Iterable[Statement], prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Each definition's qualified name, with its statement."""
    for statement in body:
        if isinstance(statement, nodes.AssignmentStmt):
            names = (each.name for each in statement.lvalues if isinstance(each, nodes.NameExpr))
            yield from ((prefix + name, statement) for name in names)
        elif isinstance(statement, FuncDef | Decorator):
            if is_written(statement.func if isinstance(statement, Decorator) else statement):
                yield prefix + statement.name, statement
        elif isinstance(statement, ClassDef):
            yield prefix + statement.name, statement
            yield from definitions(statement.defs.body, f"{prefix}{statement.name}.")
        else:
            for inner, _ in inner_statements(statement):
                yield from definitions(inner, prefix)


def decorated(body: Iterable[Statement], prefix: str = "") -> dict[Expression, str | None]:
    """For each decorator of a class or top-level function, the name that it decorates.

    It is None where importing that name might not give this definition.
    """
    found: dict[Expression, str | None] = {}
    for statement in body:
        if type(statement) is ClassDef:
            name = prefix + statement.name
            found |= dict.fromkeys(statement.decorators, name)
            found |= decorated(statement.defs.body, f"{name}.")
        elif type(statement) is not Decorator:
            if type(statement) is OverloadedFuncDef:
                # Only the main part can be imported, and the loop below names it.
                found |= dict.fromkeys(decorated(statement.unanalyzed_items, prefix), None)
            for inner, might_not_run in inner_statements(statement):
                names = decorated(inner, prefix)
                found |= dict.fromkeys(names, None) if might_not_run else names
        elif not prefix:
            found |= dict.fromkeys(statement.original_decorators, statement.name)
    return found


def inner_statements(statement: Statement) -> list[tuple[Sequence[Statement], bool]]:
    """What a compound statement holds in its own scope, and whether each part might not run."""
    if type(statement) is OverloadedFuncDef:
        return [([main_part(statement)], False)]
    blocks = _blocks(statement)
    return [(block.body, unsure) for block, unsure in blocks if block and not block.is_unreachable]


def main_part(function: OverloadedFuncDef) -> FuncDef | Decorator:
    """The implementation of overloads, or the getter of a property."""
    return function.impl or (function.items or function.unanalyzed_items)[0]


def _blocks(statement: Statement) -> list[tuple[nodes.Block | None, bool]]:
    if isinstance(statement, nodes.IfStmt):
        blocks = [*statement.body, statement.else_body]
        is_decided = any(block and block.is_unreachable for block in blocks)
        return [(block, not is_decided) for block in blocks]
    if isinstance(statement, nodes.TryStmt):
        usual = (statement.body, statement.else_body, statement.finally_body)
        return [*((block, False) for block in usual), *((b, True) for b in statement.handlers)]
    if isinstance(statement, nodes.WithStmt):
        return [(statement.body, False)]
    if isinstance(statement, (nodes.ForStmt, nodes.WhileStmt)):
        return [(statement.body, True), (statement.else_body, True)]
    if isinstance(statement, nodes.MatchStmt):
        return [(block, True) for block in statement.bodies]
    return []
