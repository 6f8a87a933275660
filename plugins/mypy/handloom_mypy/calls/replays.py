"""Arguments of a step that plainly differ each time that its job is replayed."""

import re
from collections.abc import Iterator

from mypy import nodes, types

from handloom_codegen.diagnostics import Code
from handloom_mypy.checked_module import CheckedModule
from handloom_mypy.internals import enclosing_functions, get_subexpressions
from handloom_mypy.routes import After
from handloom_mypy.statements import definitions

_VARYING = re.compile(
    r"""
    uuid\.uuid[14678]
    | datetime\.(datetime\.(now|utcnow|today)|date\.today)
    | time\.(time|monotonic|perf_counter)(_ns)?
    | random\.(?!Random$|seed$|[gs]etstate$)\w+
    | secrets\.(?!compare_digest$)\w+
    | os\.(urandom|getpid)
    | django\.utils\.(timezone\.now|crypto\.get_random_string)
    | handloom\.jobs\.execution\.Execution\.now
    """,
    re.VERBOSE,
)


def check_step_arguments(module: CheckedModule, ctx: After) -> None:
    """Report where the value is made, so that it is said once however many steps are given it."""
    functions = enclosing_functions(module.checker)
    assignments = [
        statement
        for function in functions
        for _, statement in definitions(function.body.body)
        if isinstance(statement, nodes.AssignmentStmt)
    ]
    pending = [argument for given in ctx.args for argument in given]
    followed: set[nodes.SymbolNode | None] = {None}
    for expression in pending:
        for part in get_subexpressions(expression):
            if isinstance(part, nodes.CallExpr) and _VARYING.fullmatch(name := _name(part.callee)):
                message = (
                    f"{name.rpartition('.')[2]}() gives a step another argument on each replay, "
                    "which fails the job with ReplayError; call it inside a step"
                )
                module.fail(Code.REPLAY, message, part)
            elif isinstance(part, nodes.NameExpr) and part.node not in followed:
                followed.add(part.node)
                pending += _only_value(part, assignments)


def _only_value(
    name: nodes.NameExpr, assignments: list[nodes.AssignmentStmt]
) -> Iterator[nodes.Expression]:
    """What a local variable holds, if one statement assigns it."""
    values = [
        statement.rvalue
        for statement in assignments
        for target in statement.lvalues
        if isinstance(target, nodes.NameExpr) and target.node is name.node
    ]
    if len(values) == 1:
        yield values[0]


def _name(callee: nodes.Expression) -> str:
    """The full name of a function, or of a method by its class."""
    if not isinstance(callee, nodes.RefExpr):
        return ""
    if callee.fullname or not isinstance(callee, nodes.MemberExpr):
        return callee.fullname
    owner = callee.expr.node if isinstance(callee.expr, nodes.RefExpr) else None
    if isinstance(owner, nodes.Var):
        declared = types.get_proper_type(owner.type)
        owner = declared.type if isinstance(declared, types.Instance) else None
    return f"{owner.fullname}.{callee.name}" if owner else ""
