"""Add the imports that edits need, and remove those that they leave unused."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import libcst as cst

from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.syntax import code
from handloom_codegen.adopt.tasks import Edit, Import


def add_imports(file: File, imports: Collection[Import], edits: Sequence[Edit]) -> Iterator[Edit]:
    changed = {each for edit in edits for each in (edit.node, *file.ancestors(edit.node))}
    wanted: dict[cst.CSTNode, dict[str, set[str]]] = {}
    for _, scope, module, name, alias in imports:
        present = (node for node, *bound in file.imports if bound == [alias, f"{module}.{name}"])
        # One under `if TYPE_CHECKING:` or in another function does not count.
        block = scope.body if isinstance(scope, cst.FunctionDef) else scope
        if not any(file.parents[file.parents[node]] is block for node in present):
            written = name if alias == name else f"{name} as {alias}"
            wanted.setdefault(block, {}).setdefault(module, set()).add(written)
    for block, modules in wanted.items():
        lines = [f"from {x} import {', '.join(sorted(modules[x]))}" for x in sorted(modules)]
        added = [cst.parse_statement(each) for each in lines]
        yield Edit(file, block, partial(_insert, added, _place(block, changed)))


def _place(block: Any, changed: Collection[cst.CSTNode]) -> int:
    """After the last import above the first edit, as a script may set up its path or Django."""
    above = takewhile(lambda each: each not in changed, block.body)
    return max((i + 1 for i, x in enumerate(above) if _opens(x, is_first=i == 0)), default=0)


def _insert(lines: Sequence[cst.BaseStatement], index: int, block: Any) -> Any:
    return block.with_changes(body=[*block.body[:index], *lines, *block.body[index:]])


def _opens(statement: cst.BaseStatement, *, is_first: bool) -> bool:
    if not isinstance(statement, cst.SimpleStatementLine):
        return False
    first = statement.body[0]
    is_docstring = isinstance(first, cst.Expr) and isinstance(first.value, cst.BaseString)
    return isinstance(first, cst.Import | cst.ImportFrom) or (is_first and is_docstring)


def remove_unused(codebase: Codebase, old: File, new: File, through: Collection[str]) -> list[Edit]:
    before, after = ({each.value for each in file.references} for file in (old, new))
    unused = {
        name
        for name in (before - after) & {name for _, name, _ in new.imports}
        if f"{new.module}.{name}" not in through
        and not codebase.is_imported(new.module, name)
        and not re.search(rf"""["']{name}["'\[]""".encode(), new.content)  # As in `__all__`.
    }
    lines = {new.parents[node] for node, name, _ in new.imports if name in unused}
    blocks = {new.parents[each] for each in lines if isinstance(each, cst.SimpleStatementLine)}
    return [Edit(new, each, partial(_remove, unused)) for each in blocks]


def _remove(unused: Collection[str], block: Any) -> Any:
    """The blank lines and comments above a line that goes pass to the next."""
    body = []
    above: Sequence[cst.EmptyLine] = ()
    for line in block.body:
        own = line.leading_lines
        is_plain = not any(each.comment for each in above)
        above = own if is_plain and len(own) >= len(above) else [*above, *own]
        if kept := _without(unused, line):
            body.append(kept.with_changes(leading_lines=above))
            above = ()
    return block.with_changes(body=body, footer=[*above, *block.footer])


def _without(unused: Collection[str], line: Any) -> Any:
    """A line less its unused imports, or None if nothing remains."""
    if not isinstance(line, cst.SimpleStatementLine) or len(line.body) > 1:
        return line
    statement = line.body[0]
    if not isinstance(statement, cst.Import | cst.ImportFrom):
        return line
    if isinstance(names := statement.names, cst.ImportStar) or "#" in code(statement):
        return line
    kept = [x for x in names if (x.evaluated_alias or x.evaluated_name) not in unused]
    if kept:
        kept[-1] = kept[-1].with_changes(comma=names[-1].comma)
        return line.with_changes(body=[statement.with_changes(names=kept)])
    return line if line.trailing_whitespace.comment else None
